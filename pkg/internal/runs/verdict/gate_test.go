package verdict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

func times(n int, word string) string { return strings.Repeat(word+" ", n) }

func wantVerdict(t *testing.T, got eval.Summary, want eval.Outcome, detail string) {
	t.Helper()
	if got.Verdict != want || !strings.Contains(fmt.Sprint(got.Rules), detail) {
		t.Errorf("got %s, %v; want %s, %q", got.Verdict, got.Rules, want, detail)
	}
}

func TestAFailureNeedsARuleThatCouldHaveFailed(t *testing.T) {
	against := eval.Gate{Baseline: eval.Approved}
	weighed := eval.Gate{Baseline: eval.Approved, MinPassRate: new(0.0)}
	for name, c := range map[string]struct {
		baseline, results string
		gate              eval.Gate
		want              eval.Outcome
		detail            string
	}{
		"four of four break":        {times(4, "P"), times(4, "F"), against, eval.Error, "needs more trials"},
		"a minimum of 0 weighs":     {times(4, "P"), times(4, "F"), weighed, eval.Pass, "could have detected no drop"},
		"too few, and none fails":   {times(4, "P"), times(4, "P"), against, eval.Pass, ""},
		"new scenarios fail":        {times(20, "P"), times(20, "P") + times(15, "F"), against, eval.Error, "in 15 scenarios (s20, s21"},
		"new scenarios pass":        {times(20, "P"), times(35, "P"), against, eval.Pass, ""},
		"an old failure is weighed": {times(20, "P") + "F", times(20, "P") + "F", against, eval.Pass, "could have detected a drop of about"},
		"the baseline errored here": {times(20, "P") + "E", times(20, "P") + "F", against, eval.Error, "(s20)"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := finish(c.results, &c.gate, side(c.baseline))
			wantVerdict(t, got, c.want, c.detail)
		})
	}
}

func TestFixesDoNotHideBreaks(t *testing.T) {
	for trials, want := range map[int]eval.Outcome{1: eval.Pass, 2: eval.Fail, 4: eval.Fail, 25: eval.Fail} {
		passes, fails := strings.Repeat("P", trials), strings.Repeat("F", trials)
		baseline := side(times(15, passes) + times(15, fails) + times(70, passes))
		got, _ := finish(times(15, fails)+times(85, passes), &eval.Gate{Baseline: eval.Approved}, baseline)
		if c := got.Comparison; got.Verdict != want || c.PValue < 0.5 || (*c.DropsPValue < 0.01) != (want == eval.Fail) {
			t.Errorf("%d trials: %s, p = %g and %g", trials, got.Verdict, c.PValue, *c.DropsPValue)
		}
	}
}

func TestMaxDrop(t *testing.T) {
	for name, c := range map[string]struct {
		baseline, results string
		want              eval.Outcome
		detail            string
	}{
		"ruled out":                {times(50, "PPPP"), times(50, "PPPP"), eval.Pass, "is ruled out"},
		"a small drop":             {times(100, "PPPP"), times(98, "PPPP") + times(2, "PPPF"), eval.Pass, "is ruled out"},
		"too little to tell":       {times(20, "P"), times(20, "P"), eval.Error, "is not ruled out"},
		"too noisy to tell":        {times(50, "PPFF"), times(50, "FFPP"), eval.Error, "is not ruled out"},
		"a drop that may be noise": {times(20, "P"), times(17, "P") + "F F F", eval.Error, "is not ruled out"},
		"errors may hide it":       {times(100, "P"), times(96, "P") + "E E E E", eval.Error, "is not ruled out"},
		"a larger drop":            {times(100, "P"), times(80, "P") + times(20, "F"), eval.Fail, "dropped by 20 points"},
		"no comparison":            {"P", "P P P", eval.Error, "without a comparison"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := finish(c.results, &eval.Gate{Baseline: eval.Approved, MaxDrop: new(0.05), MaxErrorRate: 1}, side(c.baseline))
			wantVerdict(t, got, c.want, c.detail)
		})
	}
}

