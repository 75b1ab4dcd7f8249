package verdict_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

// trial is a run whose every result is known beforehand, so that stopping early can be held against running it all.
type trial struct {
	suite     eval.Suite
	scenarios []eval.ScenarioResult
	results   []eval.Attempt
	baseline  *verdict.Side
}

func newTrial(gate *eval.Gate, scenarios, trials int, result func(scenario, number int) eval.Attempt) trial {
	graded := eval.Evaluator{Name: "tone", Type: "rubric", Advisory: true}
	t := trial{suite: eval.Suite{Trials: trials, Gate: gate, Evaluators: []eval.Evaluator{{Name: "check", Type: "contains"}, graded}}}
	for i := range scenarios {
		t.scenarios = append(t.scenarios, eval.ScenarioResult{ID: fmt.Sprint(i)})
	}
	for number := range scenarios * trials {
		a := result(number/trials, number)
		a.Number = number
		t.results = append(t.results, a)
	}
	return t
}

func passing(passes bool) eval.Attempt {
	outcome := eval.Fail
	if passes {
		outcome = eval.Pass
	}
	return eval.Attempt{Outcome: outcome, Scores: []eval.Score{{Evaluator: "check", Outcome: outcome}}}
}

func withTone(a eval.Attempt, value float64) eval.Attempt {
	a.Scores = append(a.Scores, eval.Score{Evaluator: "tone", Outcome: eval.Pass, Advisory: true, Value: &value})
	return a
}

func (t trial) run() eval.Run {
	return eval.Run{ID: "run", Status: eval.Completed, Trials: t.suite.Trials, Attempts: len(t.results)}
}

func (t trial) tally(results []eval.Attempt) *verdict.Tally {
	tally := verdict.NewTally(t.suite, t.scenarios)
	for _, a := range results {
		tally.Add(a)
	}
	return tally
}

func (t trial) whole() verdict.Side {
	side := verdict.Side{Run: t.run()}
	side.Run.Summary, side.Scenarios = t.tally(t.results).Finish(t.run(), t.baseline)
	return side
}

func (t trial) against(before trial) trial {
	t.baseline = new(before.whole())
	return t
}

// early counts the attempts that are under way when the verdict is settled, at the default concurrency, as run.
func (t trial) early(seed uint32) eval.Summary {
	const underWay = 7
	sequence := verdict.NewSequence(seed, len(t.scenarios), t.suite.Trials, verdict.RunFirst(t.scenarios))
	stopper := verdict.NewStopper(t.suite, t.run(), t.scenarios, t.baseline, sequence)
	var ran []eval.Attempt
	for place, left := 0, underWay; place < len(t.results) && left > 0; place++ {
		if ran = append(ran, t.results[sequence.Number(place)]); stopper.Settled() != nil {
			left--
		}
		stopper.Add(ran[place])
	}
	if len(ran) == len(t.results) {
		return t.whole().Run.Summary
	}
	summary, _ := t.tally(ran).FinishEarly(t.run(), t.baseline, stopper.Settled())
	return summary
}

// workload draws the trials of one row of the benchmark.
type workload struct {
	name string
	// calls is the most of the attempts that may be run, on average.
	calls float64
	draw  func(testing.TB, *rand.Rand) trial
}

func atRates(random *rand.Rand, gate *eval.Gate, trials int, rates []float64) trial {
	return newTrial(gate, len(rates), trials, func(scenario, _ int) eval.Attempt { return passing(random.Float64() < rates[scenario]) })
}

func against90(rate float64) func(testing.TB, *rand.Rand) trial {
	return func(_ testing.TB, random *rand.Rand) trial {
		return atRates(random, &eval.Gate{MinPassRate: new(0.9)}, 1, slices.Repeat([]float64{rate}, 3000))
	}
}

func exactly(passes int) func(testing.TB, *rand.Rand) trial {
	return func(testing.TB, *rand.Rand) trial {
		return newTrial(&eval.Gate{MinPassRate: new(0.9)}, 3000, 1, func(scenario, _ int) eval.Attempt { return passing(scenario < passes) })
	}
}

func compared(maxDrop *float64, shape func(testing.TB) world) func(testing.TB, *rand.Rand) trial {
	var w world
	return func(t testing.TB, random *rand.Rand) trial {
		if w.before == nil {
			w = shape(t)
		}
		gate := &eval.Gate{Baseline: eval.Approved, MaxDrop: maxDrop}
		return atRates(random, gate, w.trials, w.after).against(atRates(random, nil, w.baselineTrials, w.before))
	}
}

func thousand(keeps float64, rates ...float64) func(testing.TB) world {
	return func(testing.TB) world { return losing(slices.Repeat(rates, 1000/len(rates)), 4, keeps) }
}

func airline(copies, trials int, keeps float64) func(testing.TB) world {
	return func(t testing.TB) world { return losing(slices.Repeat(airlinePassRates(t), copies), trials, keeps) }
}

