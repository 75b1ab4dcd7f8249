package verdict

import (
	"maps"
	"slices"

	"evalgate/pkg/eval"
)

// forecastGate returns a forecast for each rule that the gate will apply, but for max_error_rate, which is judged on what ran.
func (s *Stopper) forecastGate(gate *eval.Gate) []forecast {
	if gate == nil {
		return []forecast{{name: "every_attempt", brokenBy: failed}}
	}
	var all []forecast
	if gate.MustPass != nil {
		all = append(all, s.forecastMustPass())
	}
	before := s.baselineResults()
	if gate.MinPassRate != nil {
		all = append(all, s.forecastMinimum("min_pass_rate", s.attemptReading(), *gate.MinPassRate))
	} else {
		all = append(all, s.forecastUnweighed(*gate, before))
	}
	for _, name := range slices.Sorted(maps.Keys(gate.Evaluators)) {
		own := gate.Evaluators[name]
		if own.MinPassRate != nil {
			all = append(all, s.forecastMinimum(name+".min_pass_rate", s.outcomeReading(name), *own.MinPassRate))
		}
		if own.MinScore != nil {
			all = append(all, s.forecastMinScore(name, *own.MinScore))
		}
	}
	if gate.Baseline != "" {
		all = append(all, s.forecastComparison(*gate, before)...)
	}
	return all
}

func failed(a eval.Attempt) bool { return a.Outcome == eval.Fail }

// notScored is the letter of an attempt that an evaluator does not apply to.
const notScored = 0

// reading is what a rule reads from each attempt: its outcome, or one evaluator's outcome or value.
type reading struct {
	// read returns an outcome's first letter or notScored, and the value of a pass or a failure.
	read  func(number int) (outcome byte, value float64)
	scale [2]float64
	// applies is false for a scenario that is known to have no such reading.
	applies func(scenario int) bool
	// failedIn reports a failure, and is nil for a reading of values.
	failedIn func(eval.Attempt) bool
}

// valueOr returns an attempt's value, with unmeasured in place of an error. ok is false if it has none to count.
func (m reading) valueOr(unmeasured float64, number int) (value float64, ok bool) {
	outcome, value := m.read(number)
	if outcome == eval.Error[0] {
		value = unmeasured
	}
	return value, outcome != notScored
}

func passAsOne(outcome byte) float64 {
	if outcome == eval.Pass[0] {
		return 1
	}
	return 0
}

func (s *Stopper) attemptReading() reading {
	return reading{
		read:  func(number int) (byte, float64) { return s.outcomes[number], passAsOne(s.outcomes[number]) },
		scale: [2]float64{0, 1}, applies: func(int) bool { return true }, failedIn: failed,
	}
}

// outcomeReading reads a missing score as an error wherever the run's summary may come to count it as one.
func (s *Stopper) outcomeReading(name string) reading {
	sheet := s.tally.sheet(name)
	when := whenKey(sheet.spec.When)
	applies := make([]bool, len(s.tally.scenarios))
	for i, scenario := range s.tally.scenarios {
		applies[i] = scenario.Reads[when] != unmet
	}
	// These find nothing to score in some conversations, which is an error if another trial of the scenario has a score.
	mayPassOver := s.trials > 1 && (sheet.spec.Level != "" || sheet.spec.Type == "agentcore")
	read := func(number int) (byte, float64) {
		switch {
		case sheet.outcomes != nil && sheet.outcomes[number] != 0:
			return sheet.outcomes[number], passAsOne(sheet.outcomes[number])
		case !applies[number/s.trials] || s.whole[number] && !mayPassOver:
			return notScored, 0
		}
		return eval.Error[0], 0
	}
	failedIn := func(a eval.Attempt) bool {
		return slices.ContainsFunc(a.Scores, func(score eval.Score) bool { return score.Evaluator == name && score.Outcome == eval.Fail })
	}
	return reading{read: read, scale: [2]float64{0, 1}, applies: func(i int) bool { return applies[i] }, failedIn: failedIn}
}

