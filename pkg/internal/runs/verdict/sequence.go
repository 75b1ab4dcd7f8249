package verdict

import (
	"math/rand/v2"

	"evalgate/pkg/eval"
)

// Sequence is the order in which a run that may stop early begins its attempts. A place is an index into that order.
type Sequence struct {
	numbers, places []int32
	// first is how many places the scenarios that go first take up. The attempts after them are a random sample of the rest.
	first int
}

// RunFirst returns the indexes of the scenarios that go before all others.
func RunFirst(scenarios []eval.ScenarioResult) []int {
	var first []int
	for i, s := range scenarios {
		if s.MustPass {
			first = append(first, i)
		}
	}
	return first
}

// NewSequence shuffles the attempts of the scenarios in first, and then the others. Equal arguments give an equal order.
func NewSequence(seed uint32, scenarios, trials int, first []int) *Sequence {
	goesFirst := make([]bool, scenarios)
	for _, scenario := range first {
		goesFirst[scenario] = true
	}
	s := &Sequence{first: len(first) * trials, places: make([]int32, scenarios*trials)}
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for _, wanted := range []bool{true, false} {
		from := len(s.numbers)
		for number := range s.places {
			if goesFirst[number/trials] == wanted {
				s.numbers = append(s.numbers, int32(number))
			}
		}
		group := s.numbers[from:]
		random.Shuffle(len(group), func(i, j int) { group[i], group[j] = group[j], group[i] })
	}
	for place, number := range s.numbers {
		s.places[number] = int32(place)
	}
	return s
}

// Number returns the attempt at a place. A nil Sequence is the dataset's order.
func (s *Sequence) Number(place int) int {
	if s == nil {
		return place
	}
	return int(s.numbers[place])
}

// Place returns where an attempt stands. A nil Sequence is the dataset's order.
func (s *Sequence) Place(number int) int {
	if s == nil {
		return number
	}
	return int(s.places[number])
}
