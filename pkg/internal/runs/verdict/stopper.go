package verdict

import (
	"evalgate/pkg/eval"
)

// Risk is the highest chance that a run which stops early has another verdict than it would have had at its end.
const Risk = 0.01

// passRisk returns the part of Risk for passing early, and the rest is for failing. A pass needs every rule to hold, so each
// may use all of that part. One broken rule is enough to fail, so they share theirs.
func (s *Stopper) passRisk() float64 {
	if s.tally.gate().MaxDrop != nil { // ruling out a drop takes far more attempts than finding one
		return 0.8 * Risk
	}
	return Risk / 2
}

// lookGrowth is by what share the prefix grows between looks, which keeps the work of all looks linear in the attempts.
const lookGrowth = 0.02

// Settled has the outcome that some of the gate's rules would have at the run's end, by name.
type Settled map[string]eval.Outcome

// forecast tells how one rule will come out. Each of its functions is nil if the rule cannot be settled in that way.
type forecast struct {
	name string
	// holds reports that the rule will pass, and broken that it will fail, wrongly with at most the given chance.
	holds  func() bool
	broken func(risk float64) bool
	// brokenBy reports an attempt that fails the rule by itself.
	brokenBy func(eval.Attempt) bool
}

// Stopper takes a run's results as they arrive, and tells when the rest could hardly change the verdict.
//
// It draws conclusions only from the prefix: the attempts before the first place in the sequence that has no result yet.
// So quick attempts cannot outvote slow ones.
type Stopper struct {
	run      eval.Run
	baseline *Side
	sequence *Sequence
	tally    *Tally
	trials   int

	// outcomes has each attempt's first letter, or 0, and whole marks those whose whole conversation was scored.
	outcomes []byte
	whole    []bool
	errors   int
	// offScale has the evaluators that gave a value outside their range, which the tests rely on.
	offScale map[string]bool

	forecasts        []forecast
	prefix, nextLook int
	settled          Settled
}

// NewStopper watches a run of the scenarios, as Describe gave them. baseline is as for Tally.Finish.
func NewStopper(suite eval.Suite, run eval.Run, scenarios []eval.ScenarioResult, baseline *Side, sequence *Sequence) *Stopper {
	tally := NewTally(suite, scenarios)
	s := &Stopper{
		run: run, baseline: baseline, sequence: sequence, tally: tally, trials: tally.suite.Trials,
		outcomes: make([]byte, len(tally.added)), whole: make([]bool, len(tally.added)), offScale: map[string]bool{},
	}
	// A run that has no baseline yet is there to become one, for which it must be whole.
	if awaitsBaseline := tally.gate().Baseline != "" && baseline == nil; !awaitsBaseline {
		s.forecasts = s.forecastGate(suite.Gate)
	}
	return s
}

// Has reports whether an attempt has been added.
func (s *Stopper) Has(number int) bool { return s.outcomes[number] != 0 }

// Prefix returns the first place in the sequence that has no result.
func (s *Stopper) Prefix() int { return s.prefix }

// Settled returns the rules that settle the verdict, or nil while it is open. Once there are some, they do not change.
func (s *Stopper) Settled() Settled { return s.settled }

// Add takes an attempt's result. One that it has already is ignored.
func (s *Stopper) Add(a eval.Attempt) {
	if s.Has(a.Number) {
		return
	}
	s.note(a)
	for _, f := range s.forecasts {
		if s.settled == nil && f.brokenBy != nil && f.brokenBy(a) {
			s.settled = Settled{f.name: eval.Fail}
		}
	}
	if s.prefix >= s.nextLook {
		s.Look()
	}
}

func (s *Stopper) note(a eval.Attempt) {
	s.tally.Add(a)
	s.outcomes[a.Number], s.whole[a.Number] = a.Outcome[0], scoredWhole(a)
	if a.Outcome == eval.Error {
		s.errors++
	}
	for _, score := range a.Scores {
		scale, _ := s.tally.sheet(score.Evaluator).spec.Range()
		if v := score.Value; v != nil && (*v < scale[0] || *v > scale[1]) {
			s.offScale[score.Evaluator] = true
		}
	}
	for s.prefix < len(s.outcomes) && s.Has(s.sequence.Number(s.prefix)) {
		s.prefix++
	}
}

// Look tries to settle the verdict now. Add does so too, but not after every attempt.
func (s *Stopper) Look() {
	s.nextLook = s.prefix + 1 + int(lookGrowth*float64(s.prefix))
	if s.settled != nil || s.prefix == 0 || s.forecasts == nil {
		return
	}
	if s.settled = s.failing(); s.settled == nil {
		s.settled = s.holding()
	}
}

func (s *Stopper) failing() Settled {
	tests, failRisk := 0, Risk-s.passRisk()
	for _, f := range s.forecasts {
		if f.holds == nil { // the run cannot pass early
			failRisk = Risk
		}
		if f.broken != nil {
			tests++
		}
	}
	for _, f := range s.forecasts {
		if f.broken != nil && f.broken(failRisk/float64(tests)) {
			return Settled{f.name: eval.Fail}
		}
	}
	return nil
}

// holding returns all the rules if each will pass, and the gate passes on what ran too. It also does if only errors
// stand in the way, of which there are too many already.
func (s *Stopper) holding() Settled {
	settled := Settled{}
	for _, f := range s.forecasts {
		if f.holds == nil || !f.holds() {
			return nil
		}
		settled[f.name] = eval.Pass
	}
	all, most := float64(len(s.outcomes)), s.tally.gate().MaxErrorRate
	if float64(s.errors)/all > most {
		return settled
	}
	if errorsSoFar := float64(s.errors) / (all - float64(s.tally.Unfinished())); errorsSoFar > most {
		return nil
	}
	if summary, _ := s.tally.whatRan().Finish(s.run, s.baseline); summary.Verdict != eval.Pass {
		return nil
	}
	return settled
}
