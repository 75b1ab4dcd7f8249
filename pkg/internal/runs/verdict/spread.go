package verdict

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// spread is a distribution over whole numbers: chances[i] is that of first+i.
type spread struct {
	first   int
	chances []float64
}

func (s spread) last() int { return s.first + len(s.chances) - 1 }

// tail returns the chance of from or more.
func (s spread) tail(from int) float64 {
	return floats.Sum(s.chances[min(max(from-s.first, 0), len(s.chances)):])
}

// noLessThan returns the smallest distribution whose every upper tail is at least that of s and that of t.
func (s spread) noLessThan(t spread) spread {
	both := spread{first: max(s.first, t.first)}
	tail := func(from int) float64 { return max(s.tail(from), t.tail(from)) }
	for value := both.first; value <= max(s.last(), t.last()); value++ {
		both.chances = append(both.chances, max(0, tail(value)-tail(value+1)))
	}
	return both
}

// plus returns the distribution of the sum. Dropping the ends that are too unlikely to matter keeps it narrow.
func (s spread) plus(t spread) spread {
	const negligible = 1e-200
	sum := spread{first: s.first + t.first, chances: make([]float64, len(s.chances)+len(t.chances)-1)}
	for i, chance := range t.chances {
		if chance > 0 {
			floats.AddScaled(sum.chances[i:i+len(s.chances)], chance, s.chances)
		}
	}
	for sum.chances[0] < negligible {
		sum.first, sum.chances = sum.first+1, sum.chances[1:]
	}
	for sum.chances[len(sum.chances)-1] < negligible {
		sum.chances = sum.chances[:len(sum.chances)-1]
	}
	return sum
}

// atLeastZero returns the chance that independent values add up to zero or more.
func atLeastZero(parts []spread, byNormal bool) float64 {
	if byNormal {
		return normalTail(parts)
	}
	sum := spread{chances: []float64{1}}
	for _, part := range parts {
		sum = sum.plus(part)
	}
	return min(1, sum.tail(0)/floats.Sum(sum.chances))
}

func normalTail(parts []spread) float64 {
	var mean, variance float64
	for _, part := range parts {
		var own, squares float64
		for i, chance := range part.chances {
			value := float64(part.first + i)
			own += chance * value
			squares += chance * value * value
		}
		mean += own
		variance += squares - own*own
	}
	const continuity = 0.5
	return normalBelow((mean + continuity) / math.Sqrt(variance))
}

// normalBelow returns the chance that a standard normal value is below z.
func normalBelow(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }
