package verdict

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

// These keep a summary small enough for one record, however large its run.
const (
	maxListed       = 20
	maxSlices       = 100
	maxValuesPerKey = 30 // a key with more is an identifier, and not a category
)

// Tally sums up a run's attempts as they stream past, in any order.
type Tally struct {
	suite     eval.Suite
	scenarios []eval.ScenarioResult
	added     []bool
	// reached marks the scenarios that got as far as scoring, which shows which evaluators apply to them.
	reached    []bool
	latencies  []int64
	evaluators map[string]*evaluatorTally
	spend      eval.Spend
	restarts   int
}

type evaluatorTally struct {
	// byScenario's counts are at most eval.MaxTrials.
	byScenario []struct{ passed, failed, scored uint8 }
	mean       float64
	valued     int
}

// NewTally starts counting a run of the scenarios, as Describe gave them and in the run's order.
func NewTally(suite eval.Suite, scenarios []eval.ScenarioResult) *Tally {
	suite.Trials = max(suite.Trials, 1)
	t := &Tally{
		suite: suite, scenarios: slices.Clone(scenarios),
		added: make([]bool, len(scenarios)*suite.Trials), reached: make([]bool, len(scenarios)), evaluators: map[string]*evaluatorTally{},
	}
	for i := range t.scenarios {
		t.scenarios[i].Tally = eval.Tally{Errors: suite.Trials} // until their results arrive
	}
	return t
}

// Add counts an attempt. One that is already counted, or is not of this run, is ignored.
func (t *Tally) Add(a eval.Attempt) {
	if a.Number < 0 || a.Number >= len(t.added) || t.added[a.Number] {
		return
	}
	t.added[a.Number] = true
	index := a.Number / t.suite.Trials
	t.scenarios[index].Errors--
	t.scenarios[index].Add(a.Outcome)
	t.reached[index] = t.reached[index] || len(a.Scores) > 0 || a.Reason == noEvaluator
	t.spend, t.restarts = t.spend.Plus(a.Spend), t.restarts+a.Restarts
	if a.Outcome != eval.Error || a.LatencyMS > 0 {
		t.latencies = append(t.latencies, a.LatencyMS)
	}
	for _, score := range a.Scores {
		t.addScore(index, score)
	}
}

func (t *Tally) addScore(scenario int, score eval.Score) {
	e := t.evaluators[score.Evaluator]
	if e == nil {
		e = &evaluatorTally{byScenario: make([]struct{ passed, failed, scored uint8 }, len(t.scenarios))}
		t.evaluators[score.Evaluator] = e
	}
	counts := &e.byScenario[scenario]
	counts.scored++
	switch score.Outcome {
	case eval.Pass:
		counts.passed++
	case eval.Fail:
		counts.failed++
	default:
		return
	}
	if v := score.Value; v != nil && !math.IsNaN(*v) && !math.IsInf(*v, 0) {
		e.valued++
		e.mean += *v/float64(e.valued) - e.mean/float64(e.valued)
	}
}

// Finish returns the run's summary, and its scenarios with their counts. An attempt that was never added is an error.
// baseline is nil if the gate has none, or if none is approved yet.
func (t *Tally) Finish(run eval.Run, baseline *Side) (eval.Summary, []eval.ScenarioResult) {
	summary := eval.Summary{Spend: t.spend, Restarts: t.restarts, Latency: t.latency(), Evaluators: t.byEvaluator(), Slices: t.byMetadata()}
	var all group
	byPasses := make([]int, t.suite.Trials+1)
	for _, s := range t.scenarios {
		all.add(s.Tally)
		byPasses[s.Passed]++
		if s.Flaky() {
			list(&summary.Flaky, s.ID)
		} else if s.Failed > 0 {
			list(&summary.Failing, s.ID)
		}
	}
	summary.Tally, summary.PassRate, summary.Interval = all.tally, all.rate.Mean(), all.rate.Interval()
	summary.StandardError, summary.PassHatK = all.rate.StandardError(), PassHatK(byPasses)
	shorten(&summary.Flaky, &summary.Failing)

	if baseline != nil {
		var alpha float64
		if t.suite.Gate != nil {
			alpha = t.suite.Gate.Alpha
		}
		c := Compare(*baseline, Side{run, t.scenarios}, alpha)
		shorten(&c.NewlyFailing, &c.Fixed, &c.Flaky, &c.Unpaired)
		summary.Comparison = &c
	}
	applyGate(&summary, t.suite.Gate, Side{run, t.scenarios})
	return summary, t.scenarios
}

