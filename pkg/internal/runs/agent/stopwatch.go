package agent

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"evalgate/pkg/internal/kit/load"
)

// stopwatch times one turn on the wire, from its first request to the last byte of its last reply. So it leaves out
// fetching a token, building the request and decoding the reply. It belongs to the goroutine that calls Send.
type stopwatch struct {
	task *load.Task
	// timeout runs until expires, and is stopped while the turn waits for the runner.
	timeout *time.Timer
	expires time.Time

	first, last time.Time
	// unread is the time between them in which a document waited for room. doubtful is that in which a stream did, or
	// a part of a reply was being decoded. Whether the agent was at work meanwhile cannot be known. For a document it hardly ever is.
	unread, doubtful time.Duration
	// needed is the room that the conversation takes with what has been read, and reserved what it has.
	needed, reserved int
	releaseCore      func()
}

// Timing is what a stopwatch found.
type Timing struct {
	Start   time.Time
	Latency time.Duration
	// Doubtful is the part of Latency that may be the runner's.
	Doubtful time.Duration
	// Unread was left out of Latency, and may be the agent's.
	Unread time.Duration
}

type stopwatchKey struct{}

// Timed returns the context in which to send one turn, which ends after timeout. stop is called when Send has returned.
// The timing of an agent that is not remote is that of the whole call.
func Timed(ctx context.Context, remote bool, timeout time.Duration) (_ context.Context, stop func() Timing) {
	start := time.Now()
	whole := func() Timing { return Timing{Start: start, Latency: time.Since(start)} }
	if !remote {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		return ctx, func() Timing { cancel(); return whole() }
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &stopwatch{task: load.From(ctx), timeout: time.AfterFunc(timeout, cancel), expires: start.Add(timeout)}
	w.needed = w.task.Held()
	w.reserved = max(w.needed, load.SmallBytes)
	return context.WithValue(ctx, stopwatchKey{}, w), func() Timing {
		w.timeout.Stop()
		cancel()
		w.leaveCore()
		if w.first.IsZero() {
			return whole()
		}
		return Timing{Start: w.first, Latency: w.last.Sub(w.first) - w.unread, Doubtful: w.doubtful, Unread: w.unread}
	}
}

// aside waits for the runner, which does not count against the agent's timeout, and returns how long that took.
func (w *stopwatch) aside(wait func()) time.Duration {
	start, running := time.Now(), w.timeout.Stop()
	wait()
	took := time.Since(start)
	if w.expires = w.expires.Add(took); running {
		w.timeout.Reset(time.Until(w.expires))
	}
	return took
}

func (w *stopwatch) leaveCore() {
	if w.releaseCore != nil {
		w.releaseCore()
		w.releaseCore = nil
	}
}

// timedTransport reports to the stopwatch of a request's context, if it has one.
type timedTransport struct{ http.RoundTripper }

// newTimedClient is newHTTPClient for the requests that are turns.
func newTimedClient(transport *http.Transport) *http.Client {
	client := newHTTPClient(transport)
	client.Transport = timedTransport{client.Transport}
	return client
}

func (t timedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	w, timed := request.Context().Value(stopwatchKey{}).(*stopwatch)
	if !timed {
		return t.RoundTripper.RoundTrip(request)
	}
	if w.leaveCore(); w.first.IsZero() {
		w.first = time.Now()
	}
	response, err := t.RoundTripper.RoundTrip(request)
	if w.last = time.Now(); err == nil {
		document := response.ContentLength >= 0 || strings.HasPrefix(response.Header.Get("Content-Type"), jsonType)
		response.Body = &timedBody{ReadCloser: response.Body, watch: w, ctx: request.Context(), document: document}
	}
	return response, err
}

// timedBody reads a reply no faster than there is room for it.
type timedBody struct {
	io.ReadCloser
	watch *stopwatch
	ctx   context.Context
	// document reports a reply that an agent usually makes before it sends any of it.
	document bool
	size     int
	ended    bool
}

// maxStep is the most room that is taken ahead of need.
const maxStep = 1 << 20

func (b *timedBody) Read(p []byte) (int, error) {
	w := b.watch
	if b.ended {
		return 0, io.EOF
	}
	w.doubtful += time.Since(w.last)
	if err := b.makeRoom(); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), load.SmallBytes)])
	w.last, b.ended = time.Now(), errors.Is(err, io.EOF)
	b.size += n
	w.needed += n
	if b.ended && b.size > load.QuickBytes && w.releaseCore == nil {
		w.aside(func() { w.releaseCore = w.task.TakeCore() }) // to decode it
	}
	return n, err
}

func (b *timedBody) makeRoom() (err error) {
	w := b.watch
	if w.needed <= w.reserved {
		return nil
	}
	w.reserved = w.needed + min(w.needed, maxStep)
	took := w.aside(func() { err = w.task.Grow(b.ctx, w.reserved) })
	if w.last = time.Now(); b.document {
		w.unread += took
	} else {
		w.doubtful += took
	}
	return err
}

func (b *timedBody) Close() error {
	b.watch.leaveCore()
	return b.ReadCloser.Close()
}
