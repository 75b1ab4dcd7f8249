package verdict

import (
	"cmp"
	"maps"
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
	// reached marks the scenarios of which a whole conversation was scored, which shows which evaluators apply to them.
	reached   []bool
	latencies []int64
	sheets    map[string]*scoreSheet
	// summary has the figures that only need adding up.
	summary eval.Summary
	// stoppedEarly means that an attempt which was not added is left out, and is not an error.
	stoppedEarly bool
}

// NewTally starts counting a run of the scenarios, as Describe gave them and in the run's order.
func NewTally(suite eval.Suite, scenarios []eval.ScenarioResult) *Tally {
	suite.Trials = max(suite.Trials, 1)
	t := &Tally{
		suite: suite, scenarios: slices.Clone(scenarios), sheets: map[string]*scoreSheet{},
		added: make([]bool, len(scenarios)*suite.Trials), reached: make([]bool, len(scenarios)),
	}
	for i := range t.scenarios {
		t.scenarios[i].Tally = eval.Tally{Errors: suite.Trials} // until their results arrive
	}
	t.summary.Unfinished = len(t.added)
	for _, e := range suite.Evaluators {
		t.sheets[e.Name] = &scoreSheet{spec: e}
	}
	for name := range t.gate().Evaluators {
		t.sheet(name)
	}
	return t
}

func (t *Tally) gate() eval.Gate { return *cmp.Or(t.suite.Gate, &eval.Gate{}) }

func (t *Tally) sheet(name string) *scoreSheet {
	if t.sheets[name] == nil {
		t.sheets[name] = &scoreSheet{spec: eval.Evaluator{Name: name}}
	}
	return t.sheets[name]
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
	if scoredWhole(a) {
		t.reached[index] = true
	}
	for _, score := range a.Scores {
		t.sheet(score.Evaluator).add(a.Number, len(t.added), score)
	}
	if a.Outcome != eval.Error || a.LatencyMS > 0 {
		t.latencies = append(t.latencies, a.LatencyMS)
	}
	t.latencies = append(t.latencies, a.EarlierTimeoutsMS...)
	t.addHistory(a)
}

func scoredWhole(a eval.Attempt) bool {
	return a.BrokeOff == "" && (len(a.Scores) > 0 || a.Reason == noEvaluator)
}

// addHistory counts what it took to get the attempt's result.
func (t *Tally) addHistory(a eval.Attempt) {
	s := &t.summary
	s.Unfinished--
	s.Spend = s.Spend.Plus(a.Spend)
	s.Restarts += a.Restarts
	if heldUp(a) {
		s.HeldUp++
	}
	s.Timeouts += len(a.EarlierTimeoutsMS)
	if a.TimedOut {
		s.Timeouts++
	}
	for len(s.Tries) <= a.Retries {
		s.Tries = append(s.Tries, 0)
	}
	s.Tries[a.Retries]++
	decisive := false
	for _, score := range a.Scores {
		if score.Cached {
			s.CacheHits++
		}
		if unasked(score) {
			s.SkippedScores++
		}
		if score.Overruled != nil && score.Overruled.Original != score.Outcome {
			s.Overruled.Scores++
			decisive = decisive || !score.Advisory
		}
	}
	if decisive && a.Outcome == eval.Pass {
		s.Overruled.Attempts++
	}
}

// Unfinished returns how many attempts have not been added.
func (t *Tally) Unfinished() int { return t.summary.Unfinished }

// Scenarios returns the scenarios with their counts and their evaluators' results.
func (t *Tally) Scenarios() []eval.ScenarioResult {
	t.byEvaluator()
	return t.scenarios
}

// Finish returns the run's summary, and its scenarios as Scenarios does. An attempt that was never added is an error.
// baseline is nil if the gate has none, or if none is approved yet. A cancelled or stopped run passes no rule.
func (t *Tally) Finish(run eval.Run, baseline *Side) (eval.Summary, []eval.ScenarioResult) {
	summary := t.summary
	summary.Latency, summary.Evaluators, summary.Slices = t.latency(), t.withMeasures(t.byEvaluator()), t.byMetadata()
	if len(summary.Tries) < 2 {
		summary.Tries = nil
	}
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

	run.Summary, run.Trials = summary, t.suite.Trials
	var c *comparison
	if baseline != nil {
		c = compare(*baseline, Side{run, t.scenarios}, t.gate().Alpha)
		if most := t.gate().MaxDrop; most != nil {
			c.tolerate(*most, run)
		}
		shorten(&c.NewlyFailing, &c.Fixed, &c.Flaky, &c.Unpaired)
		run.Comparison = new(c.Comparison)
	}
	return applyGate(Side{run, t.scenarios}, t.suite.Gate, c), t.scenarios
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
	if t.Total() == 0 { // it was not run, or not judged
		return
	}
	g.tally = g.tally.Plus(t)
	g.rate.Add(Count{Passes: t.Passed, Trials: t.Total()})
}

func (g group) into(s eval.Slice) eval.Slice {
	s.Tally, s.PassRate, s.Interval = g.tally, g.rate.Mean(), g.rate.Interval()
	return s
}

// byEvaluator lists the suite's evaluators, even those that scored nothing, and then any defaults.
// It also gives each scenario its evaluators' results.
func (t *Tally) byEvaluator() []eval.Slice {
	var names []string
	for _, e := range t.suite.Evaluators {
		names = append(names, e.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(t.sheets)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for i := range t.scenarios {
		t.scenarios[i].Evaluators = nil
	}
	var all []eval.Slice
	for _, name := range names {
		var g group
		sheet := t.sheets[name]
		slice, when := sheet.describe(), whenKey(sheet.spec.When)
		slice.Tested = t.gate().Evaluators[name].Baseline
		for i := range t.scenarios {
			s := &t.scenarios[i]
			// Where nothing was scored the evaluator may apply, and leaving that out would flatter its rate.
			mayApply := !t.reached[i] && s.Reads[when] != unmet
			if result, scored := sheet.result(slice, i*t.suite.Trials, t.suite.Trials, t.notRun); (scored || mayApply) && result.Total() > 0 {
				g.add(result.Tally)
				s.Evaluators = append(s.Evaluators, result)
			}
		}
		all = append(all, g.into(slice))
	}
	return all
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
			result = append(result, g.into(eval.Slice{Name: name}))
		}
	}
	byName := func(a, b eval.Slice) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(result, func(a, b eval.Slice) int { return cmp.Or(b.Total()-a.Total(), byName(a, b)) })
	result = result[:min(len(result), maxSlices)]
	slices.SortFunc(result, byName)
	return result
}
