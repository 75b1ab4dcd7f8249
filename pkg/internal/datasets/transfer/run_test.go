package transfer_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// evaluate publishes the dataset d and runs the rest of a suite against an agent that answers each request's body.
// It returns the run and those bodies.
func (u user) evaluate(code int, suite string, answer func(prompt string) string) (eval.Run, []string) {
	u.T.Helper()
	var mutex sync.Mutex
	var bodies []string
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mutex.Lock()
		bodies = append(bodies, string(body))
		mutex.Unlock()
		members, _ := jsonval.Members(body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"output":%s}`, []byte(jsonval.Quote(answer(jsonval.Text(members.Get("prompt"))))))
	}))
	defer agent.Close()
	u.Must(words("dataset publish d")...)
	run := clitest.JSON[eval.Run](u.CLI, code, "eval", u.File("suite.yaml", "dataset: d\nconcurrency: 16\nagent:\n  url: "+agent.URL+"\n  response: $.output\n"+suite))
	return run, bodies
}

func TestColumnsReachTheAgentExactlyAndResultsExport(t *testing.T) {
	u := newUser(t)
	const letter = `Dear {{name}} and {#ref} 100%s?`
	u.create("d", "id,question,zip,ledger,answer\na,"+letter+",00420,9007199254740993,yes\nb,Other,N/A,1,no\n", "--key", "id", "--type", "ledger=int")
	run, bodies := u.evaluate(1, `  request: {prompt: "{{input}}", zip: "{{zip}}", ledger: "{{ledger}}"}
columns: {input: question}
evaluators: [{type: contains, name: says, value: "{{answer}}"}]
`, func(string) string { return "=yes {{answer}}" })
	if want := `{"prompt":"` + letter + `","zip":"00420","ledger":9007199254740993}`; !slices.Contains(bodies, want) {
		t.Errorf("the agent got %q, want %s", bodies, want)
	}
	records := recordsOf(t, u.Must("run", "export", run.ID))
	if len(records) != 3 || !slices.Equal(records[1][:7], []string{"a", "1", "pass", "", letter, "", "'=yes {{answer}}"}) ||
		records[0][9] != "says: outcome" || records[2][9] != "fail" || records[2][11] == "" {
		t.Errorf("the results are %q", records)
	}
	inExcelize(t, u.Must("run", "export", run.ID, "--format", "xlsx"), func(book *excelize.File) {
		if rows, err := book.GetRows("Sheet1"); err != nil || len(rows) != 3 || rows[2][6] != "=yes {{answer}}" || !reflect.DeepEqual(rows[0], records[0]) {
			t.Errorf("the workbook has %q (%v)", rows, err)
		}
	})
}

func TestResultsCarryTheColumnsThatTheRunFroze(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"input":"q1","zip":"00420","ledger":9007199254740993,"tags":["a"]}`+"\n"+`{"input":"q2","tags":null,"vip":true}`)
	run, _ := u.evaluate(0, "trials: 2\nevaluators: [{type: equals, value: a}]\n", func(string) string { return "a" })
	first, second := []string{"q1", "00420", "9007199254740993", `["a"]`, ""}, []string{"q2", "", "", "", "true"}
	want := [][]string{{"item.input", "item.zip", "item.ledger", "item.tags", "item.vip"}, first, first, second, second}
	for _, change := range []string{"column drop d zip", "dataset delete d@1 --yes"} {
		u.Must(words(change)...)
		var got [][]string
		for _, record := range recordsOf(t, u.Must("run", "export", run.ID)) {
			got = append(got, record[12:])
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("after %s the results end in %q", change, got)
		}
	}
}

func TestStoredMediaReachesTheAgent(t *testing.T) {
	u := newUser(t)
	u.create("d", zipOf(t, map[string]string{"index.csv": "input,reference_output\nWhat is this?<ref_image_path:a.png>,cat\n", "a.png": picture}))
	_, bodies := u.evaluate(0, "evaluators: [{type: equals}]\n", func(string) string { return "cat" })
	if len(bodies) != 1 || !strings.Contains(bodies[0], base64.StdEncoding.EncodeToString([]byte(picture))) {
		t.Errorf("the agent got %q", bodies)
	}
}

func TestRecordedOutputsAreScoredWithoutAnAgent(t *testing.T) {
	u := newUser(t)
	row := func(tool string) string {
		return `{"input":"q","expected_trajectory":["search"],"actual_output":{"root_step":{"output":"a"},"agent_steps":[{"steps":[{"type":"tool","name":"` + tool + `"}]}]}}` + "\n"
	}
	if got := types(u.create("d", row("search")+row("guess")).Layout); !strings.HasSuffix(got, "actual_output:trajectory") {
		t.Errorf("types are %s", got)
	}
	u.Must(words("dataset publish d")...)
	run := clitest.JSON[eval.Run](u.CLI, 1, "eval", u.File("suite.yaml", "dataset: d\nagent: {recorded: actual_output}\n"))
	if run.Tally != (eval.Tally{Passed: 1, Failed: 1}) {
		t.Errorf("the run has %+v", run.Tally)
	}
}

func TestPublicBenchmarksRunUnedited(t *testing.T) {
	t.Run("Banking77", func(t *testing.T) {
		u := newUser(t)
		u.createFrom("d", testenv.PublicData(t, "csv/banking77_test.csv"))
		run, _ := u.evaluate(1, "columns: {input: text, reference_output: category}\nevaluators: [{type: equals}]\n", func(string) string { return "card_arrival" })
		if run.Tally != (eval.Tally{Passed: 40, Failed: 3040}) { // 77 intents of 40 queries each
			t.Errorf("the run has %+v", run.Tally)
		}
	})
	t.Run("GSM8K", func(t *testing.T) {
		u, file := newUser(t), testenv.PublicData(t, "jsonl/gsm8k_test.jsonl")
		u.createFrom("d", file)
		run, _ := u.evaluate(1, "columns: {input: question, reference_output: answer}\nevaluators: [{type: number, extract: '#### (.+)'}]\n", func(string) string { return "#### 18" })
		if want := strings.Count(readFile(t, file), `#### 18"`); want == 0 || run.Tally != (eval.Tally{Passed: want, Failed: 1319 - want}) {
			t.Errorf("the run has %+v, want %d passed", run.Tally, want)
		}
	})
	t.Run("MT-Bench", func(t *testing.T) {
		u, file := newUser(t), testenv.PublicData(t, "jsonl/mt_bench_question.jsonl")
		u.createFrom("d", file, "--key", "question_id")
		run, bodies := u.evaluate(0, "columns: {reference_output: reference, metadata: [category]}\nevaluators: [{type: regex, value: '.'}]\n", func(prompt string) string { return prompt })
		var first struct{ Turns []string }
		must(t, json.NewDecoder(strings.NewReader(readFile(t, file))).Decode(&first))
		if run.Passed != 80 || len(bodies) != 160 || len(run.Slices) != 8 || !slices.Contains(bodies, `{"prompt":"`+first.Turns[1]+`"}`) {
			t.Errorf("the run has %+v and %d slices, from %d requests", run.Tally, len(run.Slices), len(bodies))
		}
	})
}
