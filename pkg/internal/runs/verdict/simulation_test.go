package verdict_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

// airlinePassRates returns how often gpt-4o passed each of tau-bench's airline tasks.
func airlinePassRates(t testing.TB) []float64 {
	const tasks, trials = 50, 4
	content, err := os.ReadFile(testenv.PublicData(t, "runs/tau_airline_gpt4o_runs.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	rates := make([]float64, tasks)
	for line := range bytes.Lines(content) {
		var run struct {
			Task   int `json:"task_id"`
			Reward float64
		}
		if err := json.Unmarshal(line, &run); err != nil {
			t.Fatal(err)
		}
		rates[run.Task] += run.Reward / trials
	}
	return rates
}

// world is a pair of simulated runs: how many trials each has, and each scenario's pass rate in them.
type world struct {
	baselineTrials, trials int
	before, after          []float64
}

// losing returns the world in which the candidate keeps a share of the baseline's passes.
func losing(rates []float64, trials int, keeps float64) world {
	after := slices.Clone(rates)
	floats.Scale(keeps, after)
	return world{trials, trials, rates, after}
}

// swapping returns the world in which so many scenarios that always passed always fail, and as many do the reverse.
func swapping(rates []float64, trials, swaps int) world {
	after, left := slices.Clone(rates), map[float64]int{0: swaps, 1: swaps}
	for i, rate := range rates {
		if left[rate] > 0 {
			left[rate]--
			after[i] = 1 - rate
		}
	}
	return world{trials, trials, rates, after}
}

// mean returns the mean of a figure over 1,000 comparisons. Each run has so many advisory evaluators that the gate tests,
// independent of each other. Every second one grades from 0 to 4.
func (w world) mean(evaluators int, figure func(eval.Comparison) float64) float64 {
	const pairs = 1000
	random := rand.New(rand.NewPCG(7, uint64(w.trials)))
	var run eval.Run
	for i := range evaluators {
		run.Evaluators = append(run.Evaluators, eval.Slice{Name: fmt.Sprint(i), Tally: eval.Tally{Passed: 1}, Scale: [2]float64{0, 4}, Tested: true})
	}
	draw := func(trials int, rate float64) (t eval.Tally) {
		for range trials {
			if random.Float64() < rate {
				t.Passed++
			}
		}
		return eval.Tally{Passed: t.Passed, Failed: trials - t.Passed}
	}
	simulate := func(trials int, rates []float64) verdict.Side {
		scenarios := make([]eval.ScenarioResult, len(rates))
		for i, rate := range rates {
			scenarios[i] = eval.ScenarioResult{ID: fmt.Sprint(i), Tally: draw(trials, rate)}
			for e := range evaluators {
				result := eval.EvaluatorResult{Name: run.Evaluators[e].Name, Tally: draw(trials, rate)}
				for e%2 == 0 && len(result.Values) < trials {
					result.Values = append(result.Values, float64(draw(4, 0.02+0.96*rate).Passed))
				}
				scenarios[i].Evaluators = append(scenarios[i].Evaluators, result)
			}
		}
		return verdict.Side{Run: run, Scenarios: scenarios}
	}
	sum := 0.0
	for range pairs {
		sum += figure(verdict.Compare(simulate(w.baselineTrials, w.before), simulate(w.trials, w.after), eval.DefaultAlpha))
	}
	return sum / pairs
}

func (w world) share(evaluators int, holds func(eval.Comparison) bool) float64 {
	return w.mean(evaluators, func(c eval.Comparison) float64 {
		if holds(c) {
			return 1
		}
		return 0
	})
}

// trips returns the share of comparisons in which some rule does not pass.
func (w world) trips(evaluators int) float64 {
	return w.share(evaluators, func(c eval.Comparison) bool {
		return c.Outcome != eval.Pass || slices.ContainsFunc(c.Evaluators, func(e eval.EvaluatorChange) bool { return e.Outcome != eval.Pass })
	})
}

func tripRate(rates []float64, trials int, keeps float64) float64 {
	return losing(rates, trials, keeps).trips(0)
}

// detection returns the drop that comparisons of an unchanged agent say they could detect, and how often they find it.
func detection(rates []float64, trials int) (drop, found float64) {
	drop = losing(rates, trials, 1).mean(0, func(c eval.Comparison) float64 { return *c.DetectableDrop })
	return drop, tripRate(rates, trials, 1-drop*float64(len(rates))/floats.Sum(rates))
}

// wronglyRuledOut returns how often a comparison rules out the true drop.
func (w world) wronglyRuledOut() float64 {
	drop := (floats.Sum(w.before) - floats.Sum(w.after)) / float64(len(w.before))
	return w.share(0, func(c eval.Comparison) bool { return *c.DropBound < drop })
}

func TestTheBoundsOnADropHold(t *testing.T) {
	steady := slices.Repeat([]float64{1}, 30)
	mixed := slices.Repeat([]float64{1, 0.9, 0.5}, 10)
	for _, w := range []world{losing(steady, 1, 0.9), losing(steady, 3, 0.95), losing(mixed, 2, 0.8)} {
		if wrong := w.wronglyRuledOut(); wrong > eval.DefaultAlpha {
			t.Errorf("%d trials: the true drop is ruled out in %.1f%%", w.trials, 100*wrong)
		}
	}
	if drop, found := detection(mixed, 4); found < 0.7 || found > 0.9 {
		t.Errorf("the detectable drop of %.3f is found in %.1f%%", drop, 100*found)
	}
}

// One trial usually beats the mean of ten, so a test that set them against each other would trip far too often.
func TestUnequalTrialsRaiseNoFalseAlarmsOnScores(t *testing.T) {
	rates := slices.Repeat([]float64{1}, 12)
	if alarms := (world{1, 10, rates, rates}).trips(1); alarms > eval.DefaultAlpha {
		t.Errorf("%.1f%% false alarms", 100*alarms)
	}
}

func TestAnUnchangedAgentSeldomTripsTheGateAndAWorseOneDoes(t *testing.T) {
	rates := airlinePassRates(t)
	for _, trials := range []int{1, 2, 4} {
		if alarms := tripRate(rates, trials, 1); alarms > eval.DefaultAlpha {
			t.Errorf("%d trials: %.1f%% false alarms", trials, 100*alarms)
		}
	}
	if power := tripRate(rates, 4, 0.75); power < 0.8 {
		t.Errorf("four trials catch only %.1f%% of the runs that lose a quarter of their passes", 100*power)
	}
}

func BenchmarkGatePower(b *testing.B) {
	rates := airlinePassRates(b)
	for _, trials := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprintf("trials=%d", trials), func(b *testing.B) {
			for b.Loop() {
				for unit, keeps := range map[string]float64{"%unchanged": 1, "%loses-tenth": 0.9, "%loses-quarter": 0.75, "%loses-half": 0.5} {
					b.ReportMetric(100*tripRate(rates, trials, keeps), unit)
				}
				b.ReportMetric(100*swapping(slices.Repeat(rates, 2), trials, 15).trips(0), "%swaps-15-of-100")
			}
		})
	}
}

func BenchmarkGateWithEvaluators(b *testing.B) {
	rates := airlinePassRates(b)
	for _, trials := range []int{1, 4} {
		for _, evaluators := range []int{1, 4, 16} {
			b.Run(fmt.Sprintf("trials=%d/evaluators=%d", trials, evaluators), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(100*losing(rates, trials, 1).trips(evaluators), "%unchanged")
					b.ReportMetric(100*losing(rates, trials, 0.75).trips(evaluators), "%loses-quarter")
				}
			})
		}
	}
}

func BenchmarkGateBounds(b *testing.B) {
	rates := airlinePassRates(b)
	for _, trials := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprintf("trials=%d", trials), func(b *testing.B) {
			for b.Loop() {
				drop, found := detection(rates, trials)
				b.ReportMetric(100*drop, "detectable-points")
				b.ReportMetric(100*found, "%detected")
				b.ReportMetric(100*losing(rates, trials, 0.9).wronglyRuledOut(), "%wrongly-ruled-out")
				b.ReportMetric(100*losing(rates, trials, 1).mean(0, func(c eval.Comparison) float64 { return *c.DropBound }), "bound-points")
			}
		})
	}
}