// graded sums up a run with a word for each scenario and a character for each trial. A digit is the score of the rubric
// tone, which passes from 3 on a scale of 1 to 5. E is its error, - a conversation that broke off, and L a 5 with a leak.
func graded(results string, gate *eval.Gate, baseline *verdict.Side, adjust ...func(*eval.Evaluator)) (eval.Summary, *verdict.Side) {
	words := strings.Fields(results)
	suite := eval.Suite{Trials: len(words[0]), Gate: gate, Evaluators: []eval.Evaluator{{Name: "tone", Scale: []float64{1, 5}}, {Name: "leak"}}}
	for _, f := range adjust {
		f(&suite.Evaluators[0])
	}
	scenarios := make([]eval.ScenarioResult, len(words))
	for i := range scenarios {
		scenarios[i].ID = fmt.Sprint("s", i)
	}
	tally, passIf := verdict.NewTally(suite, scenarios), map[bool]eval.Outcome{true: eval.Pass, false: eval.Fail}
	for number, letter := range strings.Join(words, "") {
		value := float64(min(letter, '5') - '0')
		tone := eval.Score{Evaluator: "tone", Outcome: passIf[value >= 3 != suite.Evaluators[0].Not], Value: &value}
		if letter == 'E' {
			tone.Outcome, tone.Value = eval.Error, nil
		}
		tone.Advisory = suite.Evaluators[0].Advisory
		a := eval.Attempt{Number: number, Outcome: eval.Error}
		if letter != '-' {
			a.Scores = []eval.Score{tone, {Evaluator: "leak", Outcome: passIf[letter != 'L']}}
			a.Outcome, a.Reason = verdict.Decide(a.Scores)
		}
		tally.Add(a)
	}
	run := eval.Run{ID: "the-run", Version: 1, Status: eval.Completed, Trials: suite.Trials}
	run.Summary, scenarios = tally.Finish(run, baseline)
	return run.Summary, &verdict.Side{Run: run, Scenarios: scenarios}
}

func TestRulesForOneEvaluator(t *testing.T) {
	type own = map[string]eval.EvaluatorGate
	noLeak := eval.Gate{MinPassRate: new(0.9), Evaluators: own{"leak": {MinPassRate: new(1.0)}}, MaxErrorRate: 1}
	leakAlone := eval.Gate{Evaluators: own{"leak": {MinPassRate: new(0.5)}}}
	minScore := eval.Gate{Evaluators: own{"tone": {MinScore: new(4.0)}}, MaxErrorRate: 1}
	tested := eval.Gate{Baseline: eval.Approved, Evaluators: own{"tone": {Baseline: true}}, MaxErrorRate: 1}
	leakTested := eval.Gate{Baseline: eval.Approved, Evaluators: own{"leak": {Baseline: true}}}
	advisory, not := func(e *eval.Evaluator) { e.Advisory = true }, func(e *eval.Evaluator) { e.Not = true }
	for name, c := range map[string]struct {
		baseline, results string
		gate              eval.Gate
		adjust            func(*eval.Evaluator)
		want              eval.Outcome
		detail            string
	}{
		"one leak":                    {"", times(19, "5") + "L", noLeak, nil, eval.Fail, "leak's pass rate of 95% is below"},
		"one other failure":           {"", times(19, "5") + "1", noLeak, nil, eval.Pass, ""},
		"a leak cannot be ruled out":  {"", times(19, "5") + "-", noLeak, nil, eval.Error, "leak's pass rate of 95% cannot"},
		"its own rule weighs":         {"", "5 5 L", leakAlone, nil, eval.Pass, ""},
		"another's rule does not":     {"", "5 5 1", leakAlone, nil, eval.Error, "no rule that could fail"},
		"advisory failures are free":  {"", "5 5 1", leakAlone, advisory, eval.Pass, ""},
		"exactly the least score":     {"", "5 5 2", minScore, nil, eval.Pass, "mean score of 4 meets"},
		"under the least score":       {"", "4 4 3", minScore, nil, eval.Fail, "is below the minimum of 4"},
		"advisory, with a rule":       {"", "4 4 3", minScore, advisory, eval.Fail, "is below the minimum of 4"},
		"an error decides the mean":   {"", "4 4 E", minScore, advisory, eval.Error, "1 more could not"},
		"an error cannot decide it":   {"", "5 5 5 E", minScore, nil, eval.Pass, ""},
		"no score at all":             {"", "E E", minScore, advisory, eval.Error, "none of the 2 scores"},
		"5 to 3, and all still pass":  {times(50, "5"), times(50, "3"), tested, nil, eval.Fail, "went from 5 to 3"},
		"3 to 5":                      {times(50, "3"), times(50, "5"), tested, nil, eval.Pass, ""},
		"noise":                       {times(10, "3 4"), times(10, "4 3"), tested, nil, eval.Pass, ""},
		"lower is better":             {times(50, "1"), times(50, "2"), tested, not, eval.Fail, "went from 1 to 2"},
		"lower is better, and it is":  {times(50, "2"), times(50, "1"), tested, not, eval.Pass, ""},
		"too few to show a fall":      {times(4, "5555"), times(4, "3333"), tested, nil, eval.Error, "so few could show no regression"},
		"too few, and no fall":        {times(4, "5555"), times(4, "5555"), tested, nil, eval.Pass, ""},
		"a fall of errors":            {times(20, "5"), times(10, "5 E"), tested, advisory, eval.Error, "10 attempts that could not"},
		"the baseline has no scores":  {times(20, "E"), times(20, "5"), tested, advisory, eval.Error, "only 0 of its 20"},
		"leaks hide among the others": {times(8, "1") + times(30, "5"), times(8, "L") + times(30, "5"), leakTested, nil, eval.Fail, "pass rate of leak"},
	} {
		t.Run(name, func(t *testing.T) {
			adjust := slices.DeleteFunc([]func(*eval.Evaluator){c.adjust}, func(f func(*eval.Evaluator)) bool { return f == nil })
			var baseline *verdict.Side
			if c.baseline != "" {
				_, baseline = graded(c.baseline, nil, nil, adjust...)
			}
			got, _ := graded(c.results, &c.gate, baseline, adjust...)
			wantVerdict(t, got, c.want, c.detail)
		})
	}
}