func tone(rule eval.EvaluatorGate, before, after float64) func(testing.TB, *rand.Rand) trial {
	return func(_ testing.TB, random *rand.Rand) trial {
		draw := func(gate *eval.Gate, mean float64) trial {
			return newTrial(gate, 1000, 2, func(int, int) eval.Attempt { return withTone(passing(true), mean+(random.Float64()-0.5)*0.4) })
		}
		gate := &eval.Gate{MinPassRate: new(0.5), Evaluators: map[string]eval.EvaluatorGate{"tone": rule}}
		if !rule.Baseline {
			return draw(gate, after)
		}
		gate.Baseline = eval.Approved
		return draw(gate, after).against(draw(nil, before))
	}
}

var workloads = []workload{
	{"3000_at_95%_minimum_0.9", 0.2, against90(0.95)},
	{"3000_at_80%_minimum_0.9", 0.08, against90(0.8)},
	{"1000x4_airline_unchanged_max_drop", 0.25, compared(new(0.05), airline(20, 4, 1))},
	{"1000x4_steady_unchanged_max_drop", 0.25, compared(new(0.05), thousand(1, 1, 1, 1, 1, 0))},
	{"1000x4_erratic_90%_unchanged_max_drop", 0.35, compared(new(0.05), thousand(1, 0.9))},
	{"airline_50x8_half_lost", 0.2, compared(nil, airline(1, 8, 0.5))},
	{"1000x4_breaks_hidden_by_fixes_max_drop", 1, compared(new(0.05), func(t testing.TB) world {
		return swapping(thousand(1, 1, 1, 1, 1, 0)(t).before, 4, 150)
	})},
	{"1000x2_min_score_0.1_to_spare", 0.1, tone(eval.EvaluatorGate{MinScore: new(0.7)}, 0, 0.8)},
	{"1000x2_scores_fall_0.2", 0.1, tone(eval.EvaluatorGate{Baseline: true}, 0.8, 0.6)},
	{"threshold_3000_at_90%", 1, against90(0.9)},
	{"threshold_2700_of_3000", 1, exactly(2700)},
	{"threshold_2699_of_3000", 1, exactly(2699)},
	{"threshold_max_drop_4_points_lost", 1, compared(new(0.05), thousand(0.95, 1, 1, 1, 1, 0))},
	{"threshold_airline_50x8_tenth_lost", 1, compared(nil, airline(1, 8, 0.89))},
	{"threshold_min_score", 1, tone(eval.EvaluatorGate{MinScore: new(0.7)}, 0, 0.7)},
}

// measure returns the mean share of attempts that were run, and the share of verdicts that differ from the whole run's.
func (w workload) measure(t testing.TB, runs int) (calls, disagreement float64) {
	random := rand.New(rand.NewPCG(11, 13))
	for range runs {
		trial := w.draw(t, random)
		early := trial.early(random.Uint32())
		calls += float64(early.Total()) / float64(len(trial.results))
		if early.NotRun > 0 && early.Verdict != trial.whole().Run.Verdict {
			disagreement++
		}
	}
	return calls / float64(runs), disagreement / float64(runs)
}

var stoppingRuns = flag.Int("stopping-runs", 1000, "how many runs BenchmarkStoppingEarly draws for each row")

func BenchmarkStoppingEarly(b *testing.B) {
	for _, w := range workloads {
		var calls, disagreement float64 // the draws are seeded, so measuring again would give the same
		b.Run(w.name, func(b *testing.B) {
			if calls == 0 {
				calls, disagreement = w.measure(b, *stoppingRuns)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*calls, "%calls")
			b.ReportMetric(100*disagreement, "%disagree")
			if calls > w.calls || disagreement > verdict.Risk {
				b.Errorf("%.1f%% of the calls, and %.1f%% of the verdicts differ", 100*calls, 100*disagreement)
			}
		})
	}
}

func TestAPlainVerdictTakesFewCalls(t *testing.T) {
	for _, w := range workloads {
		if w.calls < 1 {
			t.Run(w.name, func(t *testing.T) {
				// The slack is for the noise in a mean of so few runs. The benchmark holds it to the limit itself.
				if calls, disagreement := w.measure(t, 10); calls > 1.2*w.calls || disagreement > 0 {
					t.Errorf("%.1f%% of the calls, and %.1f%% of the verdicts differ", 100*calls, 100*disagreement)
				}
			})
		}
	}
}

func TestAtTheThresholdTheRiskIsKept(t *testing.T) {
	for _, passes := range []int{179, 180} {
		w := workload{draw: func(testing.TB, *rand.Rand) trial {
			return newTrial(&eval.Gate{MinPassRate: new(0.9)}, 200, 1, func(scenario, _ int) eval.Attempt { return passing(scenario < passes) })
		}}
		if _, disagreement := w.measure(t, 1000); disagreement > verdict.Risk {
			t.Errorf("with %d passes of 200, %.1f%% of the verdicts differ", passes, 100*disagreement)
		}
	}
}

