package verdict

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// This file tests a claim about a whole run from its first attempts, by betting against the claim's opposite.
//
// Suppose that a sum over all attempts is at most zero. Then the terms still to come have a known highest mean, and a bet
// that the next one beats it is at best fair, as attempts come in random order. By Ville's inequality, fair bets ever
// multiply one's wealth by 1/risk only with the chance risk, however often one looks.

// stakes are the shares of wealth that are bet at each attempt, one for each bettor. The best one depends on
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

// claim is that a sum ends above zero. It follows the prefix as that grows.
type claim struct {
	stopper *Stopper
	// forms are one sum, divided differently among the attempts: which varies least depends on the agent.
	forms []sum
	bet   *bet
	// least is the lowest that the sum can still end.
	least float64
}

func (s *Stopper) newClaim(forms ...sum) *claim {
	floors := make([]float64, len(forms))
	for i, form := range forms {
		floors[i] = form.floor
	}
	return &claim{stopper: s, forms: forms, bet: newBet(len(s.outcomes), s.sequence.first, floors...), least: forms[0].least}
}

// certain reports that the claim is true whatever the attempts past the prefix bring.
func (c *claim) certain() bool {
	s, terms := c.stopper, make([]float64, len(c.forms))
	for c.bet.seen < s.prefix {
		number := s.sequence.Number(c.bet.seen)
		for i, form := range c.forms {
			terms[i] = form.term(number)
		}
		c.least += terms[0] - c.forms[0].lowest(number/s.trials)
		c.bet.see(terms...)
	}
	return c.least > roundoff/2
}

// shown reports that the claim is true. For one that is not, the chance that it ever says so is at most risk.
func (c *claim) shown(risk float64) bool { return c.certain() || c.bet.won(risk) }

// favouring is bet.favour, for a new claim.
func (c *claim) favouring(stake float64) *claim {
	c.bet.favour(stake)
	return c
}

// bet is against a sum's being at most zero. But for some fixed ones at the start, its terms come in random order.
type bet struct {
	terms, fixed, seen int
	stakes             []float64
	tables             []table
	// peak is the most that all bettors together have had, from a start of 1.
	peak float64
}

// table has the bettors on one form of the sum, none of whose terms is below floor.
type table struct {
	floor, soFar float64
	wealth       [len(stakes)]float64
}

func newBet(terms, fixed int, floors ...float64) *bet {
	b := &bet{terms: terms, fixed: fixed, stakes: stakes[:], tables: make([]table, len(floors))}
	// Small stakes need many terms to win anything, so a short run spreads no wealth on them.
	for len(b.stakes) > 3 && b.stakes[len(b.stakes)-1] < 4/math.Sqrt(float64(terms)) {
		b.stakes = b.stakes[:len(b.stakes)-1]
	}
	for i, floor := range floors {
		b.tables[i].floor = floor
		for j := range b.stakes {
			b.tables[i].wealth[j] = 1 / float64(len(floors)*len(b.stakes))
		}
	}
	return b
}

// favour gives most of the wealth to the bettors nearest to a stake. That must be chosen before any term is seen.
func (b *bet) favour(stake float64) {
	const share = 0.8
	nearest := 0
	for j := range b.stakes {
		if math.Abs(stakes[j]-stake) < math.Abs(stakes[nearest]-stake) {
			nearest = j
		}
	}
	for i := range b.tables {
		wealth := b.tables[i].wealth[:]
		floats.Scale(1-share, wealth)
		wealth[nearest] += share / float64(len(b.tables))
	}
}

// see takes the next term, in each form.
func (b *bet) see(terms ...float64) {
	// ruined is the wealth at which a bettor leaves, since arithmetic on still smaller numbers is slow.
	const ruined = 1e-100
	all := 0.0
	for i, term := range terms {
		t := &b.tables[i]
		highestMean, payout := -t.soFar/float64(b.terms-b.seen), 1.0
		if room := highestMean - t.floor; b.seen >= b.fixed && room > roundoff {
			payout = (term - t.floor) / room
		}
		t.soFar += term
		for j, stake := range b.stakes {
			if t.wealth[j] > ruined && b.peak < 1/ruined {
				t.wealth[j] *= 1 - stake + stake*payout
				all += t.wealth[j]
			}
		}
	}
	b.seen++
	b.peak = max(b.peak, all)
}

func (b *bet) won(risk float64) bool { return b.peak*risk >= 1 }
