package media

import (
	"bytes"
	"context"
	"encoding/json"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Stored returns the media of an item that the dataset stores, leaving out links.
func Stored(data json.RawMessage) (found []dataset.Media) {
	if !bytes.Contains(data, []byte(dataset.MediaScheme)) {
		return nil
	}
	members, _ := jsonval.Members(data)
	if url := members.Get("url"); url != nil {
		if _, ok := dataset.MediaSum(jsonval.Text(url)); ok {
			return []dataset.Media{{URL: jsonval.Text(url), Name: jsonval.Text(members.Get("name"))}}
		}
	}
	children, _ := jsonval.Elements(data)
	for _, member := range members {
		children = append(children, member.Value)
	}
	for _, child := range children {
		found = append(found, Stored(child)...)
	}
	return found
}

// Checker keeps references to missing media out of a dataset. It looks for each file once, and is for one goroutine.
type Checker struct {
	library Library
	held    map[string]bool
}

// NewChecker makes no call.
func NewChecker(library Library) Checker { return Checker{library, map[string]bool{}} }

// Missing returns a problem for the first of the files that the library lacks, if any.
func (c Checker) Missing(ctx context.Context, files ...dataset.Media) ([]fault.Problem, error) {
	for _, file := range files {
		if c.held[file.URL] {
			continue
		}
		body, _, err := c.library.Open(ctx, file.URL)
		if fault.CodeOf(err) == fault.NotFound {
			return []fault.Problem{fault.ProblemOf("", err)}, nil
		} else if err != nil {
			return nil, err
		}
		body.Close()
		c.held[file.URL] = true
	}
	return nil, nil
}
