package function_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

func echoAgent(t *testing.T) string {
	agent := lt.NewAgent(t, func(_ http.ResponseWriter, _ *http.Request, turn lt.Turn) string { return turn.Prompt })
	server := httptest.NewServer(agent.Handler)
	t.Cleanup(server.Close)
	return "agent: {url: " + server.URL + ", response: $}"
}

// results are what a function may return, as JSON or nearly, and the outcome with a threshold of 0.5.
var results = map[string]eval.Outcome{
	`true`: eval.Pass, `1`: eval.Pass, `0.5`: eval.Pass, `{"pass": true}`: eval.Pass, `{"score": 0.7, "reason": "near"}`: eval.Pass,
	`false`: eval.Fail, `0`: eval.Fail, `0.49`: eval.Fail, `{"pass": false, "score": 1}`: eval.Fail, `{"pass": true, "score": 0.1}`: eval.Fail,
	`"false"`: eval.Error, `"true"`: eval.Error, `"1"`: eval.Error, `NaN`: eval.Error, `Infinity`: eval.Error, `null`: eval.Error,
	`1.01`: eval.Error, `-1`: eval.Error, `[true]`: eval.Error, `{}`: eval.Error, `{"reason": "fine"}`: eval.Error,
	`{"pass": "false"}`: eval.Error, `{"pass": 1}`: eval.Error, `{"passed": false, "score": 1}`: eval.Error,
	`{"pass": true, "score": NaN}`: eval.Error, `{"pass": true, "score": 4}`: eval.Error, `{"pass": null, "score": 1}`: eval.Pass,
}

func TestOnlyTheDocumentedResultsAreVerdicts(t *testing.T) {
	texts := slices.Sorted(maps.Keys(results))
	check := func(t *testing.T, file, source, settings string) {
		var ids []string
		for i := range texts {
			ids = append(ids, fmt.Sprintf("r%d", i))
		}
		d := newDesk(t, ids...)
		d.File("results.json", string(lt.Must(json.Marshal(texts))(t)))
		d.File(file, source)
		r := d.eval(1, echoAgent(t), "concurrency: 2", "evaluators: [{threshold: 0.5, "+settings+"}]")
		for i, text := range texts {
			if a := r.attempts[ids[i]]; a.Outcome != results[text] {
				t.Errorf("%s is %s, want %s: %s", text, a.Outcome, results[text], a.Reason)
			}
		}
	}
	const python = "import json\ndef score(event):\n    return json.loads(json.load(open('results.json'))[int(event['output'][1:])])\n"
	const javaScript = `import { readFileSync } from "node:fs";
export const score = ({ output }) => eval("(" + JSON.parse(readFileSync("results.json"))[output.slice(1)] + ")");`
	inBothLanguages(t, python, javaScript, func(t *testing.T, file, source string) {
		check(t, file, source, "type: code, code: '"+file+":score'")
	})
	t.Run("http", func(t *testing.T) {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var event struct{ Output string }
			var i int
			if calls.Add(1) == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
			} else if json.NewDecoder(r.Body).Decode(&event) == nil {
				lt.Must(fmt.Sscanf(event.Output, "r%d", &i))(t)
				fmt.Fprint(w, texts[i])
			}
		}))
		defer server.Close()
		check(t, "unused", "", "type: http, url: "+server.URL)
	})
}

func TestACodeEvaluatorSeesWhatCELDoesAndNothingThatIsUnknown(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "short|a longer one")
	d.File("checks.py", `
def sees(event):
    return event["metadata"]["name"] == "short" and len(event["turns"]) == 2 and event["input"] == "a longer one"

def brief(event):
    return {"score": 1 if len(event["output"]) < 6 else 0.5, "reason": "counted"}

def no_calls(event):
    return not event["tools"]
`)
	r := d.eval(1, echoAgent(t), `evaluators:
- {type: code, code: 'checks.py:sees'}
- {type: code, code: 'checks.py:brief', turn: all}
- {type: code, code: 'checks.py:no_calls'}`)
	scores := r.attempts["short"].Scores
	if len(scores) != 3 || scores[0].Outcome != eval.Pass || scores[1].Outcome != eval.Fail || *scores[1].Value != 0.75 || scores[2].Outcome != eval.Error {
		t.Errorf("got %+v", scores)
	}
}

func TestAnAddressThatRedirectsOrFailsGivesNoVerdict(t *testing.T) {
	d := newDesk(t, "a")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := map[string]int{"/moved": http.StatusTemporaryRedirect, "/fails": http.StatusInternalServerError, "/": http.StatusOK}
		w.Header().Set("Location", "/")
		w.WriteHeader(status[r.URL.Path])
		fmt.Fprint(w, "true")
	}))
	defer server.Close()
	for path, status := range map[string]string{"/moved": "307", "/fails": "500"} {
		d.expect(d.eval(3, echoAgent(t), "evaluators: [{type: http, url: "+server.URL+path+"}]"), "a", eval.Error, status)
	}
}
