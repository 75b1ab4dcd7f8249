package client

import (
	"cmp"
	"context"
	"sync"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/verdict"
)

// RunComparison is some runs, and how each after the first compares with the first.
type RunComparison struct {
	Runs        []eval.Run        `json:"runs"`
	Comparisons []eval.Comparison `json:"comparisons"`
	// Agreements has one for each run whose transcripts have labels.
	Agreements []eval.Agreement `json:"agreements,omitempty"`
}

// CompareRuns compares finished runs with the first of them, as the gate would, and lists every scenario that changed.
// alpha is the p-value below which a drop is a regression, such as eval.DefaultAlpha.
func (c *Client) CompareRuns(ctx context.Context, ids []string, alpha float64) (RunComparison, error) {
	if len(ids) < 2 {
		return RunComparison{}, fault.New(fault.Invalid, "a comparison needs two runs or more")
	}
	if valid := alpha > 0 && alpha < 1; !valid {
		return RunComparison{}, fault.New(fault.Invalid, "alpha is %g; give a value between 0 and 1, such as 0.05", alpha)
	}
	readBaseline := sync.OnceValues(func() (verdict.Side, error) { return c.runSide(ctx, ids[0]) })
	go func() { _, _ = readBaseline() }() // beside the first candidate; its result is taken below
	result := RunComparison{Runs: make([]eval.Run, len(ids))}
	for i, id := range ids[1:] {
		candidate, candidateErr := c.runSide(ctx, id)
		baseline, baselineErr := readBaseline()
		if err := cmp.Or(baselineErr, candidateErr); err != nil {
			return RunComparison{}, err
		}
		result.Runs[0], result.Runs[1+i] = baseline.Run, candidate.Run
		result.Comparisons = append(result.Comparisons, verdict.Compare(baseline, candidate, alpha))
	}
	for _, id := range ids {
		agreement, err := c.Agreement(ctx, id)
		if err != nil {
			return RunComparison{}, err
		}
		if agreement.Labels > 0 {
			result.Agreements = append(result.Agreements, agreement)
		}
	}
	return result, nil
}

func (c *Client) runSide(ctx context.Context, id string) (verdict.Side, error) {
	run, err := c.Run(ctx, id)
	if err != nil {
		return verdict.Side{}, err
	}
	if run.Status == eval.Running {
		return verdict.Side{}, fault.New(fault.Conflict, "run %s has not finished; wait for it, or resume or cancel it", id)
	}
	side := verdict.Side{Run: run, Scenarios: make([]eval.ScenarioResult, 0, min(max(run.Scenarios, 0), dataset.MaxItems))}
	for scenario, err := range c.Scenarios(ctx, id) {
		if err != nil {
			return verdict.Side{}, err
		}
		side.Scenarios = append(side.Scenarios, scenario)
	}
	return side, nil
}
