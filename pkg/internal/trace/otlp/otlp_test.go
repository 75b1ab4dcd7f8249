package otlp_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/otlp"
)

const jsonType, protobufType = "application/json", "application/x-protobuf"

func zipped(t *testing.T, body []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(body); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func post(inbox *trace.Inbox, path, mediaType, encoding string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, io.MultiReader(bytes.NewReader(body))) // of no stated length
	r.Header.Set("Content-Type", mediaType)
	r.Header.Set("Content-Encoding", encoding)
	w := httptest.NewRecorder()
	otlp.Handler(inbox).ServeHTTP(w, r)
	return w
}

// firstTurn returns the calls in the trace 111….
func firstTurn(t *testing.T, inbox *trace.Inbox) string {
	sessions, err := trace.Fetch(t.Context(), inbox, trace.Window{}, []string{strings.Repeat("1", 32)})
	if err != nil || len(sessions) != 1 {
		t.Fatalf("%d sessions, error %v", len(sessions), err)
	}
	calls := ""
	for _, call := range sessions[0].Turns[0].Tools {
		calls += call.Name + string(call.Arguments)
	}
	return calls + sessions[0].Turns[0].Gap()
}

func TestRealExportsAreReadInEveryEncoding(t *testing.T) {
	for mediaType, file := range map[string]string{protobufType: "testdata/pydantic-ai.pb", jsonType: "../testdata/ai-sdk-7.jsonl"} {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if mediaType == jsonType {
			body, _, _ = bytes.Cut(body, []byte("\n"))
		}
		for encoding, body := range map[string][]byte{"": body, "gzip": zipped(t, body)} {
			var inbox trace.Inbox
			w := post(&inbox, "/v1/traces", mediaType+"; charset=utf-8", encoding, body)
			if w.Code != http.StatusOK || w.Header().Get("Content-Type") != mediaType {
				t.Fatalf("%s %s: %d %s", mediaType, encoding, w.Code, w.Body)
			}
			if got := firstTurn(t, &inbox); got != `get_weather{"city":"Paris"}` {
				t.Errorf("%s %s: %s", mediaType, encoding, got)
			}
		}
	}
}

func TestHalfACharacterAndUnknownFieldsLoseNoSpan(t *testing.T) {
	var inbox trace.Inbox
	w := post(&inbox, "/v1/traces", jsonType, "", []byte(`{"new":1,"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"`+
		strings.Repeat("1", 32)+`","spanId":"AB","name":"execute_tool pay","attributes":[{"key":"a","value":{"stringValue":"\ud83d"}}]}]}]}]}`))
	if got := firstTurn(t, &inbox); w.Code != http.StatusOK || !strings.HasPrefix(got, "pay") {
		t.Errorf("%d %s: %s", w.Code, w.Body, got)
	}
}

func TestStatuses(t *testing.T) {
	huge := bytes.Repeat([]byte(" "), otlp.MaxBytes+1)
	for name, c := range map[string]struct {
		path, mediaType, encoding string
		body                      []byte
		want                      int
	}{
		"nothing to export":   {"/v1/traces", protobufType, "", nil, 200},
		"an empty object":     {"/v1/traces", jsonType, "", []byte("{}"), 200},
		"logs":                {"/v1/logs", jsonType, "", []byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{}]}]}]}`), 200},
		"metrics":             {"/v1/metrics", protobufType, "", []byte("x"), 200},
		"another path":        {"/", jsonType, "", []byte("{}"), 404},
		"a form":              {"/v1/traces", "text/plain", "", []byte("{}"), 415},
		"another compression": {"/v1/traces", jsonType, "zstd", []byte("{}"), 415},
		"not gzip":            {"/v1/traces", jsonType, "gzip", []byte("{}"), 400},
		"cut JSON":            {"/v1/traces", jsonType, "", []byte(`{"resourceSpans":[`), 400},
		"other JSON":          {"/v1/traces", jsonType, "", []byte(`[1]`), 400},
		"cut protobuf":        {"/v1/traces", protobufType, "", []byte("\x0a\x7f"), 400},
		"a span without ids":  {"/v1/traces", jsonType, "", []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"a"}]}]}]}`), 400},
		"too large":           {"/v1/traces", jsonType, "", huge, 413},
		"too large unpacked":  {"/v1/traces", jsonType, "gzip", zipped(t, huge), 413},
	} {
		if w := post(&trace.Inbox{}, c.path, c.mediaType, c.encoding, c.body); w.Code != c.want {
			t.Errorf("%s: %d %q, want %d", name, w.Code, w.Body, c.want)
		}
	}
}
