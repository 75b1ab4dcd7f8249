package verdict_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

var outcomes = map[rune]eval.Outcome{'P': eval.Pass, 'F': eval.Fail, 'E': eval.Error}

// finish sums up a run written as a word for each scenario and a letter for each trial: P, F, E, or - for no result.
// A leading ! marks a scenario that must pass.
func finish(results string, gate *eval.Gate, baseline *verdict.Side) (eval.Summary, verdict.Side) {
	suite := eval.Suite{Trials: 1, Gate: gate}
	var scenarios []eval.ScenarioResult
	for i, word := range strings.Fields(results) {
		suite.Trials = len(strings.TrimPrefix(word, "!"))
		scenarios = append(scenarios, eval.ScenarioResult{ID: fmt.Sprint("s", i), MustPass: word[0] == '!'})
	}
	tally := verdict.NewTally(suite, scenarios)
	for number, letter := range strings.NewReplacer(" ", "", "!", "").Replace(results) {
		if outcome := outcomes[letter]; outcome != "" {
			attempt := eval.Attempt{Number: number, Outcome: outcome, Scores: []eval.Score{{Evaluator: "e", Outcome: outcome}}}
			tally.Add(attempt)
			tally.Add(attempt) // a result that is delivered twice counts once
		}
	}
	run := eval.Run{ID: "the-run", Version: 1, Status: eval.Completed}
	summary, scenarios := tally.Finish(run, baseline)
	return summary, verdict.Side{Run: run, Scenarios: scenarios}
}

func side(results string) *verdict.Side {
	_, s := finish(results, nil, nil)
	return &s
}

