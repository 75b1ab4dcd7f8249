package verdict

import (
	"math"

	"evalgate/pkg/eval"
)

// scoreSheet holds one evaluator's scores, by attempt number.
type scoreSheet struct {
	spec eval.Evaluator
	// outcomes has each outcome's first letter, or 0 for no score. It is nil until there is one.
	outcomes []byte
	// values has NaN for a score with no value. It is nil until one has a value.
	values   []float64
	judged   bool
	measures measures
}

// skipped is the letter of a score for which the judge was not asked.
const skipped = 's'

// unasked reports a skipped score that no person has filled in since.
func unasked(score eval.Score) bool { return score.Skipped && score.Outcome == eval.Error }

func (s *scoreSheet) value(number int) (value float64, has bool) {
	if s.values == nil || math.IsNaN(s.values[number]) {
		return 0, false
	}
	return s.values[number], true
}

func (s *scoreSheet) add(number, attempts int, score eval.Score) {
	if s.outcomes == nil {
		s.outcomes = make([]byte, attempts)
	}
	s.judged = s.judged || score.Judged
	if unasked(score) {
		s.outcomes[number] = skipped
		return
	}
	if score.Outcome != eval.Pass && score.Outcome != eval.Fail {
		s.outcomes[number] = eval.Error[0]
		return
	}
	s.outcomes[number] = score.Outcome[0]
	s.measures.add(score)
	if v := score.Value; v != nil && !math.IsNaN(*v) && !math.IsInf(*v, 0) {
		for len(s.values) < attempts {
			s.values = append(s.values, math.NaN())
		}
		s.values[number] = *v
	}
}

// describe returns the evaluator's slice, without its counts. Its scale takes in any value outside the evaluator's range.
func (s *scoreSheet) describe() eval.Slice {
	slice := eval.Slice{Name: s.spec.Name, Advisory: s.spec.Advisory, Judged: s.judged}
	if s.values == nil {
		return slice
	}
	slice.Scale, _ = s.spec.Range()
	slice.LowerIsBetter = s.spec.Not
	average := 0.0
	for _, value := range s.values {
		if !math.IsNaN(value) {
			slice.Valued++
			average += value/float64(slice.Valued) - average/float64(slice.Valued)
			slice.Scale = [2]float64{min(slice.Scale[0], value), max(slice.Scale[1], value)}
		}
	}
	slice.Mean = &average
	return slice
}

// result sums up the trials from an attempt on. scored is false if the evaluator saw none of them.
// Among graded scores, a pass or a failure that has no value stands at the end of the scale.
func (s *scoreSheet) result(slice eval.Slice, from, trials int, notRun func(number int) bool) (r eval.EvaluatorResult, scored bool) {
	r = eval.EvaluatorResult{Name: s.spec.Name, Tally: eval.Tally{Errors: trials}}
	for number := from; number < from+trials; number++ {
		if notRun(number) || s.outcomes != nil && s.outcomes[number] == skipped {
			r.Errors--
		}
	}
	if s.outcomes == nil {
		return r, false
	}
	worst, best := ends(slice.Scale, slice.LowerIsBetter)
	for number := from; number < from+trials; number++ {
		value := worst
		scored = scored || s.outcomes[number] != 0
		switch s.outcomes[number] {
		case eval.Pass[0]:
			r.Passed++
			value = best
		case eval.Fail[0]:
			r.Failed++
		default:
			continue
		}
		r.Errors--
		if s.values == nil {
			continue
		}
		if !math.IsNaN(s.values[number]) {
			value = s.values[number]
		}
		r.Values = append(r.Values, value)
	}
	return r, scored
}
