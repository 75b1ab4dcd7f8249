package catalog

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

const (
	// tokenLife is shorter than the day for which the sweep spares what is unreferenced.
	tokenLife = 12 * time.Hour
	// searchBytes is how much one request searches. A page may then be empty and still have a Next.
	searchBytes = 128 << 20
)

// itemToken keeps paging on one snapshot. It names the manifest only within the dataset's own folder.
type itemToken struct {
	Manifest string `json:"m"`
	Sum      string `json:"s"`
	Number   int    `json:"v"`
	Revision int64  `json:"r"`
	Offset   int    `json:"o"`
	Expires  int64  `json:"e"`
}

// Item returns one item of a version.
func (c *Catalog) Item(ctx context.Context, t Target, version, id string) (dataset.Item, error) {
	s, err := c.Snapshot(ctx, t, version)
	if err != nil {
		return dataset.Item{}, err
	}
	item, found, err := s.Find(ctx, id)
	if err == nil && !found {
		err = fault.New(fault.NotFound, "%s has no item %q", s.Version.Ref(), id).
			Advise("%s shows those it has", fault.Action("item list", s.Version.Ref().String()))
	}
	return item, err
}

// Items returns a page of a version's items, in order.
func (c *Catalog) Items(ctx context.Context, t Target, version string, q dataset.ItemQuery) (dataset.ItemPage, error) {
	s, token, err := c.resume(ctx, t, version, q)
	if err != nil {
		return dataset.ItemPage{}, err
	}
	page := dataset.ItemPage{Page: dataset.Page[dataset.Item]{Items: []dataset.Item{}}, Version: s.Version}
	limit, matches := store.Paging{Limit: q.Limit}.Size(), searcher(q.Search)
	size, searched := 0, 0
	for item, err := range s.Items(ctx, token.Offset) {
		if err != nil {
			return page, err
		}
		if matches(item) {
			if size += len(item.ID) + len(item.Data); size > store.MaxPageBytes {
				break
			}
			page.Items = append(page.Items, dataset.Item{ID: item.ID, Data: slices.Clone(item.Data)})
		}
		token.Offset++
		if searched += len(item.Data); len(page.Items) == limit || searched > searchBytes {
			break
		}
	}
	if token.Offset < s.Version.Items {
		page.Next = base64.RawURLEncoding.EncodeToString(jsonval.Encode(token))
	}
	return page, nil
}

// resume opens the snapshot that a query's token is on, or the version if it has none.
func (c *Catalog) resume(ctx context.Context, t Target, version string, q dataset.ItemQuery) (*Snapshot, itemToken, error) {
	if q.Token == "" {
		s, err := c.Snapshot(ctx, t, version)
		if err != nil {
			return nil, itemToken{}, err
		}
		return s, itemToken{path.Base(s.Manifest.Key), s.Manifest.Sum, s.Version.Number, s.Version.Revision, max(q.Offset, 0), c.Now().Add(tokenLife).Unix()}, nil
	}
	var token itemToken
	h, err := c.existing(ctx, t)
	if err != nil {
		return nil, token, err
	}
	text, err := base64.RawURLEncoding.DecodeString(q.Token)
	if err != nil || json.Unmarshal(text, &token) != nil || token.Offset < 0 || c.Now().Unix() > token.Expires || !store.IsID(token.Manifest) {
		return nil, token, store.ErrBadToken
	}
	pin := Pin{UID: h.Dataset.UID}
	pin.Manifest = store.Object{Key: pin.folder() + token.Manifest, Sum: token.Sum}
	s, err := c.Open(ctx, pin)
	if errors.Is(err, store.ErrNotFound) {
		err = store.ErrBadToken
	}
	if err != nil {
		return nil, token, err
	}
	s.Version.Dataset, s.Version.Number, s.Version.Revision = t.Name, token.Number, token.Revision
	return s, token, nil
}

// searcher returns a test for items that hold text in their id or in a value, in any case.
func searcher(text string) func(dataset.Item) bool {
	text = strings.ToLower(text)
	quoted := jsonval.Quote(text)
	written := quoted[1 : len(quoted)-1]
	return func(item dataset.Item) bool {
		return text == "" || strings.Contains(strings.ToLower(item.ID), text) ||
			bytes.Contains(bytes.ToLower(item.Data), written) && valueHolds(item.Data, text)
	}
}

func valueHolds(value json.RawMessage, text string) bool {
	if members, ok := jsonval.Members(value); ok {
		return slices.ContainsFunc(members, func(m jsonval.Member) bool { return valueHolds(m.Value, text) })
	}
	if elements, ok := jsonval.Elements(value); ok {
		return slices.ContainsFunc(elements, func(e json.RawMessage) bool { return valueHolds(e, text) })
	}
	return strings.Contains(strings.ToLower(jsonval.Text(value)), text)
}
