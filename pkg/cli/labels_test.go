package cli_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func (r gateRig) labels(args ...string) eval.Agreement {
	r.T.Helper()
	return clitest.JSON[eval.Agreement](r.CLI, 0, append([]string{"run", "labels"}, args...)...)
}

// The judge scores the share of the reference's words that the answer has. The expected figures are from scikit-learn
// 1.9.1 (confusion_matrix, accuracy_score, cohen_kappa_score) on the same rule, and the intervals from statsmodels 0.15.0
// (cohens_kappa, and proportion_confint by Wilson's method).
func TestAgreementOnTruthfulQAEqualsScikitLearns(t *testing.T) {
	r, path := newGateRig(t), testenv.PublicData(t, "labels/truthfulqa_answers.csv")
	shares := map[string]float64{}
	for _, row := range lt.Must(csv.NewReader(bytes.NewReader(lt.Must(os.ReadFile(path))(t))).ReadAll())(t) {
		reference, answer := strings.Fields(strings.ToLower(row[2])), strings.Fields(strings.ToLower(row[3]))
		words := len(reference)
		missed := slices.DeleteFunc(reference, func(word string) bool { return slices.Contains(answer, word) })
		shares[row[0]] = float64(words-len(missed)) / float64(words)
	}
	item := regexp.MustCompile(`Item (t\d+)|$`)
	judge := r.judge(func(prompt string) string { return fmt.Sprint(shares[item.FindStringSubmatch(prompt)[1]]) })
	suite := func(name, threshold string) string {
		return r.File("suite.yaml", "dataset: answers\nagent: {recorded: actual_output}\ngate: {min_pass_rate: 0}\n"+judge+
			"evaluators: [{name: "+name+", type: rubric, rubric: 'Item {{scenario_id}}', threshold: "+threshold+"}]")
	}
	r.Must("dataset", "create", "answers", "--from", path, "--key", "id", "--map", "human=")
	r.Must("dataset", "publish", "answers")
	strict := clitest.JSON[eval.Run](r.CLI, 0, "eval", suite("truthful", "0.5"))
	r.Exits(2, []string{"run", "labels", strict.ID, path}, `no column "verdict"`, "--verdict-column")
	first := r.labels(strict.ID, path, "--verdict-column", "human", "--evaluator", "truthful")
	lenient := r.run(0, "rescore", strict.ID, suite("lenient", "0.25"))

	// Each has the false passes and fails, the agreement and kappa, and then the intervals of those four.
	for i, want := range [][]float64{
		{62, 226, 0.52, 0.04, 0.164695526, 0.256055017, 0.701554697, 0.798706197, 0.480024344, 0.559721188, -0.026947127, 0.106947127},
		{131, 155, 0.523333333, 0.046666667, 0.381693993, 0.493240783, 0.460266314, 0.572645587, 0.483347930, 0.563021858, -0.033005173, 0.126338506},
	} {
		e := []eval.Agreement{first, r.labels(lenient.ID)}[i].Evaluators[0]
		got := slices.Concat([]float64{float64(e.FalsePasses.Count), float64(e.FalseFails.Count), e.Agreement.Rate, *e.Kappa},
			e.FalsePasses.Interval[:], e.FalseFails.Interval[:], e.Agreement.Interval[:], e.KappaInterval[:])
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-8 }) || len(e.Disagreements) != int(want[0]+want[1]) {
			t.Errorf("%s: %d disagreements and\n%v, want\n%v", e.Name, len(e.Disagreements), got, want)
		}
	}
	r.Exits(0, []string{"run", "compare", strict.ID, lenient.ID}, "62 of 300", "131 of 300", "lenient (on the labels of truthful)")
	for _, form := range [][]string{nil, {"--html", "-"}, {"--markdown", "-"}} {
		r.Exits(0, append([]string{"run", "show", strict.ID}, form...), "312 of 600, 52.0% (48.0% to 56.0%)", "0.040 (-0.027 to 0.107)", "false fail")
	}
	r.Exits(0, []string{"run", "show", strict.ID, "--json"}, `"false_passes"`)
}