func TestQuickPassesCannotOutvoteASlowFailure(t *testing.T) {
	run := newTrial(&eval.Gate{MinPassRate: new(0.9)}, 3000, 1, func(scenario, _ int) eval.Attempt { return passing(scenario%5 > 0) })
	stopper := verdict.NewStopper(run.suite, run.run(), run.scenarios, nil, verdict.NewSequence(1, 3000, 1, nil))
	for _, outcome := range []eval.Outcome{eval.Pass, eval.Fail} {
		if stopper.Look(); stopper.Settled() != nil {
			t.Fatalf("the passes alone settled %v", stopper.Settled())
		}
		for _, a := range run.results {
			if a.Outcome == outcome {
				stopper.Add(a)
			}
		}
	}
	if stopper.Look(); stopper.Settled()["min_pass_rate"] != eval.Fail {
		t.Fatalf("settled %v", stopper.Settled())
	}
}

func TestRulesThatOneAttemptCanDecideNeverPassOnASample(t *testing.T) {
	allOf := map[string]eval.EvaluatorGate{"check": {MinPassRate: new(1.0)}}
	for name, gate := range map[string]*eval.Gate{
		"no gate":                  nil,
		"a rate of 1":              {MinPassRate: new(1.0)},
		"an evaluator's rate of 1": {MinPassRate: new(0.5), Evaluators: allOf},
		"only an advisory rule":    {Evaluators: map[string]eval.EvaluatorGate{"tone": {MinScore: new(0.1)}}},
		"a baseline alone":         {Baseline: eval.Approved},
		"a baseline yet to come":   {Baseline: "./baseline.json", MinPassRate: new(0.5)},
	} {
		good := newTrial(gate, 500, 2, func(int, int) eval.Attempt { return withTone(passing(true), 1) })
		if name == "a baseline alone" {
			good = good.against(good)
		}
		if summary := good.early(1); summary.NotRun > 0 {
			t.Errorf("%s: %d attempts were not run", name, summary.NotRun)
		}
	}
}

func TestMaxDropToleratesASmallDropButNotBreaksHiddenByFixes(t *testing.T) {
	gate, steady := &eval.Gate{Baseline: eval.Approved, MaxDrop: new(0.05)}, func(from, to int) func(int, int) eval.Attempt {
		return func(scenario, _ int) eval.Attempt { return passing(scenario >= from && scenario < to) }
	}
	before := newTrial(nil, 1000, 4, steady(0, 800))
	for _, c := range []struct {
		broken, fixed int
		want          eval.Outcome
	}{{20, 0, eval.Pass}, {40, 40, eval.Pass}, {80, 0, eval.Fail}, {150, 150, eval.Fail}} {
		after := newTrial(gate, 1000, 4, steady(c.broken, 800+c.fixed)).against(before)
		whole, early := after.whole().Run, after.early(1)
		if whole.Verdict != c.want || early.Verdict != c.want || whole.Comparison.Tolerated != (c.want == eval.Pass) {
			t.Errorf("%+v: the whole run gives %s %q, and stopping early %s %q", c, whole.Verdict, whole.Reasons, early.Verdict, early.Reasons)
		}
	}
}

// Each case may differ with a chance of 1%, so it is tried in several orders, of which few may.
func TestStoppingEarlyAgreesWithTheWholeRunUnderAnyGate(t *testing.T) {
	testenv.Check(t, 60, func(t *rapid.T) {
		share := rapid.SampledFrom([]float64{0, 0.3, 0.7, 0.9, 1})
		maybe := func(label string) *float64 { return rapid.Ptr(share, true).Draw(t, label) }
		gate := &eval.Gate{MinPassRate: maybe("minimum"), MaxErrorRate: 0.5, Evaluators: map[string]eval.EvaluatorGate{
			"check": {MinPassRate: maybe("check")}, "tone": {MinScore: maybe("tone")},
		}}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		trials, errors := rapid.IntRange(1, 3).Draw(t, "trials"), rapid.SampledFrom([]float64{0, 0.1}).Draw(t, "errors")
		draw := func(gate *eval.Gate, rate float64) trial {
			return newTrial(gate, 120, trials, func(int, int) eval.Attempt {
				if random.Float64() < errors {
					return eval.Attempt{Outcome: eval.Error}
				}
				return withTone(passing(random.Float64() < rate), rate*random.Float64())
			})
		}
		run := draw(gate, share.Draw(t, "rate"))
		if rapid.Bool().Draw(t, "compared") {
			run = run.against(draw(nil, share.Draw(t, "rate before")))
			gate.Baseline, gate.MaxDrop = eval.Approved, rapid.Ptr(rapid.Just(0.3), true).Draw(t, "max_drop")
			gate.Evaluators[rapid.SampledFrom([]string{"check", "tone"}).Draw(t, "tested")] = eval.EvaluatorGate{Baseline: rapid.Bool().Draw(t, "is")}
		}
		want, differ := run.whole().Run.Verdict, 0
		for range 6 {
			early := run.early(random.Uint32())
			if early.Total()+early.NotRun != len(run.results) || early.Unfinished > 0 {
				t.Fatalf("%+v and %d not run, of %d", early.Tally, early.NotRun, len(run.results))
			}
			if early.Verdict != want {
				differ++
			}
		}
		if differ > 2 {
			t.Fatalf("%d of 6 verdicts are not %s", differ, want)
		}
	})
}
