package verdict

import (
	"math"

	"evalgate/pkg/eval"
)

// tolerance forecasts a comparison that has max_drop. Its sums are those of flips, for the whole run.
type tolerance struct {
	*Stopper
	before      []Count
	most, alpha float64
	// weights has each scenario's matches for each of its attempts.
	weights         []float64
	matches, paired float64
}

func (s *Stopper) newTolerance(before []Count, most, alpha float64) tolerance {
	t := tolerance{Stopper: s, before: before, most: most, alpha: alpha, weights: make([]float64, len(before))}
	for i, count := range before {
		matches := float64(min(count.Trials, s.trials))
		t.weights[i] = matches / float64(s.trials)
		t.matches += matches
		t.paired += min(matches, 1)
	}
	return t
}

// forecasts returns those of max_drop, and of the baseline rule in place of strict, which knows no tolerance.
func (t tolerance) forecasts(strict forecast, level float64) []forecast {
	share, stake := t.ifUnchanged()
	losesAtMost := func(limit float64) *claim { return t.netLoss(-1, limit, share).favouring(stake) }
	withoutNoise := t.largestTolerated(0)
	beyond, within := t.netLoss(1, withoutNoise, baselineShares...), losesAtMost(withoutNoise)
	// The first test is implied by the second, and spares its work.
	ruledOut := func() bool { return within.shown(t.passRisk()) && t.dropRuledOut(losesAtMost) }
	broken := func(risk float64) bool {
		// It takes both to fail the rule, so each may use all of the risk.
		return beyond.shown(risk) && strict.broken(risk) || t.surelyBrokeTooMany(level)
	}
	return []forecast{{name: "max_drop", holds: ruledOut}, {name: "baseline", holds: t.fewBroke, broken: broken}}
}

// ifUnchanged returns the share of the baseline's rate to set each attempt against, and the stake, that would soonest
// rule out the drop if the agent were the baseline's. They bear only on how soon, and not on the risk.
func (t tolerance) ifUnchanged() (share, stake float64) {
	var rate, square, flipped, noise float64
	for i, count := range t.before {
		weight := t.weights[i] * float64(t.trials) / t.matches
		rate += weight * count.rate()
		square += weight * count.rate() * count.rate()
		flipped += weight * count.flakiness()
		noise += weight * count.flakiness() / float64(max(count.Trials, 1))
	}
	// share is how much of the difference between the baseline's scenarios is not noise.
	share = max(1-noise/max(square-rate*rate, roundoff), 0)
	variance, spare := flipped+share*noise, max(t.largestTolerated(flipped*t.matches)/t.matches, roundoff)
	return share, (share + (1-share)*rate) * spare / (variance + spare*spare)
}

// largestTolerated returns the most passes that the run can lose, net of so many that it gains, with a drop of over
// most still ruled out. It falls as the gains rise, since they are noise.
func (t tolerance) largestTolerated(fixed float64) float64 {
	low, high := -fixed, t.most*t.matches
	for range 25 {
		lost := (low + high) / 2
		if (flips{matches: t.matches, broken: fixed + lost, fixed: fixed}).largestDrop(t.alpha) <= t.most {
			low = lost
		} else {
			high = lost
		}
	}
	return low
}

// netLoss claims that the run loses more passes than limit, or with a direction
// of -1 fewer. Errors count as failures, as they do in the bound on the drop.
func (t tolerance) netLoss(direction, limit float64, shares ...float64) *claim {
	var forms []sum
	for _, share := range shares {
		rest := 0.0
		for i, count := range t.before {
			rest += t.weights[i] * (1 - share) * count.rate() * float64(t.trials)
		}
		loss := func(i int, passed float64) float64 {
			return direction * t.weights[i] * (share*t.before[i].rate() - passed)
		}
		term := func(number int) float64 { return loss(number/t.trials, passAsOne(t.outcomes[number])) }
		forms = append(forms, t.newSum(direction*(limit-rest), term, func(i int) float64 { return min(loss(i, 0), loss(i, 1)) }))
	}
	return t.newClaim(forms...)
}

// dropRuledOut first bounds the passes that the run will gain, and then shows that it loses no more than that allows.
func (t tolerance) dropRuledOut(losesAtMost func(limit float64) *claim) bool {
	gainsRisk := t.passRisk() / 10
	gain := func(scenario int) float64 { return t.weights[scenario] * (1 - t.before[scenario].rate()) }
	gained := func(number int) float64 { return gain(number/t.trials) * passAsOne(t.outcomes[number]) }
	var average, square float64
	ran, all := float64(t.prefix), float64(len(t.outcomes))
	for place := range t.prefix {
		one := gained(t.sequence.Number(place))
		average += one / ran
		square += one * one / ran
	}
	// Any bound would be sound. This one is about the tightest that the bet can show.
	evidence := 4 - math.Log(gainsRisk)
	gains := all * (average + max(math.Sqrt(2*evidence*max(square-average*average, 0)*(1/ran-1/all)), 1.2*evidence/ran))
	fewer := t.newSum(-gains, func(number int) float64 { return -gained(number) }, func(i int) float64 { return -gain(i) })
	return losesAtMost(t.largestTolerated(gains)).shown(t.passRisk()-gainsRisk) && t.newClaim(fewer).shown(gainsRisk)
}

// fewBroke reports that no more scenarios will have broken than max_drop allows.
//
// It samples scenarios, in the order in which they had their first trial, and counts each that may have broken. A flaky
// agent has many of those, so it also tries the order in which they had their second.
func (t tolerance) fewBroke() bool {
	orders := make([][]int, min(t.trials, 2))
	seen := make([]int, len(t.before))
	for place := range t.prefix {
		scenario := t.sequence.Number(place) / t.trials
		if seen[scenario] < len(orders) {
			orders[seen[scenario]] = append(orders[seen[scenario]], scenario)
		}
		seen[scenario]++
	}
	allowed := t.most * t.paired / float64(len(t.before))
	for _, order := range orders {
		few := newBet(len(t.before), t.sequence.first/t.trials, allowed-1)
		for _, scenario := range order {
			if broke(t.before[scenario], t.tally.scenarios[scenario].Tally) {
				few.see(allowed - 1)
			} else {
				few.see(allowed)
			}
		}
		if few.won(t.passRisk() / float64(len(orders))) {
			return true
		}
	}
	return false
}

// surelyBrokeTooMany reports that the test on drops will fail the rule, whatever the attempts still to come bring.
func (t tolerance) surelyBrokeTooMany(level float64) bool {
	broken := 0.0
	for i, count := range t.before {
		if after := t.tally.scenarios[i].Tally; after == (eval.Tally{Failed: t.trials}) && broke(count, after) {
			broken++
		}
	}
	if broken/t.paired <= t.most {
		return false
	}
	drops, _ := Drops(t.atBest(t.before))
	return drops < level*dropsShare
}
