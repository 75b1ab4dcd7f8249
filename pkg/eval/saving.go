package eval

// Stopping says whether a run may end before all of its attempts have run.
type Stopping string

// The settings. The zero value means StopNever.
const (
	StopNever Stopping = "never"
	// StopEarly ends a run once the rest could change its verdict only with a chance of at most 1%.
	StopEarly Stopping = "early"
)

// DryRun is what a run would take. Nothing was called to find it out.
type DryRun struct {
	Dataset string `json:"dataset"`
	// Version is 0 for the draft.
	Version   int    `json:"version"`
	Suite     string `json:"suite"`
	Scenarios int    `json:"scenarios"`
	Trials    int    `json:"trials"`
	Attempts  int    `json:"attempts"`
	// Calls and Estimate are for the whole run. Stopping early and the judge's cache only lower them.
	Calls    Calls `json:"calls"`
	Estimate Spend `json:"estimate"`
	// Priced and Unchecked are as in Setup.
	Priced    []string `json:"priced,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	// Baseline is the run that the gate would compare with.
	Baseline   string     `json:"baseline,omitempty"`
	Detectable Detectable `json:"detectable_drop"`
}

// Calls counts the calls to each party. A simulated conversation is taken to use half of its turns.
type Calls struct {
	Agent int `json:"agent"`
	Actor int `json:"actor"`
	Judge int `json:"judge"`
	// Evaluators counts the scores that come from functions and services.
	Evaluators int `json:"evaluators"`
}

// Detectable is the smallest drop in pass rate that a comparison finds four times in five, which depends on the agent.
// Each is nil if no drop would show.
type Detectable struct {
	// Steady is for an agent that always gives a scenario the same outcome, and Erratic for one that passes each half the time.
	Steady  *float64 `json:"steady,omitempty"`
	Erratic *float64 `json:"erratic,omitempty"`
	// Baseline is for one as steady as the baseline's. It is also nil without a baseline of several trials.
	Baseline *float64 `json:"baseline,omitempty"`
}

func (v *validator) saving(s Suite) {
	v.require(s.Stop == "" || s.Stop == StopNever || s.Stop == StopEarly, "stop", "is %.40q; write early or never", s.Stop)
	v.require(s.Actor == nil || !s.Actor.Cache, "actor.cache", "applies only to the judge, since a simulated user should vary; remove it")
}
