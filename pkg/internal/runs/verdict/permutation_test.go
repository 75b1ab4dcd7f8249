package verdict_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

// bySigns goes through every assignment of signs.
func bySigns(changes []float64) float64 {
	asLow := 0
	for signs := range 1 << len(changes) {
		difference := 0.0
		for i, change := range changes {
			difference -= 2 * change * float64(signs>>i&1)
		}
		if difference < 1e-9 {
			asLow++
		}
	}
	return float64(asLow) / float64(int(1)<<len(changes))
}

func TestPermutationEqualsEnumeration(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		step := rapid.SampledFrom([]float64{1, 0.25, 0.1, 1.0 / 3, 1.0 / 28}).Draw(t, "step")
		var changes []float64
		for _, steps := range rapid.SliceOfN(rapid.IntRange(-12, 12), 0, 10).Draw(t, "steps") {
			changes = append(changes, step*float64(steps))
		}
		if got, approximate := verdict.Permutation(changes); approximate || !near(got, bySigns(changes), 1e-12) {
			t.Fatalf("got %g, want %g", got, bySigns(changes))
		}
	})
}

func TestPermutationOfAnyNumbersIsClose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, shift float64) (changes []float64) {
		for range n {
			changes = append(changes, random.NormFloat64()-shift)
		}
		return changes
	}
	for range 10 {
		changes := draw(12, 0.5)
		if got, _ := verdict.Permutation(changes); got < bySigns(changes) || got > bySigns(changes)+0.002 {
			t.Errorf("got %g, want %g", got, bySigns(changes))
		}
	}
	many := append(draw(500, 0.08), 1e-6)
	onGrid, _ := verdict.Permutation(many[:500])
	if byNormal, approximate := verdict.Permutation(many); !approximate || !near(onGrid, byNormal, 0.05*byNormal) {
		t.Errorf("%g on the grid, and %g by the approximation", onGrid, byNormal)
	}
}

func drawPairs(t *rapid.T, mostPairs, mostTrials int) []verdict.Pair {
	count := rapid.Custom(func(t *rapid.T) verdict.Count {
		trials := rapid.IntRange(1, mostTrials).Draw(t, "trials")
		return verdict.Count{Passes: rapid.IntRange(0, trials).Draw(t, "passes"), Trials: trials}
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) verdict.Pair {
		return verdict.Pair{Baseline: count.Draw(t, "baseline"), Candidate: count.Draw(t, "candidate")}
	}), 1, mostPairs).Draw(t, "pairs")
}

// byDeals goes through every way to deal each scenario's trials between the runs.
func byDeals(pairs []verdict.Pair) float64 {
	chances := map[float64]float64{0: 1}
	for _, pair := range pairs {
		n, m, passes := pair.Baseline.Trials, pair.Candidate.Trials, pair.Baseline.Passes+pair.Candidate.Passes
		squared := func(dealt int) float64 {
			drop := float64(passes-dealt)/float64(n) - float64(dealt)/float64(m)
			return math.Pow(math.Round(float64(max(n, m))*max(0, drop)), 2)
		}
		var excesses []float64
		for deal := range uint(1) << (n + m) {
			if bits.OnesCount(deal) == m {
				excesses = append(excesses, squared(bits.OnesCount(deal%(1<<passes)))-squared(pair.Candidate.Passes))
			}
		}
		next := map[float64]float64{}
		for sum, chance := range chances {
			for _, excess := range excesses {
				next[sum+excess] += chance / float64(len(excesses))
			}
		}
		chances = next
	}
	p := 0.0
	for sum, chance := range chances {
		if sum >= 0 {
			p += chance
		}
	}
	return p
}

func TestDropsIsNeverBelowEnumeration(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		pairs := drawPairs(t, 5, 4)
		if got, _ := verdict.Drops(pairs); got < byDeals(pairs)-1e-12 {
			t.Fatalf("got %g, and enumeration gives %g", got, byDeals(pairs))
		}
		for i := range pairs {
			pairs[i].Candidate.Passes = 0
		}
		if got, _ := verdict.Drops(pairs); !near(got, byDeals(pairs), 1e-12) {
			t.Fatalf("with no passes left, got %g, want %g", got, byDeals(pairs))
		}
	})
}

func TestAFurtherFailureNeverRaisesTheDropsPValue(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		pairs := drawPairs(t, 6, 14)
		before, _ := verdict.Drops(pairs)
		for pairs[0].Candidate.Passes > 0 {
			pairs[0].Candidate.Passes--
			after, _ := verdict.Drops(pairs)
			if after > before+1e-12 {
				t.Fatalf("%v: it rose from %g to %g", pairs, before, after)
			}
			before = after
		}
	})
}
