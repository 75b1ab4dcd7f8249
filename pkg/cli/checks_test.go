package cli_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestAKeyOfAnExpectedCallThatNothingReadsRefusesTheRun(t *testing.T) {
	for call, exit := range map[string]int{
		`"tool_input":{"amount":5}`: 2, `"arguments":{},"times":2`: 2, `"description":"Pays it back","id":"c1"`: 0,
	} {
		r := newGateRig(t)
		r.Publish("d", `{"scenario_id":"a","turns":[{"input":"hi"}],"expected_trajectory":[{"name":"refund",`+call+`}]}`)
		url := r.agent(func(string, int) (string, []string) { return "done", []string{"refund"} })
		suite := r.File("s.yaml", "dataset: d\nagent: {url: '"+url+"', response: $.output, tools: $.tools}\nevaluators: [{type: trajectory, arguments: exact}]")
		if got := r.Exits(exit, []string{"eval", suite}); exit != 0 && !strings.Contains(got.Stderr, "nothing reads") {
			t.Errorf("%s: %s", call, got.Stderr)
		}
	}
}

func TestANearMissOfAValueInWhenRefusesTheRun(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", `{"scenario_id":"a","turns":[{"input":"hi"}],"metadata":{"category":"refunds","language":"en","tier":"tier1"}}`)
	url := r.agent(func(string, int) (string, []string) { return "done", nil })
	for when, exit := range map[string]int{
		"category: Refund": 2, "category: refnuds": 2, "category: [refund, billing]": 2, "language: EN": 2,
		"category: refunds": 0, "category: billing": 0, "language: es": 0, "tier: tier2": 0, "category: [refund, refunds]": 0,
	} {
		suite := r.File("s.yaml", "dataset: d\nagent: {url: '"+url+"', response: $.output}\nevaluators: [{type: pii}, {type: pii, when: {"+when+"}}]")
		if got := r.Run("eval", suite); got.Code != exit || exit != 0 && !strings.Contains(got.Stderr, "did you mean") {
			t.Errorf("%s: exit %d, %s", when, got.Code, got.Stderr)
		}
	}
}

// evalTable scores the recorded replies in a table's column "got", and writes every report.
func (r gateRig) evalTable(exit int, file, settings string) (eval.Run, string) {
	r.T.Helper()
	r.Must("dataset", "create", "d", "--from", file)
	r.Must("dataset", "publish", "d")
	suite := r.File("s.yaml", "dataset: d\n"+settings)
	run := clitest.JSON[eval.Run](r.CLI, exit, "eval", suite, "--html", r.path("page.html"), "--markdown", r.path("summary.md"))
	return run, r.Run("run", "show", run.ID).Stdout
}

func expectWords(t *testing.T, report string, phrases ...string) {
	t.Helper()
	words := strings.Join(strings.Fields(report), " ")
	for _, phrase := range phrases {
		if !strings.Contains(words, phrase) {
			t.Errorf("the report lacks %q:\n%.6000s", phrase, report)
		}
	}
}

const byLabel = "columns: {input: text, reference_output: category}\nagent: {recorded: got}\nevaluators: [{type: label}]\n"

func TestLabelReportsEachClass(t *testing.T) {
	r := newGateRig(t)
	run, shown := r.evalTable(1, r.File("t.csv", "text,category,got\n1,cat,cat\n2,cat,dog\n3,cat,dog\n4,dog,dog\n5,fox,<i>no idea\n"), byLabel)
	want := []eval.Class{
		{Name: "fox", Support: 1},
		{Name: "cat", ClassScores: eval.ClassScores{Precision: 1, Recall: 1.0 / 3, F1: 0.5}, Support: 3, Predicted: 1},
		{Name: "dog", ClassScores: eval.ClassScores{Precision: 1.0 / 3, Recall: 1, F1: 0.5}, Support: 1, Predicted: 3},
	}
	if got := run.Evaluators[0].Classes; !slices.Equal(got.Classes, want) || got.Unknown != 1 || got.Accuracy != 0.4 {
		t.Errorf("the classes are %+v", got)
	}
	expectWords(t, shown, "label 3 5 1 40.0% 0.444 0.444 0.333", "cat 3 1 1.000 0.333 0.500", "Times cat dog 2 fox <i>no idea 1")
	expectWords(t, r.read("page.html"), "<td>cat</td><td>dog</td><td>2</td>", "<td>&lt;i&gt;no idea</td>")
	expectWords(t, r.read("summary.md"), "| cat | dog | 2 |")
}

// The agent takes every seventh row for the class of the row 40 further on, and has no class for every hundredth.
// The figures are those of scikit-learn's precision_recall_fscore_support, given the 77 labels.
func TestLabelOnBanking77(t *testing.T) {
	rows := lt.Must(csv.NewReader(strings.NewReader(string(lt.Must(os.ReadFile(testenv.PublicData(t, "csv/banking77_test.csv")))(t)))).ReadAll())(t)[1:]
	table := [][]string{{"text", "category", "got"}}
	for i, row := range rows {
		got := row[1]
		if i%100 == 0 {
			got = "unsure"
		} else if i%7 == 0 {
			got = rows[(i+40)%len(rows)][1]
		}
		table = append(table, append(row, got))
	}
	var file strings.Builder
	if err := csv.NewWriter(&file).WriteAll(table); err != nil {
		t.Fatal(err)
	}
	r := newGateRig(t)
	run, shown := r.evalTable(1, r.File("t.csv", file.String()), byLabel)
	classes := run.Evaluators[0].Classes
	if got := fmt.Sprintf("%d %.6f %.6f", len(classes.Classes), classes.Accuracy, classes.Macro); got != "77 0.848701 {0.857470 0.848701 0.852945}" {
		t.Errorf("the classes, accuracy and macro scores are %s", got)
	}
	expectWords(t, shown, "Class, the weakest 10 of 77")
	for _, class := range classes.Classes {
		expectWords(t, r.read("page.html"), "<tr><td>"+class.Name+"</td><td>40</td>")
	}
}

func TestRetrievalReportsMeanRecallAndMRR(t *testing.T) {
	r := newGateRig(t)
	file := r.File("t.jsonl", `{"input":"1","got":"x","relevant":["a","b"],"context":[{"id":"a","text":"A"},{"id":"c","text":"C"},{"id":"b","text":"B"}]}
{"input":"2","got":"x","relevant":["c"],"context":[{"id":"a","text":"A"},{"id":"c","text":"C"}]}
{"input":"3","got":"x","relevant":["z"],"context":[{"id":"a","text":"A"}]}`)
	run, shown := r.evalTable(1, file, "agent: {recorded: got}\nevaluators: [{type: retrieval, value: '{{relevant}}', k: 2, threshold: 0.5}]")
	if e := run.Evaluators[0]; e.Tally != (eval.Tally{Passed: 2, Failed: 1}) || *e.Mean != 0.5 || *e.MRR != 0.5 {
		t.Errorf("retrieval gave %+v", e)
	}
	expectWords(t, shown, "Mean recall MRR retrieval 0.500 0.500")
}