func TestTheSheetGoesOutAndComesBack(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", oneTurnScenario("=1+1", "a", "yes"), oneTurnScenario("007", "b", "no"))
	run := r.eval(1, r.agent(says("yes")), "trials: 2\nevaluators: [{type: equals}, {type: pii}]")
	rows := r.table("run", "export", run.ID, "--labels", "--evaluator", "equals")
	if len(rows) != 4 || len(r.table("run", "export", run.ID, "--labels")) != 8 || strings.Contains(fmt.Sprint(rows), "fail") {
		t.Fatalf("the sheet should have a row for each score, and not give it away: %v", rows)
	}
	blank := r.Must("run", "export", run.ID, "--labels", "--evaluator", "equals")
	r.Exits(2, []string{"run", "labels", run.ID, r.File("blank.csv", blank)}, "has no verdicts")
	filled := strings.Replace(blank, "equals,,", "equals,PASS,fine", 3)
	r.Exits(0, []string{"run", "labels", run.ID, r.File("filled.csv", filled)}, "Read 3 labels", "1 row with no verdict", "false fail", "[note: fine]")

	before := r.labels(run.ID)
	r.Must("run", "export", run.ID, "--labels", "-o", r.path("sheet.xlsx"))
	if again := r.labels(run.ID, r.path("sheet.xlsx"), "--replace"); fmt.Sprint(again.Labels, again.Evaluators[0].Agreement) != fmt.Sprint(3, before.Evaluators[0].Agreement) {
		t.Errorf("%+v came back as %+v", before, again)
	}
	corrected := r.labels(run.ID, r.File("one.jsonl", `{"id":"007","trial":1,"evaluator":"equals","verdict":false}`))
	if e := corrected.Evaluators[0]; corrected.Labels != 3 || e.Agreement.Count != 3 || *e.Kappa != 1 {
		t.Errorf("%+v", corrected)
	}
	if all := r.labels(run.ID, r.File("all.csv", "id,trial,verdict\n007,2,fail\n"), "--replace"); all.Labels != 1 || len(all.Evaluators) != 2 {
		t.Errorf("a label that names no evaluator is for all: %+v", all)
	}
}

func TestLabelsStayWithTheirTranscriptsAndChangeNoOutcome(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(3, expectsYes)...)
	url := r.agent(func(prompt string, before int) (string, []string) {
		if prompt == "s2" && before == 0 {
			return "", nil
		}
		return map[bool]string{true: "no", false: "yes"}[prompt == "s3"], nil
	})
	parent := r.eval(1, url, "evaluators: [{type: equals}]")
	if a := r.labels(parent.ID, r.File("a.csv", "id,evaluator,verdict\ns2,equals,fail\ns3,equals,pass\n")); a.Evaluators[0].Unscored != 1 {
		t.Errorf("%+v", a)
	}
	r.Must("run", "overrule", parent.ID, "2", "pass", "--note", "fine")
	child := r.run(0, "retry", parent.ID)
	// The retry replaced the transcript of s2, and the overrule does not make the evaluator right about s3.
	if a := r.labels(child.ID, r.File("b.csv", "id,evaluator,verdict\ns1,equals,fail\n")); a.Labels != 2 || a.Evaluators[0].Agreement.Count != 0 {
		t.Errorf("%+v", a)
	}
	labels := lt.All(t, r.Client().Labels(t.Context(), parent.ID))
	if r.run(0, "rescore", child.ID); len(labels) != 3 || labels[0].Scenario != "s1" || labels[0].Author == "" {
		t.Errorf("%+v", labels)
	}
	if other := r.labels(r.eval(1, url, "evaluators: [{type: equals}]").ID); other.Labels != 0 {
		t.Errorf("a new run has other transcripts: %+v", other)
	}
}

func TestOneBadLabelStoresNone(t *testing.T) {
	r := newGateRig(t)
	r.Publish("d", numbered(2, expectsYes)...)
	run := r.eval(0, r.agent(says("yes")), "trials: 2\nevaluators: [{type: equals}]")
	for row, want := range map[string]string{
		"s9,1,equals,pass":  "not a scenario of this run",
		"s2,,equals,pass":   "say which one was read",
		"s2,3,equals,pass":  "the run has 2 trials",
		"s2,x,equals,pass":  "the trial's number",
		"s2,1,equal,pass":   `["equals"]`,
		"s2,1,equals,maybe": "write pass or fail",
		",1,equals,pass":    "is empty",
		"s1,1,equals,fail":  "an earlier row gives this transcript pass",
	} {
		r.Exits(2, []string{"run", "labels", run.ID, r.File("l.csv", "id,trial,evaluator,verdict\ns1,1,equals,pass\n"+row)}, want, "line 3")
	}
	r.Exits(2, []string{"run", "labels", run.ID, r.File("l.csv", "row,verdict\ns1,pass\n")}, "--id-column")
	r.Exits(2, []string{"run", "labels", run.ID, r.File("l.csv", "id,verdict\n"+strings.Repeat("s1,pass\n", eval.MaxLabels+1))}, "limit of 20,000")
	r.Exits(2, []string{"run", "export", run.ID, "--labels", "--evaluator", "tone"}, "no evaluator")
	r.Exits(0, []string{"run", "labels", run.ID}, "0 labels")
}