func TestGate(t *testing.T) {
	critical := eval.Match{"priority": eval.JSON(`"critical"`)}
	against := &eval.Gate{Baseline: eval.Approved, MaxErrorRate: 1}
	for name, c := range map[string]struct {
		results, baseline string
		gate              *eval.Gate
		want              eval.Outcome
		reason            string
	}{
		"no gate, all pass":          {"PP PP", "", nil, eval.Pass, ""},
		"no gate, a failure":         {"PF PE", "", nil, eval.Fail, "all must pass"},
		"no gate, a missing result":  {"PP P-", "", nil, eval.Error, "1 could not be measured"},
		"no attempts":                {"", "", nil, eval.Error, "the dataset is empty"},
		"no attempts, lax gate":      {"", "", &eval.Gate{MinPassRate: new(0.0), MaxErrorRate: 1}, eval.Error, "no attempts"},
		"only errors, lax gate":      {"EE", "", &eval.Gate{MinPassRate: new(0.0), MaxErrorRate: 1}, eval.Error, "none of the 2"},
		"exactly the minimum":        {"PPPPPPPPPF", "", &eval.Gate{MinPassRate: new(0.9)}, eval.Pass, ""},
		"errors could decide it":     {"PPPPPPFEEE", "", &eval.Gate{MinPassRate: new(0.8), MaxErrorRate: 1}, eval.Error, "6 of 10"},
		"fails whatever the errors":  {"PPPPPPFFFE", "", &eval.Gate{MinPassRate: new(0.8)}, eval.Fail, "below the minimum of 80%"},
		"an error over the limit":    {"PPPPPPPPPE", "", &eval.Gate{MinPassRate: new(0.8)}, eval.Error, "1 of 10 attempts could not"},
		"an error within the limit":  {"PPPPPPPPPE", "", &eval.Gate{MinPassRate: new(0.8), MaxErrorRate: 0.1}, eval.Pass, ""},
		"must pass, others fail":     {"!PP FF", "", &eval.Gate{MustPass: critical}, eval.Error, "weighed the failures in 1 scenario (s1)"},
		"must pass, others may fail": {"!PP FF", "", &eval.Gate{MustPass: critical, MinPassRate: new(0.0)}, eval.Pass, ""},
		"must pass, flaky":           {"PP !PF", "", &eval.Gate{MustPass: critical}, eval.Fail, "failed: s1"},
		"must pass, unmeasured":      {"PP !PE", "", &eval.Gate{MustPass: critical, MaxErrorRate: 1}, eval.Error, "s1"},
		"must pass, matches nothing": {"PP", "", &eval.Gate{MustPass: critical}, eval.Error, "matches no scenario"},
		"no baseline yet":            {"PP", "", against, eval.Error, "evalgate run approve the-run"},
		"noise":                      {"PFPP PPFF", "PPPP PFPF", against, eval.Pass, ""},
		"a regression":               {"FFFF PPPP", "PPPP PPPP", against, eval.Fail, "p = 0.0143"},
		"a regression of errors":     {"EEEE PPPP", "PPPP PPPP", against, eval.Error, "run retry"},
		"a regression beside errors": {"FFFF PPPE", "PPPP PPPP", against, eval.Fail, "a regression"},
		"baseline errors leave n":    {"FFFFFF", "PPPEEE", against, eval.Fail, "p = 0.0119"},
		"baseline measured nothing":  {"P P", "E E", against, eval.Error, "only 0 of 2"},
		"pairs measured nothing":     {"E P", "P", against, eval.Error, "none of the paired"},
		"most scenarios are new":     {"P P P", "P", against, eval.Error, "only 1 of 3"},
		"most scenarios are gone":    {"P", "P P P", against, eval.Error, "only 1 of 3"},
	} {
		var baseline *verdict.Side
		if c.baseline != "" {
			baseline = side(c.baseline)
		}
		got, _ := finish(c.results, c.gate, baseline)
		if got.Verdict != c.want || !strings.Contains(strings.Join(got.Reasons, "\n"), c.reason) {
			t.Errorf("%s: %s, %q", name, got.Verdict, got.Reasons)
		}
		if _, err := json.Marshal(got); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestErrorsNeverDecideAVerdict(t *testing.T) {
	testenv.Check(t, 1000, func(t *rapid.T) {
		results := rapid.StringMatching(`![PPPPFE-]{4}( !?[PFE-]{4}){3}`).Draw(t, "results")
		baseline := side(rapid.StringMatching(`([PF]{3}[PFE] ){4}`).Draw(t, "baseline"))
		gate := &eval.Gate{MinPassRate: new(rapid.Float64Range(0, 1).Draw(t, "least")), MaxErrorRate: 1, Baseline: eval.Approved}
		if rapid.Bool().Draw(t, "must pass") {
			gate.MustPass = eval.Match{"a": eval.JSON("1")}
		}
		got, _ := finish(results, gate, baseline)
		for _, letter := range []string{"P", "F"} {
			known, _ := finish(strings.NewReplacer("E", letter, "-", letter).Replace(results), gate, baseline)
			if got.Verdict != eval.Error && known.Verdict != got.Verdict {
				t.Fatalf("the verdict is %s, but %s if the errors were %s", got.Verdict, known.Verdict, letter)
			}
		}
	})
}

func TestCompareListsChanges(t *testing.T) {
	baseline, candidate := side("PP FF PF PP PP PP"), side("FF PP PP PP PP")
	candidate.Scenarios[4].Hash, candidate.Run.Scoring, candidate.Run.Judge = "edited", "other", &eval.Model{Model: "m"}
	c := verdict.Compare(*baseline, *candidate, 0)
	if got := fmt.Sprint(c.Paired, c.NewlyFailing, c.Fixed, c.Flaky, c.Unpaired); got != "4 {1 [s0]} {1 [s1]} {1 [s2]} {2 [s4 s5]}" {
		t.Error(got)
	}
	if notes := strings.Join(c.Notes, "\n"); !strings.Contains(notes, "evaluators differ") || !strings.Contains(notes, "judge") || c.TooFewTrials {
		t.Errorf("%+v", c)
	}
	if c := verdict.Compare(*side("P P P P"), *side("F F F F"), 0); !c.TooFewTrials || !strings.Contains(c.Notes[0], "too few trials") {
		t.Errorf("four single trials cannot reach 0.05: %+v", c)
	}
}

func TestHashCoversOnlyWhatIsTested(t *testing.T) {
	suite := eval.Suite{Agent: eval.Agent{Request: eval.JSON(`{"q":"{{input}}","c":"{{context}}","o":"{{actual_output}}"}`)}}
	hash := func(edit func(*dataset.Scenario)) string {
		s := dataset.Scenario{ID: "a", Turns: []dataset.Turn{{Input: []byte(`{"a":1,"b":2}`)}}, Data: []byte(`{"context":"x","actual_output":"y"}`)}
		edit(&s)
		return verdict.Describe(suite, s).Hash
	}
	original := hash(func(*dataset.Scenario) {})
	for name, c := range map[string]struct {
		edit    func(*dataset.Scenario)
		changes bool
	}{
		"description and metadata": {func(s *dataset.Scenario) { s.Description, s.Metadata = "d", []byte(`{"a":1}`) }, false},
		"key order":                {func(s *dataset.Scenario) { s.Turns[0].Input = []byte(`{"b":2,"a":1}`) }, false},
		"recorded output": {func(s *dataset.Scenario) {
			s.Recorded, s.Data = []byte(`"z"`), []byte(`{"context":"x","actual_output":"z"}`)
		}, false},
		"a column that is sent": {func(s *dataset.Scenario) { s.Data = []byte(`{"context":"z","actual_output":"y"}`) }, true},
		"expected response":     {func(s *dataset.Scenario) { s.Turns[0].Expected = "e" }, true},
		"expecting no calls":    {func(s *dataset.Scenario) { s.Trajectory = []dataset.ExpectedCall{} }, true},
	} {
		if changed := hash(c.edit) != original; changed != c.changes {
			t.Errorf("%s: changed is %t", name, changed)
		}
	}
}

func TestSummaryOfALargeRunIsSmall(t *testing.T) {
	const count = 20_000
	suite := eval.Suite{Trials: 2, Evaluators: []eval.Evaluator{{Name: "e"}, {Name: "idle", Value: eval.JSON(`"{{metadata.secret}}"`)}}}
	scenarios := make([]eval.ScenarioResult, count)
	for i := range scenarios {
		metadata := fmt.Appendf(nil, `{"secret":"s","ticket":%d,"tags":["all","half%d"],"key%d":1}`, i, i%2, i)
		scenarios[i] = verdict.Describe(suite, dataset.Scenario{ID: fmt.Sprintf("%0200d", i), Metadata: metadata})
	}
	tally := verdict.NewTally(suite, scenarios)
	for i := range count {
		tally.Add(eval.Attempt{Number: 2 * i, Outcome: eval.Fail, LatencyMS: int64(i + 1), Scores: []eval.Score{{Evaluator: "e", Outcome: eval.Fail, Value: new(2.0)}}})
	}
	summary, _ := tally.Finish(eval.Run{}, side("P"))
	if text, err := json.Marshal(summary); err != nil || len(text) > 100<<10 || summary.Failing.Count != count {
		t.Errorf("%d bytes, %d failing, %v", len(text), summary.Failing.Count, err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(summary.Slices, func(s eval.Slice) bool { return s.Name == name })
	}
	if !has("tags=half1") || has("ticket=0") || has("secret=s") {
		t.Error("slices should keep categories and drop identifiers and expected values")
	}
	if e := summary.Evaluators[0]; e.Tally != (eval.Tally{Failed: count, Errors: count}) || *e.Mean != 2 || e.Valued != count || summary.Evaluators[1].Total() != 0 {
		t.Errorf("%+v", summary.Evaluators)
	}
	if summary.Latency != (eval.Latency{P50: 10_000, P95: 19_000, Max: 20_000}) {
		t.Errorf("%+v", summary.Latency)
	}
}

func TestAnEvaluatorsRateCountsTheConversationsThatBrokeOff(t *testing.T) {
	suite := eval.Suite{Trials: 1, Evaluators: []eval.Evaluator{{Name: "any"}, {Name: "gold", When: eval.Match{"tier": eval.JSON("1")}}}}
	var scenarios []eval.ScenarioResult
	for _, metadata := range []string{`{"tier":1}`, `{"tier":1}`, `{"tier":2}`, `{"tier":1}`} {
		scenarios = append(scenarios, verdict.Describe(suite, dataset.Scenario{Metadata: []byte(metadata)}))
	}
	tally := verdict.NewTally(suite, scenarios)
	tally.Add(eval.Attempt{Outcome: eval.Pass, Scores: []eval.Score{{Evaluator: "any", Outcome: eval.Pass}, {Evaluator: "gold", Outcome: eval.Pass}}})
	tally.Add(eval.Attempt{Number: 1, Outcome: eval.Error, Reason: "HTTP 500"})
	outcome, reason := verdict.Decide(nil)
	tally.Add(eval.Attempt{Number: 3, Outcome: outcome, Reason: reason})
	summary, _ := tally.Finish(eval.Run{}, nil)
	if got := summary.Evaluators; got[0].Tally != (eval.Tally{Passed: 1, Errors: 2}) || got[1].Tally != (eval.Tally{Passed: 1, Errors: 1}) {
		t.Errorf("%+v", got)
	}
}

func TestDecide(t *testing.T) {
	for letters, want := range map[string]eval.Outcome{"": eval.Error, "PP": eval.Pass, "PE": eval.Error, "EFP": eval.Fail, "P?": eval.Error} {
		var scores []eval.Score
		for _, letter := range letters {
			scores = append(scores, eval.Score{Evaluator: "e", Outcome: outcomes[letter]})
		}
		if got, reason := verdict.Decide(scores); got != want || (reason == "") != (want == eval.Pass) {
			t.Errorf("%q gives %s, %q", letters, got, reason)
		}
	}
}

func TestAgreementUsesTheNewestReviewOfEachJudgedScore(t *testing.T) {
	got := verdict.Agreement([]eval.Annotation{
		{Attempt: 0, Judged: true, Original: eval.Pass, Outcome: eval.Pass, CreatedAt: time.Unix(2, 0)},
		{Attempt: 0, Judged: true, Original: eval.Pass, Outcome: eval.Fail, CreatedAt: time.Unix(1, 0)},
		{Attempt: 1, Judged: true, Original: eval.Fail, Outcome: eval.Fail},
		{Attempt: 2, Judged: true, Original: eval.Fail, Outcome: eval.Pass},
		{Attempt: 3, Judged: true, Original: eval.Error, Outcome: eval.Pass},
		{Attempt: 4, Original: eval.Fail, Outcome: eval.Pass},
	})
	if want := (verdict.Concord{Reviewed: 3, Agreed: 2, Kappa: new(0.4)}); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func BenchmarkMillionAttempts(b *testing.B) {
	results := strings.Repeat("PPPPFPPPPF ", 100_000)
	baseline := side(results)
	for b.Loop() {
		finish(results, &eval.Gate{Baseline: eval.Approved}, baseline)
	}
}
