package verdict

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"evalgate/pkg/eval"
)

// baselineResults returns the baseline's results in the order of this run's scenarios, with zero for one that is unpaired.
// It returns nil if the runs cannot be compared.
func (s *Stopper) baselineResults() []eval.ScenarioResult {
	if s.baseline == nil {
		return nil
	}
	baseline, candidate := s.baseline.remaining(), Side{s.run, s.tally.scenarios}.remaining()
	pairs, _ := pairUp(baseline.Scenarios, candidate.Scenarios)
	if tooFewPairs(len(pairs), expectedPairs(baseline, candidate)) {
		return nil
	}
	paired := map[string]eval.ScenarioResult{}
	for _, p := range pairs {
		paired[p.after.ID] = *p.before
	}
	before := make([]eval.ScenarioResult, len(s.tally.scenarios))
	for i, scenario := range s.tally.scenarios {
		before[i] = paired[scenario.ID]
	}
	return before
}

// forecastComparison returns the forecasts of the rules that compare with the baseline.
//
// Only max_drop lets them hold. Without it, two scenarios of a thousand can fail the gate, which no sample rules out.
func (s *Stopper) forecastComparison(gate eval.Gate, before []eval.ScenarioResult) []forecast {
	if before == nil {
		return []forecast{{name: "baseline"}} // it will be an error, and only another rule can fail the run
	}
	var tested []eval.Slice
	for _, name := range slices.Sorted(maps.Keys(gate.Evaluators)) {
		if gate.Evaluators[name].Baseline {
			tested = append(tested, eval.Slice{Name: name, Tested: true})
		}
	}
	counts := make([]Count, len(before))
	for i := range before {
		counts[i] = measured(before[i].Tally)
	}
	alpha := cmp.Or(gate.Alpha, eval.DefaultAlpha)
	level, evaluatorLevel := levels(alpha, tested)
	all := []forecast{s.forecastBaseline(counts, level)}
	if gate.MaxDrop != nil {
		all = s.newTolerance(counts, *gate.MaxDrop, alpha).forecasts(all[0], level)
	}
	for _, e := range tested {
		all = append(all, s.forecastEvaluatorBaseline(e.Name, before, evaluatorLevel))
	}
	return all
}

func measured(t eval.Tally) Count { return Count{Passes: t.Passed, Trials: t.Passed + t.Failed} }

func (s *Stopper) forecastBaseline(before []Count, level float64) forecast {
	regressed := s.regressionClaim(s.attemptReading(), before, level)
	return forecast{name: "baseline", broken: func(risk float64) bool {
		return regressed.shown(risk) || s.regressedAtBest(before, level)
	}}
}

// atBest returns the pairs as they would be if every attempt that has not failed passed.
func (s *Stopper) atBest(before []Count) []Pair {
	var pairs []Pair
	for i, count := range before {
		if count.Trials > 0 {
			pairs = append(pairs, Pair{count, Count{Passes: errorsPass(s.tally.scenarios[i].Tally), Trials: s.trials}})
		}
	}
	return pairs
}

// regressedAtBest reports that one of the baseline rule's tests would reject even so.
func (s *Stopper) regressedAtBest(before []Count, level float64) bool {
	pairs := s.atBest(before)
	if f := flipsOf(pairs); f.broken <= f.fixed/2 { // spares the exact tests where they have next to no chance
		return false
	}
	p, _ := Regression(pairs)
	drops, _ := Drops(pairs)
	return p < level || drops < level*dropsShare
}

// baselineShares gives a comparison's sums their forms. An attempt is set against the baseline's rate in its scenario,
// which varies least for a steady agent, or against half of that, which does for a flaky one or a large drop.
var baselineShares = []float64{1, 0.5}

