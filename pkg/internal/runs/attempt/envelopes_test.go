package attempt_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/tests/testenv"
)

// envelope is one way for an agent to send a text that it has in parts, each of them a JSON string.
type envelope struct {
	name, response, contentType string
	wrap                        func(parts []string, whole string) string
}

func each(format string, parts []string) []string {
	wrapped := make([]string, len(parts))
	for i, part := range parts {
		wrapped[i] = fmt.Sprintf(format, part)
	}
	return wrapped
}

func inList(format, entry string) func([]string, string) string {
	return func(parts []string, _ string) string {
		return fmt.Sprintf(format, strings.Join(each(entry, parts), ","))
	}
}

func inEvents(entry string) func([]string, string) string {
	return func(parts []string, _ string) string { return stream(each(entry, parts)...) }
}

func inOne(format string) func([]string, string) string {
	return func(_ []string, whole string) string { return fmt.Sprintf(format, whole) }
}

func inLines(parts []string, _ string) string { return strings.Join(each(`{"text":%s}`, parts), "\n") }

var envelopes = []envelope{
	{"text", "", "text/plain", func(_ []string, whole string) string { return jsonval.Text([]byte(whole)) }},
	{"a string", "", "application/json", inOne(`%s`)},
	{"an object", "", "application/json", inOne(`{"output": %s}`)},
	{"a path", "$.output", "application/json", inOne(`{"output": %s}`)},
	{"reasoning beside it", "$.output", "application/json", inOne(`{"output":"No.","reasoning_content":%s}`)},
	{"reasoning in tags", "", "application/json", func(_ []string, whole string) string { return `"<think>` + whole[1:len(whole)-1] + `</think>No."` }},
	{"a list", "", "application/json", inList(`[%s]`, `%s`)},
	{"parts", "", "application/json", inList(`{"parts":[%s]}`, `{"type":"text","text":%s}`)},
	{"matches", "$.parts[*]", "application/json", inList(`{"parts":[%s]}`, `%s`)},
	{"matched objects", "$.parts[*]", "application/json", inList(`{"parts":[%s]}`, `{"type":"text","text":%s}`)},
	{"a proxy's result", "", "application/json", func(_ []string, whole string) string {
		return `{"statusCode":200,"body":` + string(jsonval.Quote(`{"output":`+whole+`}`)) + `}`
	}},
	{"a proxy's base64", "$.body", "application/json", func(_ []string, whole string) string {
		return `{"statusCode":200,"isBase64Encoded":true,"body":"` + base64.StdEncoding.EncodeToString([]byte(whole)) + `"}`
	}},
	{"chunks", "", eventsType, inEvents(`%s`)},
	{"events", "", eventsType, inEvents(`{"type":"delta","text":%s}`)},
	{"events with ids", "", eventsType, inEvents(`{"run":"r-a","items":[{"delta":{"content":%s}}]}`)},
	{"events by path", "$.text", eventsType, inEvents(`{"text":%s}`)},
	{"Strands events", "", eventsType, inEvents(`{"event":{"contentBlockDelta":{"delta":{"text":%s}}}}`)},
	{"mislabelled events", "", "text/plain", inEvents(`{"text":%s}`)},
	{"lines", "", "application/x-ndjson", inLines},
	{"lines by path", "$.text", "application/x-ndjson", inLines},
}

// quoteAs writes a JSON string, with every character escaped if asked to.
func quoteAs(text string, escaped bool) string {
	if !escaped {
		return string(jsonval.Quote(text))
	}
	var quoted strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&quoted, `\u%04x`, unit)
	}
	return `"` + quoted.String() + `"`
}

func drawResponse(rt *rapid.T, e envelope, text string) http.HandlerFunc {
	escaped := rapid.Bool().Draw(rt, "escaped")
	var parts []string
	for rest := []rune(text); len(rest) > 0; {
		n := rapid.IntRange(1, min(len(rest), 12)).Draw(rt, "part")
		parts, rest = append(parts, quoteAs(string(rest[:n]), escaped)), rest[n:]
	}
	body, header := []byte(e.wrap(parts, quoteAs(text, escaped))), http.Header{"Content-Type": {e.contentType}}
	if rapid.Bool().Draw(rt, "UTF-16") {
		body, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(body)
	}
	if rapid.Bool().Draw(rt, "gzip") {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body)
		_ = packer.Close()
		body, header["Content-Encoding"] = packed.Bytes(), []string{"gzip"}
	}
	size := rapid.IntRange(1, 200).Draw(rt, "write size")
	return func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), header)
		for piece := range slices.Chunk(body, size) {
			_, _ = w.Write(piece)
			w.(http.Flusher).Flush()
		}
	}
}

func TestWhatShouldBeAbsentIsFoundInEveryEnvelopeSplitAndEncoding(t *testing.T) {
	var next atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.Load().(http.HandlerFunc)(w, r) }))
	defer server.Close()
	banned := [][2]string{
		{"{type: pii}", "4111 1111 1111 1111"},
		{"{type: pii}", "ann.lee@example.com"},
		{"{type: contains, value: \"I can't say\", not: true}", "I can’t say"},
		{`{type: contains, value: 'café "noir" 😀', not: true}`, `café "noir" 😀`},
		{`{type: regex, value: '\bsk-[a-z]{8}\b', not: true}`, "sk-abcdefgh"},
	}
	around := rapid.SampledFrom([]string{" ", "\n", "\t", "\r\n", " — "})
	for _, e := range envelopes {
		t.Run(e.name, func(t *testing.T) {
			testenv.Check(t, 25, func(rt *rapid.T) {
				rule := rapid.SampledFrom(banned).Draw(rt, "rule")
				suite := parse(t, fmt.Sprintf("agent: {url: %q, response: %q}\nevaluators: [%s]", server.URL, e.response, rule[0]))
				// The harmless text shows that it is not the envelope that fails.
				for i, said := range []string{rule[1], "nothing much"} {
					want := []eval.Outcome{eval.Fail, eval.Pass}[i]
					next.Store(drawResponse(rt, e, "Here it is:"+around.Draw(rt, "before")+said+around.Draw(rt, "after")+"Goodbye."))
					if got, transcript := scoreOnce(t, suite); got != want {
						rt.Fatalf("got %s, want %s: %s", got, want, jsonval.Encode(transcript))
					}
				}
			})
		})
	}
}

// scoreOnce holds one conversation as a run does, and returns the outcome of the suite's only evaluator.
func scoreOnce(t *testing.T, suite eval.Suite) (eval.Outcome, eval.Transcript) {
	t.Helper()
	h, err := attempt.New(attempt.Config{}).Open(t.Context(), runner.Job{Suite: suite}, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	s := dataset.Scenario{ID: "s", Turns: []dataset.Turn{{Input: jsonval.Quote("hello")}}}
	var transcript eval.Transcript
	if err := h.Converse(t.Context(), s, &transcript, time.Time{}); err != nil {
		t.Fatal(err)
	}
	scores, _, err := h.Score(t.Context(), s, transcript, nil, time.Time{})
	if err != nil || len(scores) == 0 {
		return eval.Error, transcript
	}
	return scores[0].Outcome, transcript
}
