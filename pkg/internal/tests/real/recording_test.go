package real

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// recording is the calls that a server took, in order.
type recording []recordedCall

type recordedCall struct {
	// Request is the method, the path and the body.
	Request     string `json:"request"`
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	// Body is in pieces that each end with an event, to be readable.
	Body []string `json:"body"`
	// BrokeOff reports that the server dropped the connection.
	BrokeOff bool `json:"broke_off,omitempty"`
}

// recordedOrigin stands for the server's own, which an agent card holds.
const recordedOrigin = "http://agent.test"

// changingID matches the ids that differ from one run to the next.
var changingID = regexp.MustCompile(`(evalgate|user)-[0-9a-z]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|call_[0-9a-f]{32}`)

func recordingPath(name string) string { return filepath.Join("testdata", "protocols", name+".json") }

func loadRecording(t *testing.T, name string) (recorded recording) {
	t.Helper()
	text, err := os.ReadFile(recordingPath(name))
	if err == nil {
		err = json.Unmarshal(text, &recorded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return recorded
}

func describeRequest(r *http.Request, body []byte) string {
	return strings.TrimSpace(r.Method + " " + r.URL.RequestURI() + " " + string(body))
}

func (c recordedCall) answer(w http.ResponseWriter, replacer *strings.Replacer) {
	w.Header().Set("Content-Type", c.ContentType)
	w.WriteHeader(c.Status)
	_, _ = replacer.WriteString(w, strings.Join(c.Body, ""))
	if c.BrokeOff {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// replayer answers only requests that the real server was sent, ids aside, so a change to a request needs a new recording.
// Equal requests get their answers in order, and then the last again.
type replayer struct {
	t     *testing.T
	mu    sync.Mutex
	calls recording
	used  map[int]bool
	// ids holds pairs of a recorded id and the one that took its place.
	ids []string
	// alter, if set, changes each answer.
	alter func(recordedCall) recordedCall
}

func newReplayer(t *testing.T, calls recording) *replayer {
	return &replayer{t: t, calls: calls, used: map[int]bool{}}
}

// replay serves a recording until the test ends, and returns its origin.
func replay(t *testing.T, calls recording) string {
	server := httptest.NewServer(newReplayer(t, calls))
	t.Cleanup(server.Close)
	return server.URL
}

func (p *replayer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a broken one matches nothing
	request := describeRequest(r, body)
	p.mu.Lock()
	defer p.mu.Unlock()
	call, found := p.next(request)
	if !found {
		p.t.Errorf("the real server was never sent this; if that is meant, run `make real RUN=Protocols RECORD=1`:\n%s", request)
		w.WriteHeader(http.StatusNotImplemented)
		return
	}
	sent := changingID.FindAllString(request, -1)
	for i, id := range changingID.FindAllString(call.Request, -1) {
		p.ids = slices.Insert(p.ids, 0, id, sent[i]) // the first pair wins
	}
	if p.alter != nil {
		call = p.alter(call)
	}
	call.answer(w, strings.NewReplacer(append([]string{recordedOrigin, "http://" + r.Host}, p.ids...)...))
}

func (p *replayer) next(request string) (call recordedCall, found bool) {
	wanted := changingID.ReplaceAllString(request, "ID")
	for i, candidate := range p.calls {
		if changingID.ReplaceAllString(candidate.Request, "ID") != wanted {
			continue
		}
		call, found = candidate, true
		if !p.used[i] {
			p.used[i] = true
			break
		}
	}
	return call, found
}
