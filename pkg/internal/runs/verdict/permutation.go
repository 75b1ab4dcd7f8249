package verdict

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

const (
	// maxPermuted is the most changed scenarios for which Permutation goes through every assignment of signs.
	maxPermuted = 500
	// gridCells is how many steps the sizes of the changes may add up to, before they are rounded.
	gridCells = 1 << 15
	// sameScore is the difference below which two means differ only by rounding.
	sameScore = 1e-9
)

// Permutation returns the one-sided p-value of the paired permutation test: the chance that the changes would add up
// to so little if each scenario's were as likely to have the other sign. It is exact when they are multiples of one
// step, as a rubric's are, and otherwise rounds them to a fine grid.
func Permutation(changes []float64) (p float64, approximate bool) {
	var moved []float64
	var sum, sizes, squares, step float64
	for _, change := range changes {
		if size := math.Abs(change); size > sameScore {
			moved = append(moved, change)
			sum, sizes, squares = sum+change, sizes+size, squares+size*size
			step = commonStep(step, size)
		}
	}
	if len(moved) > maxPermuted {
		return normalBelow(sum / math.Sqrt(squares)), true
	}
	// Turning some signs lowers the sum, or keeps it, just when the changes that are turned add up to zero or more.
	var turned []spread
	if approximate = sizes > step*gridCells; approximate {
		step = sizes / gridCells
		turned = []spread{{first: 1 + int(math.Sqrt(float64(len(moved)))/2), chances: []float64{1}}} // so that rounding breaks no tie
	}
	for _, change := range moved {
		steps := int(math.Round(change / step))
		either := spread{first: min(steps, 0), chances: make([]float64, max(steps, -steps)+1)}
		either.chances[0] += 0.5
		either.chances[len(either.chances)-1] += 0.5
		turned = append(turned, either)
	}
	return atLeastZero(turned, false), approximate
}

// commonStep returns the largest number of which both are multiples, by Euclid's algorithm.
func commonStep(a, b float64) float64 {
	for b > sameScore {
		a, b = b, math.Abs(math.Remainder(a, b))
	}
	return a
}

// meanInterval returns Student's 95% interval of the mean, or nil below two values.
func meanInterval(values []float64) *[2]float64 {
	n := float64(len(values))
	if n < 2 {
		return nil
	}
	centre, squares := mean(values), 0.0
	for _, value := range values {
		squares += (value - centre) * (value - centre)
	}
	x := mathext.InvRegIncBeta((n-1)/2, 0.5, 0.05)
	t := math.Sqrt((n - 1) * (1 - x) / x)
	reach := t * math.Sqrt(squares/(n-1)/n)
	return &[2]float64{centre - reach, centre + reach}
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(max(len(values), 1))
}
