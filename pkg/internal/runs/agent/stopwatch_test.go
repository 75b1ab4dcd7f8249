package agent

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/internal/kit/load"
)

// slowWire answers after a second, with a megabyte of a content type.
type slowWire string

func (contentType slowWire) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	body := io.NopCloser(strings.NewReader(strings.Repeat("x", 1<<20)))
	return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Header: http.Header{"Content-Type": {string(contentType)}}, Body: body}, nil
}

func TestDecodingBetweenReadsMayBeTheRunnersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := Timed(t.Context(), true, time.Minute)
		want := Timing{Start: time.Now(), Latency: 4 * time.Second, Doubtful: 3 * time.Second}
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://agent.test", nil)
		response, _ := timedTransport{slowWire("text/event-stream")}.RoundTrip(request)
		defer response.Body.Close()
		for range 3 {
			time.Sleep(time.Second)
			_, _ = response.Body.Read(make([]byte, 100))
		}
		if got := stop(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestTheRunnersOwnTimeIsNeitherLatencyNorTimeout(t *testing.T) {
	for contentType, want := range map[slowWire]Timing{
		jsonType:            {Latency: time.Second, Unread: 58 * time.Second},
		"text/event-stream": {Latency: 59 * time.Second, Doubtful: 58 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			room := load.NewRoom(0)
			var tasks [3]*load.Task
			for i := range tasks {
				tasks[i], _ = room.Begin(t.Context())
			}
			for _, other := range tasks[1:] {
				if err := other.Grow(t.Context(), 1<<20); err != nil {
					t.Fatal(err)
				}
				time.AfterFunc(time.Minute, func() { other.Leave(0) })
			}
			ctx, stop := Timed(load.With(t.Context(), tasks[0]), true, 5*time.Second)
			time.Sleep(time.Second) // building the request
			want.Start = time.Now()
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://agent.test", nil)
			response, _ := timedTransport{contentType}.RoundTrip(request)
			if n, err := io.Copy(io.Discard, response.Body); n != 1<<20 || err != nil || response.Body.Close() != nil {
				t.Fatalf("read %d bytes: %v", n, err)
			}
			time.Sleep(2 * time.Second) // decoding the reply
			if ctx.Err() != nil {
				t.Errorf("%s: the wait for room ran the timeout down", contentType)
			}
			if time.Sleep(2 * time.Second); ctx.Err() == nil {
				t.Errorf("%s: the timeout never came", contentType)
			}
			if got := stop(); got != want {
				t.Errorf("%s: got %+v, want %+v", contentType, got, want)
			}
		})
	}
}
