package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

const (
	tries = 5
	// requestTimeout is above API Gateway's own.
	requestTimeout = 2 * time.Minute
)

// request is one call of the route /projects/P/action/datasets/dataset+path.
type request struct {
	method, action string
	dataset, path  string
	query          url.Values
	// body is marshalled, unless it is nil.
	body any
	// wholeProject addresses the list of datasets in place of one of them.
	wholeProject bool
	// allProjects addresses the list of projects.
	allProjects bool
	// err is a mistake in the arguments, which call returns.
	err error
}

func get(dataset, path string, query url.Values) request {
	return request{method: http.MethodGet, action: "read", dataset: dataset, path: path, query: query}
}

func post(action, dataset, path string, body any) request {
	return request{method: http.MethodPost, action: action, dataset: dataset, path: path, body: body}
}

// params builds a query from names and values, leaving out the empty ones.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

func (c *Client) address(r request) (string, error) {
	if r.allProjects {
		return c.endpoint + "/projects", nil
	}
	err := cmp.Or(r.err, dataset.CheckName("project", c.project))
	address := fmt.Sprintf("%s/projects/%s/%s/datasets", c.endpoint, c.project, r.action)
	if !r.wholeProject {
		address, err = address+"/"+r.dataset+r.path, cmp.Or(err, dataset.CheckName("dataset", r.dataset))
	}
	if len(r.query) > 0 {
		// API Gateway does not read + as a space.
		address += "?" + strings.ReplaceAll(r.query.Encode(), "+", "%20")
	}
	return address, err
}

// call sends a request and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request, options ...CallOption) (out T, err error) {
	address, err := c.address(r)
	if err != nil {
		return out, err
	}
	var body bytes.Buffer
	if r.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r.body); err != nil {
			return out, fault.New(fault.Invalid, "the request is not valid JSON: %w", err)
		}
	}
	if body.Len() > dataset.MaxBatchBytes {
		return out, fault.New(fault.Invalid, "the request is over the limit of 4 MB; send less at once, or import a file")
	}
	o := applyOptions(options)
	header := http.Header{"Accept": {"application/json"}}
	if r.method != http.MethodGet {
		header.Set("Content-Type", "application/json")
		header.Set("Idempotency-Key", o.key)
	}
	if o.ifMatch != 0 {
		header.Set("If-Match", fmt.Sprintf(`"%d"`, o.ifMatch))
	}
	err = repeat(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		response, err := c.send(ctx, c.api, r.method, address, header, bytes.NewReader(body.Bytes()), int64(body.Len()))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		out = *new(T)
		answer, err := io.ReadAll(response.Body)
		if err == nil {
			err = jsonval.Decode(answer, &out)
		}
		if err != nil {
			return fault.New(fault.Unavailable, "could not read the answer of %s: %w; check that it is an evalgate endpoint", c.endpoint, err)
		}
		return nil
	})
	return out, err
}

// repeat calls attempt again while it fails in a way that may pass.
func repeat(ctx context.Context, attempt func() error) error {
	err := retry.Outage(tries).Do(ctx, func() (bool, error) {
		err := attempt()
		code := fault.CodeOf(err)
		return (code == fault.Unavailable || code == fault.Internal) && !errors.Is(err, disk.ErrFull), err
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// send makes one HTTP request, and turns any status but 2xx into an error.
func (c *Client) send(ctx context.Context, h *http.Client, method, address string, header http.Header, body io.Reader, size int64) (*http.Response, error) {
	if size == 0 {
		body = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%w", err)
	}
	request.Header, request.ContentLength = header.Clone(), size
	if c.token != "" && h == c.api {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := h.Do(request)
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return nil, known
	}
	if err != nil {
		// Unwrapped, since the whole address may hold a signature.
		return nil, fault.New(fault.Unavailable, "could not reach %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	return nil, failureOf(response)
}

// failureOf reads the API's errors, and also those of API Gateway and S3, which have other shapes.
func failureOf(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status alone will do
	var failure fault.Error
	if json.Unmarshal(text, &failure) == nil && failure.Code.Status() != 0 {
		return &failure
	}
	code, message := fault.CodeFor(response.StatusCode), cmp.Or(failure.Message, strings.TrimSpace(string(text)))
	refusal := fault.New(code, "%s answered %d: %.500s", response.Request.URL.Host, response.StatusCode, message)
	if code == fault.Forbidden {
		return refusal.Advise("check your credentials, and see %s for the rights that this needs", fault.Action("policy"))
	}
	return refusal
}

// all yields every entry of a paged list, from r's token if it has one.
func all[T any](ctx context.Context, c *Client, r request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r, query := r, params("limit", strconv.Itoa(store.MaxPageEntries))
		for name, values := range r.query {
			query[name] = values
		}
		for r.query = query; ; {
			page, err := call[dataset.Page[T]](ctx, c, r)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, entry := range page.Items {
				if !yield(entry, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("token", page.Next)
		}
	}
}

func collect[T any](entries iter.Seq2[T, error]) ([]T, error) {
	list := []T{}
	for entry, err := range entries {
		if err != nil {
			return nil, err
		}
		list = append(list, entry)
	}
	return list, nil
}

// pause waits between two looks at something that began at start: a fortieth of its age, within bounds.
func (c *Client) pause(ctx context.Context, start time.Time) error {
	return retry.Sleep(ctx, min(max(time.Since(start)/40, c.minPoll), 12*c.minPoll))
}
