package verdict

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"
)

// MaxExact is the most mixed scenarios for which Regression and Drops are exact.
const MaxExact = 2000

// Pair is one scenario in two runs.
type Pair struct{ Baseline, Candidate Count }

// Regression returns the one-sided p-value of the stratified permutation test: the chance that the candidate would
// pass this seldom if, within each scenario, the two runs' trials had been dealt between them at random.
// Only mixed scenarios, which have both passes and failures, bear on it.
func Regression(pairs []Pair) (p float64, approximate bool) {
	known := map[Pair]spread{}
	var mixed []spread
	for _, pair := range pairs {
		u := urnOf(pair)
		if u.least() == u.most() {
			continue
		}
		shortfall, found := known[pair] // of the passes dealt, against those observed
		if !found {
			shortfall.first = pair.Candidate.Passes - u.most()
			for passes := u.most(); passes >= u.least(); passes-- {
				shortfall.chances = append(shortfall.chances, u.chance(passes))
			}
			known[pair] = shortfall
		}
		mixed = append(mixed, shortfall)
	}
	return atLeastZero(mixed, len(mixed) > MaxExact), len(mixed) > MaxExact
}

// urn is a hypergeometric distribution: the passes among draws from trials.
type urn struct{ trials, passes, draws int }

func urnOf(p Pair) urn {
	return urn{p.Baseline.Trials + p.Candidate.Trials, p.Baseline.Passes + p.Candidate.Passes, p.Candidate.Trials}
}

func (u urn) least() int { return max(0, u.draws-(u.trials-u.passes)) }
func (u urn) most() int  { return min(u.draws, u.passes) }

func (u urn) chance(drawn int) float64 {
	ways := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	return math.Exp(ways(u.passes, drawn) + ways(u.trials-u.passes, u.draws-drawn) - ways(u.trials, u.draws))
}