func TestAFallThatNoRuleTestsIsNoted(t *testing.T) {
	_, baseline := graded(times(25, "5 4"), nil, nil)
	got, run := graded(times(50, "3"), &eval.Gate{Baseline: eval.Approved}, baseline)
	tone := got.Comparison.Evaluators[0]
	// scipy.stats.ttest_1samp([-2, -1] * 25, 0).confidence_interval()
	if tone.BaselineMean != 4.5 || tone.Change != -1.5 || !near(tone.Interval[0], -1.64354109, 1e-7) || !near(tone.Interval[1], -1.35645891, 1e-7) {
		t.Errorf("%+v, %v", tone, tone.Interval)
	}
	if notes := fmt.Sprint(verdict.Notes(run.Run)); got.Verdict != eval.Pass || !strings.Contains(notes, "gate.evaluators.tone.baseline: true") {
		t.Errorf("%s, %s", got.Verdict, notes)
	}
	if worse := verdict.Worse(*baseline, *run); !strings.Contains(worse, "from 4.5 to 3") || verdict.Worse(*run, *baseline) != "" {
		t.Error(worse)
	}
}

func TestABaselineThatGainsMoreThanItLosesIsNotWorse(t *testing.T) {
	if worse := verdict.Worse(*side("P F F F"), *side("F P P P")); worse != "" {
		t.Error(worse)
	}
	if worse := verdict.Worse(*side("P F"), *side("F P")); !strings.Contains(worse, "newly failing: s0") {
		t.Errorf("a swap gives %q", worse)
	}
}

func drawGate(t *rapid.T) *eval.Gate {
	maybe := func(name string, low, high float64) *float64 {
		return rapid.Ptr(rapid.Float64Range(low, high), true).Draw(t, name)
	}
	return &eval.Gate{
		Baseline: eval.Approved, Alpha: rapid.Float64Range(0.01, 0.9).Draw(t, "alpha"), MaxErrorRate: rapid.SampledFrom([]float64{0, 0.1, 1}).Draw(t, "errors"),
		MinPassRate: maybe("min_pass_rate", 0, 0.6), MaxDrop: maybe("max_drop", 0.1, 0.9),
		Evaluators: map[string]eval.EvaluatorGate{
			"tone": {MinScore: maybe("min_score", 1, 3), Baseline: rapid.Bool().Draw(t, "tone tested")},
			"leak": {MinPassRate: maybe("leaks", 0, 1), Baseline: rapid.Bool().Draw(t, "leak tested")},
		},
	}
}

