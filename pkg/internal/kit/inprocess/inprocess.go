// Package inprocess lets an HTTP client call a handler of the same process.
package inprocess

import (
	"io"
	"net/http"
	"strconv"
	"sync"
)

// Transport serves requests from a handler, streaming in both directions. The handler gets each request's context.
type Transport struct{ Handler http.Handler }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	body, pipe := io.Pipe()
	w := &responder{Writer: pipe, header: http.Header{}, begun: make(chan struct{})}
	w.response = http.Response{Body: body, Request: r, ContentLength: -1, ProtoMajor: 1, ProtoMinor: 1}
	served := r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	go func() {
		defer served.Body.Close()
		t.Handler.ServeHTTP(w, served)
		w.WriteHeader(http.StatusOK)
		pipe.CloseWithError(r.Context().Err())
	}()
	<-w.begun
	return &w.response, nil
}

type responder struct {
	io.Writer
	header   http.Header
	response http.Response
	once     sync.Once
	begun    chan struct{}
}

func (w *responder) Header() http.Header { return w.header }

func (w *responder) WriteHeader(status int) {
	w.once.Do(func() {
		w.response.StatusCode, w.response.Header = status, w.header.Clone()
		if length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil {
			w.response.ContentLength = length
		}
		close(w.begun)
	})
}

func (w *responder) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.Writer.Write(p)
}
