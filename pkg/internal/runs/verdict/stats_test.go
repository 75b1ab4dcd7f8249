package verdict_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

func pairs(n, before, after, trials int) []verdict.Pair {
	return slices.Repeat([]verdict.Pair{{Baseline: verdict.Count{Passes: before, Trials: trials}, Candidate: verdict.Count{Passes: after, Trials: trials}}}, n)
}

func TestPassHatK(t *testing.T) {
	got := verdict.PassHatK([]int{0, 0, 0, 1, 0})
	if !slices.EqualFunc(got, []float64{0.75, 0.5, 0.25, 0}, func(a, b float64) bool { return near(a, b, 1e-12) }) {
		t.Errorf("three passes in four give %v", got)
	}
}

func TestOneTrialEachGivesWilsonsInterval(t *testing.T) {
	var rate verdict.Rate
	for i := range 10 {
		rate.Add(verdict.Count{Passes: min(1, i/2), Trials: 1})
	}
	if got := rate.Interval(); !near(got[0], 0.4902, 1e-4) || !near(got[1], 0.9433, 1e-4) {
		t.Errorf("8 of 10 gives %v", got)
	}
}

func TestRepeatingTrialsThatNeverVaryDoesNotNarrowTheInterval(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		var once, often verdict.Rate
		for _, passes := range rapid.SliceOfN(rapid.IntRange(0, 1), 1, 30).Draw(t, "passes") {
			once.Add(verdict.Count{Passes: passes, Trials: 1})
			often.Add(verdict.Count{Passes: 50 * passes, Trials: 50})
		}
		a, b := once.Interval(), often.Interval()
		if !near(a[0], b[0], 1e-9) || !near(a[1], b[1], 1e-9) || a[0] >= a[1] || a[0] > once.Mean() || a[1] < once.Mean() {
			t.Fatalf("%v and %v around %v", a, b, once.Mean())
		}
	})
}

func TestIntervalCoversTheTruePassRate(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	const runs = 2000
	for range runs {
		var rate verdict.Rate
		for range 50 {
			chance, count := math.Pow(random.Float64(), 0.25), verdict.Count{Trials: 4} // the mean chance is 0.8
			for range count.Trials {
				if random.Float64() < chance {
					count.Passes++
				}
			}
			rate.Add(count)
		}
		if bounds := rate.Interval(); bounds[0] <= 0.8 && 0.8 <= bounds[1] {
			covered++
		}
	}
	if share := float64(covered) / runs; !near(share, 0.95, 0.02) {
		t.Errorf("the 95%% interval covered the truth in %.3f of runs", share)
	}
}

func TestRegressionReferenceValues(t *testing.T) {
	for name, c := range map[string]struct {
		pairs []verdict.Pair
		want  float64
	}{
		"nothing":                     {nil, 1},
		"McNemar, 9 worse, 10 better": {slices.Concat(pairs(9, 1, 0, 1), pairs(10, 0, 1, 1), pairs(31, 1, 1, 1)), 0.6762},
		"one collapse among 500":      {slices.Concat(pairs(499, 10, 10, 10), pairs(1, 10, 0, 10)), 5.413e-06},
	} {
		if p, approximate := verdict.Regression(c.pairs); !near(p, c.want, c.want/1000) || approximate {
			t.Errorf("%s: p = %g", name, p)
		}
	}
}

// The oracle deals out every scenario's trials in every possible way.
func TestRegressionEqualsEnumeration(t *testing.T) {
	count := rapid.Custom(func(t *rapid.T) verdict.Count {
		trials := rapid.IntRange(1, 3).Draw(t, "trials")
		return verdict.Count{Passes: rapid.IntRange(0, trials).Draw(t, "passes"), Trials: trials}
	})
	testenv.Check(t, 300, func(t *rapid.T) {
		var all []verdict.Pair
		totals, observed := []int{0}, 0
		for range rapid.IntRange(1, 3).Draw(t, "scenarios") {
			before, after := count.Draw(t, "before"), count.Draw(t, "after")
			all, observed = append(all, verdict.Pair{Baseline: before, Candidate: after}), observed+after.Passes
			var next []int
			for dealt := range uint(1) << (before.Trials + after.Trials) {
				for _, total := range totals {
					if bits.OnesCount(dealt) == after.Trials {
						next = append(next, total+bits.OnesCount(dealt&(1<<(before.Passes+after.Passes)-1)))
					}
				}
			}
			totals = next
		}
		ways := float64(len(totals))
		want := float64(len(slices.DeleteFunc(totals, func(total int) bool { return total > observed }))) / ways
		if got, _ := verdict.Regression(all); !near(got, want, 1e-9) {
			t.Fatalf("p = %g, want %g", got, want)
		}
	})
}

func TestApproximationMeetsTheExactTestAtTheLimit(t *testing.T) {
	most := slices.Concat(pairs(1030, 3, 2, 4), pairs(verdict.MaxExact-1030, 2, 3, 4))
	exact, first := verdict.Regression(most)
	normal, second := verdict.Regression(slices.Concat(most, pairs(1, 2, 2, 4)))
	if first || !second || !near(exact, normal, 0.001) || exact > 0.3 {
		t.Errorf("exact %g (%t), approximate %g (%t)", exact, first, normal, second)
	}
}

func TestKappa(t *testing.T) {
	if kappa, ok := verdict.Kappa([2][2]int{{20, 5}, {10, 15}}); !ok || !near(kappa, 0.4, 1e-12) {
		t.Errorf("kappa = %g", kappa)
	}
	if _, ok := verdict.Kappa([2][2]int{{0, 0}, {0, 9}}); ok {
		t.Error("kappa is undefined when both always give one rating")
	}
}

func BenchmarkLargestExactTest(b *testing.B) {
	all := pairs(verdict.MaxExact, 50, 50, 100)
	for b.Loop() {
		verdict.Regression(all)
	}
}
