package verdict

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
)

// MaxExact is the most mixed scenarios for which Regression is exact.
const MaxExact = 2000

// Pair is one scenario in two runs.
type Pair struct{ Baseline, Candidate Count }

// Regression returns the one-sided p-value of the stratified permutation test: the chance that the candidate would
// pass this seldom if, within each scenario, the two runs' trials had been dealt between them at random.
// Only mixed scenarios, which have both passes and failures, bear on it.
func Regression(pairs []Pair) (p float64, approximate bool) {
	var mixed []urn
	observed := 0
	for _, pair := range pairs {
		u := urn{pair.Baseline.Trials + pair.Candidate.Trials, pair.Baseline.Passes + pair.Candidate.Passes, pair.Candidate.Trials}
		if u.least() < u.most() {
			mixed = append(mixed, u)
			observed += pair.Candidate.Passes
		}
	}
	if len(mixed) > MaxExact {
		return normalTail(mixed, observed), true
	}
	return exactTail(mixed, observed), false
}

// urn is a hypergeometric distribution: the passes among draws from trials.
type urn struct{ trials, passes, draws int }

func (u urn) least() int { return max(0, u.draws-(u.trials-u.passes)) }
func (u urn) most() int  { return min(u.draws, u.passes) }

func (u urn) chance(drawn int) float64 {
	ways := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	return math.Exp(ways(u.passes, drawn) + ways(u.trials-u.passes, u.draws-drawn) - ways(u.trials, u.draws))
}

// exactTail convolves the urns. Dropping the sums that are too unlikely to matter keeps the work near n^1.5.
func exactTail(urns []urn, observed int) float64 {
	const negligible = 1e-200
	sums, first := []float64{1}, 0 // sums[i] is the chance of a total of first+i
	for _, u := range urns {
		next := make([]float64, len(sums)+u.most()-u.least())
		for i := range u.most() - u.least() + 1 {
			floats.AddScaled(next[i:i+len(sums)], u.chance(u.least()+i), sums)
		}
		for first += u.least(); next[0] < negligible; first++ {
			next = next[1:]
		}
		for next[len(next)-1] < negligible {
			next = next[:len(next)-1]
		}
		sums = next
	}
	tail := sums[:min(max(0, observed-first+1), len(sums))]
	return min(1, floats.Sum(tail)/floats.Sum(sums))
}

func normalTail(urns []urn, observed int) float64 {
	var mean, variance float64
	for _, u := range urns {
		n, draws, share := float64(u.trials), float64(u.draws), float64(u.passes)/float64(u.trials)
		mean += draws * share
		variance += draws * share * (1 - share) * (n - draws) / (n - 1)
	}
	const continuity = 0.5
	return math.Erfc((mean-float64(observed)-continuity)/math.Sqrt(2*variance)) / 2
}
