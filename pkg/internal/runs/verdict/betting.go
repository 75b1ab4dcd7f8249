package verdict

import "math"

// This file tests a claim about a whole run from its first attempts, by betting against the claim's opposite.
//
// Suppose that a sum over all attempts is at most zero. Then the terms still to come have a known highest mean, and a bet
// that the next one beats it is at best fair, as attempts come in random order. By Ville's inequality, fair bets ever
// multiply one's wealth by 1/risk only with the chance risk, however often one looks.

// stakes are the shares of wealth that are bet at each attempt, by bettors who start out equal. The best one depends on
// how far the sum is from zero, which is not known.
var stakes = [...]float64{0.9, 0.72, 0.54, 0.38, 0.26, 0.17, 0.11, 0.065, 0.035, 0.015, 0.005}

// roundoff is more than the error of adding up a run's terms, and less than any one attempt adds.
const roundoff = 1e-6

// sum has a term for each attempt of a run.
type sum struct {
	// term is for an attempt that has a result, and lowest is the least that an attempt of a scenario can add.
	term   func(number int) float64
	lowest func(scenario int) float64
	// floor is the least of any term, and least that of the whole sum.
	floor, least float64
}

// newSum returns the sum of the terms, less limit.
func (s *Stopper) newSum(limit float64, term func(number int) float64, lowest func(scenario int) float64) sum {
	each := limit / float64(len(s.outcomes))
	total := sum{
		term:   func(number int) float64 { return term(number) - each },
		lowest: func(scenario int) float64 { return lowest(scenario) - each },
		floor:  math.Inf(1),
		least:  -limit,
	}
	for i := range s.tally.scenarios {
		total.floor = min(total.floor, total.lowest(i))
		total.least += lowest(i) * float64(s.trials)
	}
	return total
}

// surelyPositive reports that a sum ends above zero whatever the attempts past the prefix bring.
func (s *Stopper) surelyPositive(total sum) bool {
	least := total.least
	for place := range s.prefix {
		number := s.sequence.Number(place)
		least += total.term(number) - total.lowest(number/s.trials)
	}
	return least > roundoff/2
}

// positive reports that a sum ends above zero. For one that does not, the chance that it ever says so is at most risk.
// Several forms are one sum, divided differently among the attempts: which varies least depends on the agent.
func (s *Stopper) positive(risk float64, forms ...sum) bool {
	if s.surelyPositive(forms[0]) {
		return true
	}
	var streams []stream
	for _, form := range forms {
		streams = append(streams, stream{func(place int) float64 { return form.term(s.sequence.Number(place)) }, form.floor})
	}
	return sample{size: s.prefix, of: len(s.outcomes), fixed: s.sequence.first}.positive(risk, streams...)
}

// sample is the first terms of so many. But for some fixed ones at the start, they come in random order.
type sample struct{ size, of, fixed int }

// stream gives a sample's terms, none of which is below floor.
type stream struct {
	at    func(place int) float64
	floor float64
}

// positive reports that betting on the terms so far would at some time have multiplied one's wealth by 1/risk.
func (s sample) positive(risk float64, streams ...stream) bool {
	wealth, soFar := make([][len(stakes)]float64, len(streams)), make([]float64, len(streams))
	for i := range wealth {
		for j := range stakes {
			wealth[i][j] = 1 / float64(len(streams)*len(stakes))
		}
	}
	for place := range s.size {
		all := 0.0
		for i, terms := range streams {
			term, highestMean := terms.at(place), -soFar[i]/float64(s.of-place)
			soFar[i] += term
			payout := 1.0
			if room := highestMean - terms.floor; place >= s.fixed && room > roundoff {
				payout = (term - terms.floor) / room
			}
			for j, stake := range stakes {
				if wealth[i][j] > ruined {
					wealth[i][j] *= 1 - stake + stake*payout
					all += wealth[i][j]
				}
			}
		}
		if all*risk >= 1 {
			return true
		}
	}
	return false
}

// ruined is the wealth at which a bettor leaves, since arithmetic on still smaller numbers is slow.
const ruined = 1e-100
