package verdict

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// flips is what matching each scenario's trials in two runs at random would give, on average: of so many matches,
// how many go from pass to fail and how many from fail to pass.
type flips struct{ matches, passedBefore, broken, fixed float64 }

func flipsOf(pairs []Pair) flips {
	var f flips
	for _, pair := range pairs {
		matches := float64(min(pair.Baseline.Trials, pair.Candidate.Trials))
		before, after := pair.Baseline.rate(), pair.Candidate.rate()
		f.matches += matches
		f.passedBefore += matches * before
		f.broken += matches * before * (1 - after)
		f.fixed += matches * (1 - before) * after
	}
	return f
}

func (f flips) drop() float64 { return (f.broken - f.fixed) / f.matches }

// largestDrop returns the upper confidence bound on the drop in pass rate, which is too low with the chance alpha.
// It is Tango's score bound for paired proportions, with a continuity correction, so it is above zero even when nothing flipped.
func (f flips) largestDrop(alpha float64) float64 {
	const continuity = 0.5
	z, n := -mathext.NormalQuantile(alpha), f.matches
	low, high := f.drop(), 1.0
	for range 50 {
		drop := (low + high) / 2
		// fixes is the likeliest share of matches that go from fail to pass, given this drop.
		b := (2*n-f.broken+f.fixed)*drop - f.broken - f.fixed
		fixes := (math.Sqrt(max(0, b*b+8*n*f.fixed*drop*(1-drop))) - b) / (4 * n)
		deviation := math.Sqrt(max(0, n*(2*fixes+drop*(1-drop))))
		if n*drop-(f.broken-f.fixed)-continuity > z*deviation {
			high = drop
		} else {
			low = drop
		}
	}
	return high
}

// changeInterval returns the 95% interval of the change in pass rate.
func (f flips) changeInterval() [2]float64 {
	reversed := flips{matches: f.matches, broken: f.fixed, fixed: f.broken}
	return [2]float64{-f.largestDrop(0.025), reversed.largestDrop(0.025)}
}

// detectableDrop returns the drop in pass rate that a test at this level finds four times in five, by the normal
// approximation. Flips that cancel out are the noise, and each lost pass adds to it.
func (f flips) detectableDrop(level float64) float64 {
	const power = 0.8
	z := mathext.NormalQuantile(power) - mathext.NormalQuantile(level)
	noise := 2 * min(f.broken, f.fixed)
	lost := (z*z + z*math.Sqrt(z*z+4*noise)) / 2 // solves lost = z * sqrt(noise + lost)
	return min(lost, f.passedBefore) / f.matches
}