// valueReading returns false for an evaluator whose range is not known, since one more score could then outweigh all others.
func (s *Stopper) valueReading(name string) (reading, bool) {
	sheet, m := s.tally.sheet(name), s.outcomeReading(name)
	scale, known := sheet.spec.Range()
	worst, best := ends(scale, sheet.spec.Not)
	read := func(number int) (byte, float64) {
		outcome, passed := m.read(number)
		if value, ok := sheet.value(number); ok {
			return outcome, value
		}
		return outcome, worst + passed*(best-worst)
	}
	return reading{read: read, scale: scale, applies: m.applies}, known
}

// forecastMinimum is for a rule that the mean of a reading be at least so much. Errors count against either outcome.
func (s *Stopper) forecastMinimum(name string, m reading, least float64) forecast {
	// beyond sums how far the attempts are above the minimum, or with a direction of -1 below it.
	beyond := func(direction, unmeasured, limit float64) *claim {
		term := func(number int) float64 {
			if value, ok := m.valueOr(unmeasured, number); ok {
				return direction * (value - least)
			}
			return 0
		}
		lowest := func(scenario int) float64 {
			if m.applies(scenario) {
				return min(0, direction*(unmeasured-least))
			}
			return 0
		}
		return s.newClaim(s.newSum(limit, term, lowest))
	}
	surplus := beyond(1, m.scale[0], -roundoff)
	if least == 1 && m.failedIn != nil {
		return forecast{name: name, brokenBy: m.failedIn, holds: surplus.certain}
	}
	shortfall := beyond(-1, m.scale[1], roundoff)
	return forecast{
		name:   name,
		holds:  func() bool { return surplus.shown(s.passRisk()) },
		broken: shortfall.shown,
	}
}

func (s *Stopper) forecastMinScore(name string, least float64) forecast {
	m, known := s.valueReading(name)
	if !known {
		return forecast{name: name + ".min_score"}
	}
	f := s.forecastMinimum(name+".min_score", m, least)
	return forecast{
		name:   f.name,
		holds:  func() bool { return !s.offScale[name] && f.holds() },
		broken: func(risk float64) bool { return !s.offScale[name] && f.broken(risk) },
	}
}

func (s *Stopper) forecastMustPass() forecast {
	mustPass := RunFirst(s.tally.scenarios)
	incomplete := func(i int) bool { return s.tally.scenarios[i].Passed < s.trials }
	return forecast{
		name:     "must_pass",
		holds:    func() bool { return mustPass != nil && !slices.ContainsFunc(mustPass, incomplete) },
		brokenBy: func(a eval.Attempt) bool { return failed(a) && s.tally.scenarios[a.Number/s.trials].MustPass },
	}
}

// forecastUnweighed is for a gate without min_pass_rate, where one failure that no rule weighs turns a pass into an error.
// It holds only if there can be no such failure among the attempts that have not run.
func (s *Stopper) forecastUnweighed(gate eval.Gate, before []eval.ScenarioResult) forecast {
	evaluators := s.tally.suite.Evaluators
	if len(evaluators) == 0 {
		evaluators = eval.DefaultEvaluators()
	}
	lacksRule := func(e eval.Evaluator) bool {
		own := gate.Evaluators[e.Name]
		return !e.Advisory && own.MinPassRate == nil && own.MinScore == nil
	}
	// last is the last place in the sequence at which there could be one.
	last := -1
	if slices.ContainsFunc(evaluators, lacksRule) {
		for number := range s.outcomes {
			i := number / s.trials
			if paired := before != nil && measured(before[i].Tally).Trials > 0; !paired && !s.tally.scenarios[i].MustPass {
				last = max(last, s.sequence.Place(number))
			}
		}
	}
	return forecast{name: "unweighed_failures", holds: func() bool { return s.prefix > last }}
}