// Each case spoils a run one pass at a time, so that it crosses every boundary on the way down.
func TestSpoilingAPassNeverImprovesAVerdict(t *testing.T) {
	rank := map[eval.Outcome]int{eval.Fail: 0, eval.Error: 1, eval.Pass: 2}
	seen := map[eval.Outcome]bool{}
	testenv.Check(t, 300, func(t *rapid.T) {
		run := func(name, letters string) string {
			pattern := fmt.Sprintf("([%s]{%d} ){6,9}", letters, rapid.IntRange(1, 4).Draw(t, name+" trials"))
			return rapid.StringMatching(pattern).Draw(t, name)
		}
		_, baseline := graded(run("baseline", "12455LE"), nil, nil)
		gate, results := drawGate(t), []byte(run("results", "2555"))
		if rapid.Bool().Draw(t, "without a baseline") {
			baseline, gate.Baseline, gate.MaxDrop = nil, "", nil
			gate.Evaluators["tone"] = eval.EvaluatorGate{MinScore: gate.Evaluators["tone"].MinScore}
			gate.Evaluators["leak"] = eval.EvaluatorGate{MinPassRate: gate.Evaluators["leak"].MinPassRate}
		}
		var passes []int
		for i, letter := range results {
			if letter == '5' {
				passes = append(passes, i)
			}
		}
		before, _ := graded(string(results), gate, baseline)
		for _, i := range rapid.Permutation(passes).Draw(t, "order") {
			results[i] = rapid.SampledFrom([]byte("12LE-")).Draw(t, "spoilt")
			after, _ := graded(string(results), gate, baseline)
			if rank[after.Verdict] > rank[before.Verdict] {
				t.Fatalf("%s went from %s to %s at %d:\n%v\n%v", results, before.Verdict, after.Verdict, i, before.Rules, after.Rules)
			}
			before, seen[after.Verdict] = after, true
		}
	})
	if len(seen) != len(rank) {
		t.Errorf("the cases reached only %v", seen)
	}
}

func TestACutShortRunPassesNoRule(t *testing.T) {
	gate := &eval.Gate{MinPassRate: new(0.5), Baseline: eval.Approved, MaxErrorRate: 1}
	for _, status := range []eval.Status{eval.Cancelled, eval.Stopped} {
		baseline := side(times(8, "P"))
		tally := verdict.NewTally(eval.Suite{Gate: gate}, baseline.Scenarios)
		for number := range 6 {
			tally.Add(eval.Attempt{Number: number, Outcome: eval.Pass})
		}
		got, _ := tally.Finish(eval.Run{Status: status}, baseline)
		passed := slices.ContainsFunc(got.Rules, func(r eval.Rule) bool { return r.Outcome == eval.Pass })
		if passed || len(got.Rules) != 3 || got.Comparison.Outcome != eval.Error || got.Unfinished != 2 {
			t.Errorf("%s: %+v", status, got)
		}
	}
}

func TestScenariosPairOnWhatBothSuitesRead(t *testing.T) {
	const before = `{"price":1,"tier":1,"tag":"a"}`
	price := eval.JSON(`"{{metadata.price}}"`)
	with := func(e eval.Evaluator) eval.Suite { return eval.Suite{Evaluators: []eval.Evaluator{e}} }
	describe := func(suite eval.Suite, metadata string) eval.ScenarioResult {
		return verdict.Describe(suite, dataset.Scenario{ID: "a", Metadata: []byte(metadata)})
	}
	for name, suite := range map[string]eval.Suite{
		"a header":   {Agent: eval.Agent{Headers: map[string]string{"X-Price": "{{metadata.price}}"}}},
		"the system": {Agent: eval.Agent{System: "It costs {{ metadata.price }}."}},
		"a value":    with(eval.Evaluator{Value: price}),
		"a rubric":   with(eval.Evaluator{Rubric: "Says {{metadata.price}}"}),
		"a when":     with(eval.Evaluator{When: eval.Match{"price": eval.JSON("1")}}),
		"CEL":        with(eval.Evaluator{Type: "cel", Expression: `output == string(metadata["price"])`}),
		"code":       with(eval.Evaluator{Type: "code"}),
	} {
		original := describe(suite, before)
		if verdict.Alike(original, describe(suite, `{"price":2,"tier":1,"tag":"a"}`)) {
			t.Errorf("%s: a scenario whose price changed still pairs", name)
		}
		if !verdict.Alike(original, describe(suite, `{"tag":"a","new":1,"tier":1,"price":1}`)) || !verdict.Alike(original, describe(eval.Suite{}, before)) {
			t.Errorf("%s: a new key or another suite ends the pair", name)
		}
	}
	elsewhere := with(eval.Evaluator{Value: price, When: eval.Match{"tier": eval.JSON("2")}})
	if !verdict.Alike(describe(elsewhere, before), describe(elsewhere, `{"price":2,"tier":1}`)) {
		t.Error("an evaluator that does not apply reads nothing")
	}
}
