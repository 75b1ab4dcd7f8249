package verdict

import "math"

// dropSteps is how finely a scenario's drop is measured, at most. Up to ten trials, nothing is rounded.
const dropSteps = 10

// Drops returns the p-value of a permutation test that looks only at the scenarios that got worse, so that fixing
// some cannot hide breaking others. Its statistic is the sum of the squared drops in the scenarios' pass rates.
//
// The plain test can answer a further failure with a larger p-value. To prevent that, each scenario is given the least
// favourable of the distributions that it has now or would have with fewer passes. That only ever raises the p-value.
func Drops(pairs []Pair) (p float64, approximate bool) {
	known := map[Pair]spread{}
	var mixed []spread
	for _, pair := range pairs {
		if s := excess(pair, known); len(s.chances) > 1 {
			mixed = append(mixed, s)
		}
	}
	return atLeastZero(mixed, len(mixed) > MaxExact), len(mixed) > MaxExact
}

// excess returns by how much a scenario's squared drop would exceed the observed one, were its trials dealt at random.
func excess(pair Pair, known map[Pair]spread) spread {
	s, found := known[pair]
	if found {
		return s
	}
	before, after := pair.Baseline, pair.Candidate
	u := urnOf(pair)
	steps := float64(min(max(before.Trials, after.Trials), dropSteps))
	squared := func(passes int) int {
		drop := Count{u.passes - passes, before.Trials}.rate() - Count{passes, after.Trials}.rate()
		whole := int(math.Round(steps * max(drop, 0)))
		return whole * whole
	}
	least := squared(u.most())
	s = spread{first: least - squared(after.Passes), chances: make([]float64, squared(u.least())-least+1)}
	for passes := u.least(); passes <= u.most(); passes++ {
		s.chances[squared(passes)-least] += u.chance(passes)
	}
	if after.Passes > 0 {
		s = s.noLessThan(excess(Pair{before, Count{after.Passes - 1, after.Trials}}, known))
	}
	known[pair] = s
	return s
}