// regressionClaim is true only if Regression, on the whole run, is below level.
//
// That test rejects once the passes fall short of their expectation by z standard deviations, plus a little for skew and
// for whole numbers. The shortfall is a sum over attempts. The deviation is not, but it is concave in each scenario's
// passes, so a tangent bounds it from above, and a tangent is one.
func (s *Stopper) regressionClaim(m reading, before []Count, level float64) *claim {
	trials := float64(s.trials)
	weights, slopes := make([]float64, len(before)), make([]float64, len(before))
	var unchanged, largest float64 // the variance if nothing changed, and the most that it can be
	for i, count := range before {
		if count.Trials == 0 {
			continue
		}
		all, rate := float64(count.Trials)+trials, count.rate()
		scale := float64(count.Trials) * trials / (all - 1)
		unchanged += scale * rate * (1 - rate)
		largest += scale / 4
		weights[i], slopes[i] = float64(count.Trials)/all, scale*(1-2*rate)/all
	}
	z, deviation := max(-mathext.NormalQuantile(level), 0), math.Sqrt(max(unchanged, largest/4))
	limit := z*(unchanged+deviation*deviation)/(2*deviation) + z*z/6 + 0.5
	for i := range weights {
		weights[i] += z * slopes[i] / (2 * deviation)
	}
	var forms []sum
	for _, share := range baselineShares {
		rest := 0.0
		for i, count := range before {
			rest += weights[i] * (1 - share) * count.rate() * trials
		}
		loss := func(scenario int, value float64) float64 {
			return weights[scenario] * (share*before[scenario].rate() - value)
		}
		term := func(number int) float64 {
			if value, ok := m.valueOr(1, number); ok {
				return loss(number/s.trials, value)
			}
			return loss(number/s.trials, 1)
		}
		forms = append(forms, s.newSum(limit-rest, term, func(i int) float64 { return min(loss(i, 0), loss(i, 1)) }))
	}
	return s.newClaim(forms...)
}

func (s *Stopper) forecastEvaluatorBaseline(name string, before []eval.ScenarioResult, level float64) forecast {
	f, outcomes := forecast{name: name + ".baseline"}, s.outcomeReading(name)
	counts, values := make([]Count, len(before)), make([][]float64, len(before))
	scenarios, paired, graded := 0, 0, true
	for i := range before {
		if !outcomes.applies(i) {
			continue
		}
		scenarios++
		result := resultOf(&before[i], name)
		if counts[i], values[i] = measured(result.Tally), result.Values; counts[i].Trials > 0 {
			paired++
			graded = graded && result.Values != nil
		}
	}
	m, known := s.valueReading(name)
	switch sheet := s.tally.sheet(name); {
	case paired == 0 || 2*paired < scenarios: // the rule may end as an error, for want of pairs
	case !graded:
		f.broken = s.regressionClaim(outcomes, counts, level).shown
	case known:
		regressed := s.permutationClaim(m, sheet.spec.Not, values, level)
		f.broken = func(risk float64) bool { return sheet.values != nil && !s.offScale[name] && regressed.shown(risk) }
	}
	return f
}

// permutationClaim is true only if Permutation, on the whole run, is below level.
//
// By Hoeffding's inequality it is once the losses add up to h times the root of their squares. As in regressionClaim,
// a tangent bounds the root.
func (s *Stopper) permutationClaim(m reading, lowerIsBetter bool, before [][]float64, level float64) *claim {
	worst, best := ends(m.scale, lowerIsBetter)
	means, paired := make([]float64, len(before)), 0.0
	for i, values := range before {
		if values != nil {
			means[i] = mean(values[:min(len(values), s.trials)])
			paired++
		}
	}
	const usualLoss = 1.0 / 3 // of the scale; it only chooses where the tangent touches
	h, root := math.Sqrt(-2*math.Log(level)), usualLoss*math.Sqrt(paired)
	at := func(scenario int, value float64) float64 {
		if before[scenario] == nil {
			return 0
		}
		loss := (means[scenario] - value) / (best - worst)
		return loss - h*loss*loss/(2*root)
	}
	lowest := func(scenario int) float64 { return min(at(scenario, worst), at(scenario, best)) }
	term := func(number int) float64 {
		value, ok := m.valueOr(best, number)
		// Where the baseline has fewer trials, the test uses only some of this run's.
		if scenario := number / s.trials; !ok || len(before[scenario]) < s.trials {
			return lowest(scenario)
		}
		return at(number/s.trials, value)
	}
	return s.newClaim(s.newSum(float64(s.trials)*h*root/2, term, lowest))
}
