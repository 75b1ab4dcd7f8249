package store

import (
	"context"
	"encoding/base64"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Bounds on one page of any list. A page always has room for one entry.
const (
	MaxPageEntries = 1000
	MaxPageBytes   = 2 << 20
)

// Paging asks for one page of a list. Token is the previous page's Next.
type Paging struct {
	Limit int
	Token string
}

// Size returns Limit within its bounds, 100 by default.
func (p Paging) Size() int {
	if p.Limit <= 0 {
		return 100
	}
	return min(p.Limit, MaxPageEntries)
}

// ErrBadToken refuses a page token.
var ErrBadToken = fault.New(fault.Invalid, "the page token is not from this list, or has expired; start again from the first page")

// List returns a page of the records that q selects. show converts a record, or leaves it out.
func List[T, U any](ctx context.Context, s Store, q Query, p Paging, show func(T) (U, bool)) (dataset.Page[U], error) {
	page := dataset.Page[U]{Items: []U{}}
	after, err := base64.RawURLEncoding.DecodeString(p.Token)
	if err != nil || p.Token != "" && !strings.HasPrefix(string(after), q.Prefix) {
		return page, ErrBadToken
	}
	q.After, q.Limit = string(after), min(p.Size()+1, 200)
	size, last := 0, ""
	for doc, err := range Scan[T](ctx, s, q) {
		if err != nil {
			return page, err
		}
		entry, ok := show(doc.Value)
		if !ok {
			continue
		}
		size += len(jsonval.Encode(entry))
		if len(page.Items) == p.Size() || len(page.Items) > 0 && size > MaxPageBytes {
			page.Next = base64.RawURLEncoding.EncodeToString([]byte(last))
			break
		}
		page.Items, last = append(page.Items, entry), doc.Key.Sort
	}
	return page, nil
}
