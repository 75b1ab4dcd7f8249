package verdict

import "math"

// This file holds the arithmetic of repeated trials. The unit of evidence is the scenario:
// its trials resemble each other, so pooling them would overstate what is known.

// Count is how many of one scenario's trials passed.
type Count struct{ Passes, Trials int }

func (c Count) rate() float64 { return float64(c.Passes) / float64(max(c.Trials, 1)) }

// z95 is how many standard errors a 95% interval reaches to each side.
const z95 = 1.959963984540054

// PassHatK returns, for k = 1..trials, the chance that k trials of a scenario all pass, averaged over scenarios.
// byPasses[c] is how many scenarios passed c times, for c = 0..trials.
func PassHatK(byPasses []int) []float64 {
	trials := len(byPasses) - 1
	means, scenarios := make([]float64, trials), 0
	for passes, count := range byPasses {
		scenarios += count
		chance := 1.0 // C(passes, k) / C(trials, k), built up factor by factor
		for k := range passes {
			chance *= float64(passes-k) / float64(trials-k)
			means[k] += chance * float64(count)
		}
	}
	for k := range means {
		means[k] /= float64(max(scenarios, 1))
	}
	return means
}

// Rate accumulates a pass rate, one scenario at a time.
type Rate struct {
	scenarios, passes, trials              float64
	passesSquared, products, trialsSquared float64
}

// Add counts one scenario.
func (r *Rate) Add(c Count) {
	passes, trials := float64(c.Passes), float64(c.Trials)
	r.scenarios++
	r.passes += passes
	r.trials += trials
	r.passesSquared += passes * passes
	r.products += passes * trials
	r.trialsSquared += trials * trials
}

// Mean returns the share of trials that passed, or 0 if there were none.
func (r Rate) Mean() float64 { return r.passes / max(r.trials, 1) }

// StandardError returns the mean's standard error, clustered by scenario. It is 0 below two scenarios.
func (r Rate) StandardError() float64 {
	if r.scenarios < 2 || r.trials == 0 {
		return 0
	}
	p := r.Mean()
	residuals := max(0, r.passesSquared-2*p*r.products+p*p*r.trialsSquared)
	return math.Sqrt(residuals*r.scenarios/(r.scenarios-1)) / r.trials
}

// Interval returns the mean's 95% Wilson interval, which never has zero width. The sample size is the number of
// independent trials that would give the same standard error, kept between the numbers of scenarios and of trials.
func (r Rate) Interval() [2]float64 {
	if r.trials == 0 {
		return [2]float64{0, 1}
	}
	const z = z95
	p, n := r.Mean(), r.scenarios
	if se := r.StandardError(); se > 1e-7 { // any less is rounding: the scenarios all came out alike
		n = min(max(p*(1-p)/(se*se), r.scenarios), r.trials)
	}
	centre := (p + z*z/(2*n)) / (1 + z*z/n)
	reach := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	return [2]float64{max(0, min(p, centre-reach)), min(1, max(p, centre+reach))}
}

// Kappa returns Cohen's kappa for two raters, where table[a][b] counts the cases that they rated a and b.
// ok is false when it is undefined: there are no cases, or both always gave the same one rating.
func Kappa(table [2][2]int) (kappa float64, ok bool) {
	a, b, c, d := float64(table[0][0]), float64(table[0][1]), float64(table[1][0]), float64(table[1][1])
	spread := (a+b)*(b+d) + (a+c)*(c+d)
	if spread == 0 {
		return 0, false
	}
	return 2 * (a*d - b*c) / spread, true
}
