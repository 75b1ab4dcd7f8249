package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

// evalDry shows what each suite's run would take. With --json that is one object, or a list for several suites.
func (a *app) evalDry(ctx context.Context, c *client.Client, name string, suites ...*suiteFile) error {
	plans := make([]eval.DryRun, len(suites))
	for i, s := range suites {
		var err error
		if plans[i], err = c.DryRun(ctx, name, s.request); err != nil {
			return err
		}
	}
	text := func(w io.Writer) {
		for _, plan := range plans {
			writeDryRun(w, plan)
		}
		fmt.Fprintln(w, "Nothing was called. Tokens and cost are estimates, and stopping early or the judge's cache would lower them.")
	}
	if len(plans) == 1 {
		return a.print(plans[0], text)
	}
	return a.print(plans, text)
}

func writeDryRun(w io.Writer, plan eval.DryRun) {
	version := "draft"
	if plan.Version > 0 {
		version = strconv.Itoa(plan.Version)
	}
	calls, tokens := plan.Calls, plan.Estimate.Agent.Plus(plan.Estimate.Actor).Plus(plan.Estimate.Judge)
	asRun := eval.Run{Summary: eval.Summary{Spend: plan.Estimate}, Setup: eval.Setup{Priced: plan.Priced}}
	fmt.Fprintf(w, "DRY RUN: %s on %s@%s\n", plan.Suite, plan.Dataset, version)
	fmt.Fprintf(w, "  Attempts\t%d (%s, %s each)\n", plan.Attempts, verdict.Plural(plan.Scenarios, "scenario"), verdict.Plural(plan.Trials, "trial"))
	fmt.Fprintf(w, "  Calls\t%d to the agent, %d to the judge, %d to the simulated user, %d to other evaluators\n",
		calls.Agent, calls.Judge, calls.Actor, calls.Evaluators)
	fmt.Fprintf(w, "  Tokens\t%d in, %d out\n", tokens.Input, tokens.Output)
	fmt.Fprintf(w, "  Cost\t%s\n", asRun.CostText())
	if drop := plan.Detectable; drop.Baseline != nil {
		fmt.Fprintf(w, "  Detectable drop\t%s, if the agent is as steady as in %s\n", dropText(drop.Baseline), plan.Baseline)
	} else {
		fmt.Fprintf(w, "  Detectable drop\t%s for a steady agent, %s for an erratic one\n", dropText(drop.Steady), dropText(drop.Erratic))
	}
	for _, truth := range plan.Unchecked {
		fmt.Fprintf(w, "  Note: no evaluator checks %s\n", truth)
	}
	fmt.Fprintln(w)
}

func dropText(drop *float64) string {
	if drop == nil {
		return "none"
	}
	return fmt.Sprintf("about %.3g points", 100**drop)
}
