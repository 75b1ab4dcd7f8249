package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

func clientOf(t *testing.T, handler http.HandlerFunc, options ...client.Option) *client.Client {
	testenv.SealAWS(t, testenv.Nowhere)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return lt.Must(client.New(server.URL, options...))(t)
}

func scenarios(n int) (items []dataset.Item) {
	for i := range n {
		items = append(items, dataset.Item{Data: fmt.Appendf(nil, `{"scenario_id":"s%d","turns":[{"input":"<%[1]d>"}]}`, i)})
	}
	return items
}

func TestAWriteWhoseAnswerIsLostHappensOnce(t *testing.T) {
	h := lt.Open(t)
	h.Fill(t, "d", scenarios(1))
	var requests atomic.Int64
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) < 3 {
			h.Handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		h.Handler.ServeHTTP(w, r)
	})
	result := lt.Must(c.WriteItems(t.Context(), "d", dataset.Batch{Items: scenarios(2)[1:]}))(t)
	if d := lt.Must(h.Client.Dataset(t.Context(), "d"))(t); requests.Load() != 3 || d.Revision != result.Revision {
		t.Errorf("%d requests; the draft is at %d and the result says %d", requests.Load(), d.Revision, result.Revision)
	}
}

func TestAnyAnswerBecomesACodedError(t *testing.T) {
	for _, c := range []struct {
		status   int
		body     string
		code     fault.Code
		requests int64
		says     string
	}{
		{400, `{"code": "invalid", "message": "bad", "problems": [{"line": 3, "message": "here"}]}`, fault.Invalid, 1, "line 3: here"},
		{403, `{"Message": "User is not authorized"}`, fault.Forbidden, 1, "User is not authorized; check your credentials"},
		{503, `<html>busy</html>`, fault.Unavailable, 5, "busy"},
		{200, `<html>a sign-in page</html>`, fault.Unavailable, 5, "check that it is an evalgate endpoint"},
	} {
		var requests atomic.Int64
		_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}).Dataset(t.Context(), "d")
		if fault.CodeOf(err) != c.code || requests.Load() != c.requests || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%d: after %d requests, %s: %v", c.status, requests.Load(), fault.CodeOf(err), err)
		}
	}
}

func TestErrorsKeepTheirRemedy(t *testing.T) {
	_, err := clientOf(t, lt.Open(t).Handler.ServeHTTP).Dataset(t.Context(), "absent")
	worded := fault.Public(err).Worded(func(term fault.Term) string { return "[" + term.Action + "]" })
	if worded.Code != fault.NotFound || !strings.Contains(worded.Message, "[dataset list]") {
		t.Errorf("got %v", worded)
	}
}

func TestAListIsWholeAndExactAcrossPages(t *testing.T) {
	h, want := lt.Open(t), scenarios(2100)
	h.Fill(t, "d", want)
	n := 0
	for item, err := range clientOf(t, h.Handler.ServeHTTP).Items(t.Context(), dataset.Ref{Name: "d", Version: dataset.Draft}) {
		if got := lt.Must(item, err)(t).Data; !bytes.Equal(got, want[n].Data) {
			t.Fatalf("item %d is %s", n, got)
		}
		n++
	}
	if n != len(want) {
		t.Errorf("%d items", n)
	}
}

func TestTheTokenGoesOnlyToTheEndpoint(t *testing.T) {
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the file's host got %q", got)
		}
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}))
	defer files.Close()
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer token" {
			t.Errorf("the endpoint got %q", got)
		}
		fmt.Fprintf(w, `{"url": %q}`, files.URL)
	}, client.WithToken("token"))
	if err := c.Download(t.Context(), "d", "file", io.Discard); err == nil || !strings.Contains(err.Error(), "broke off after 4 bytes") {
		t.Errorf("half a file gave %v", err)
	}
}

func TestBadArgumentsAreRefusedWithoutARequest(t *testing.T) {
	c := clientOf(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s", r.URL) })
	_, name := c.Dataset(t.Context(), "../admin")
	_, run := c.Run(t.Context(), "not a run")
	_, size := c.WriteItems(t.Context(), "d", dataset.Batch{Items: scenarios(100_000)})
	_, endpoint := client.New("localhost:8080")
	for _, err := range []error{name, run, size, endpoint} {
		if fault.CodeOf(err) != fault.Invalid {
			t.Errorf("got %v", err)
		}
	}
}

func TestCancellingGivesTheContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		cancel()
		w.WriteHeader(http.StatusServiceUnavailable)
	}).Dataset(ctx, "d")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