func list(l *eval.ScenarioList, id string) { l.Count, l.IDs = l.Count+1, append(l.IDs, id) }

func shorten(lists ...*eval.ScenarioList) {
	for _, l := range lists {
		l.IDs = slices.Clone(l.IDs[:min(len(l.IDs), maxListed)])
	}
}

func (t *Tally) latency() eval.Latency {
	if len(t.latencies) == 0 {
		return eval.Latency{}
	}
	slices.Sort(t.latencies)
	percentile := func(p int) int64 { return t.latencies[(len(t.latencies)*p+99)/100-1] }
	return eval.Latency{P50: percentile(50), P95: percentile(95), Max: percentile(100)}
}

// group accumulates some scenarios' results.
type group struct {
	tally eval.Tally
	rate  Rate
}

func (g *group) add(t eval.Tally) {
	g.tally = g.tally.Plus(t)
	g.rate.Add(Count{Passes: t.Passed, Trials: t.Total()})
}

func (g group) slice(name string) eval.Slice {
	return eval.Slice{Name: name, Tally: g.tally, PassRate: g.rate.Mean(), Interval: g.rate.Interval()}
}

// byEvaluator lists the suite's evaluators, even those that scored nothing, and then any defaults.
func (t *Tally) byEvaluator() []eval.Slice {
	var names []string
	when := map[string]eval.Match{}
	for _, e := range t.suite.Evaluators {
		names, when[e.Name] = append(names, e.Name), e.When
	}
	for _, name := range slices.Sorted(maps.Keys(t.evaluators)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var unreached []json.RawMessage
	for i, s := range t.scenarios {
		if !t.reached[i] {
			unreached = append(unreached, metadataOf(s.Slices))
		}
	}
	var result []eval.Slice
	for _, name := range names {
		var g group
		for _, metadata := range unreached {
			if when[name].Matches(metadata) { // it may apply, and leaving these out would flatter its rate
				g.add(eval.Tally{Errors: t.suite.Trials})
			}
		}
		e := cmp.Or(t.evaluators[name], &evaluatorTally{})
		for _, counts := range e.byScenario {
			if passed, failed := int(counts.passed), int(counts.failed); counts.scored > 0 {
				// It applies to this scenario, so the trials that it never saw are errors.
				g.add(eval.Tally{Passed: passed, Failed: failed, Errors: max(0, t.suite.Trials-passed-failed)})
			}
		}
		slice := g.slice(name)
		if e.valued > 0 {
			slice.Mean, slice.Valued = new(e.mean), e.valued
		}
		result = append(result, slice)
	}
	return result
}

// byMetadata groups scenarios by each metadata value. If there are too many groups, it keeps the largest.
func (t *Tally) byMetadata() []eval.Slice {
	keys := map[string]map[string]*group{}
	for _, s := range t.scenarios {
		for _, name := range s.Slices {
			key, _, _ := strings.Cut(name, "=")
			if keys[key] == nil {
				keys[key] = map[string]*group{}
			}
			if values := keys[key]; len(values) <= maxValuesPerKey {
				values[name] = cmp.Or(values[name], &group{})
				values[name].add(s.Tally)
			}
		}
	}
	var result []eval.Slice
	for _, values := range keys {
		if len(values) > maxValuesPerKey {
			continue
		}
		for name, g := range values {
			result = append(result, g.slice(name))
		}
	}
	byName := func(a, b eval.Slice) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(result, func(a, b eval.Slice) int { return cmp.Or(b.Total()-a.Total(), byName(a, b)) })
	result = result[:min(len(result), maxSlices)]
	slices.SortFunc(result, byName)
	return result
}
