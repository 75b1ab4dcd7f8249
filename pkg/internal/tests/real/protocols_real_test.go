//go:build real

package real

import (
	"bytes"
	"encoding/json"
	"flag"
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

	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

var record = flag.Bool("record", false, "renew the recordings in testdata")

func TestProtocolsOnRealFrameworks(t *testing.T) {
	modules := "PYTHONPATH=." + string(os.PathListSeparator) + filepath.Join(testenv.Root(), "examples", "strands")
	for _, server := range shopServers {
		t.Run(server.name, func(t *testing.T) {
			origin := serve(t, []string{modules}, strings.Fields(server.command)...)
			for _, route := range server.routes {
				t.Run(route.name, func(t *testing.T) {
					if *record {
						route.gate(t, recordThrough(t, origin, route.name))
					} else {
						route.gate(t, origin)
					}
				})
			}
		})
	}
}

// A2A has no place for tool calls, so its wrong call can be caught only in the spans that the server exports.
func TestA2AToolCallsComeFromTraces(t *testing.T) {
	for _, script := range []string{"a2a_0_3_server.ts", "a2a_server.ts"} {
		t.Run(script, func(t *testing.T) {
			listen := "127.0.0.1:" + freePort(t)
			origin := serve(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listen}, "node", script)
			c := clitest.New(t)
			c.Publish("shop", shopScenarios...)
			const checks = "dataset: shop\nevaluators: [{type: contains}, {type: trajectory, mode: exact, tools: [track_order, track_order]}]\n"
			agent := "agent:\n  url: " + origin + "/streaming\n  protocol: a2a\n"
			c.Exits(2, []string{"eval", c.File("blind.yaml", checks+agent)}, "a2a has no place for them; set agent.traces")

			suite := c.File("suite.yaml", checks+agent+"  traces: {listen: "+listen+"}\n")
			c.Exits(0, []string{"eval", suite, "--id", "good"})
			c.Exits(1, []string{"eval", suite, "--id", "wrong"}, "refund_order")
		})
	}
}

// recordThrough returns the origin of a proxy to a server, and saves what passed through it when the test ends.
func recordThrough(t *testing.T, origin, name string) string {
	var mu sync.Mutex
	var calls recording
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, err := forward(r, origin)
		if err != nil {
			t.Error(err)
			return
		}
		mu.Lock()
		calls = append(calls, call)
		mu.Unlock()
		call.answer(w, strings.NewReplacer(recordedOrigin, "http://"+r.Host))
	}))
	t.Cleanup(func() {
		proxy.Close()
		if err := calls.save(recordingPath(name)); err != nil {
			t.Error(err)
		}
	})
	return proxy.URL
}

// localFolder matches where this machine keeps the tools and the agents, as a stack trace shows them.
var localFolder = regexp.MustCompile(regexp.QuoteMeta(os.Getenv("EVALGATE_TOOLS")) + `|/[\w/.-]*/TestProtocols[\w.-]*/\d+`)

func forward(r *http.Request, origin string) (recordedCall, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return recordedCall{}, err
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, origin+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return recordedCall{}, err
	}
	request.Header, request.Close = r.Header.Clone(), true
	request.Header.Del("Accept-Encoding")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return recordedCall{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	text := localFolder.ReplaceAllString(strings.ReplaceAll(string(answer), origin, recordedOrigin), "")
	return recordedCall{
		Request:     describeRequest(r, body),
		Status:      response.StatusCode,
		ContentType: response.Header.Get("Content-Type"),
		Body:        slices.DeleteFunc(strings.SplitAfter(text, "\n\n"), func(piece string) bool { return piece == "" }),
		BrokeOff:    err != nil,
	}, nil
}

func (r recording) save(path string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(r); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
