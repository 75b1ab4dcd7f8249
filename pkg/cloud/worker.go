package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/runner"
)

// checkpointTime is kept back from an invocation, to store the conversations that are under way.
const checkpointTime = 45 * time.Second

// stepEvent is what the state machine sends.
type stepEvent struct {
	Step string `json:"step"`
	runner.Task
	// Failure is what a Catch caught, for the steps stop and abort.
	Failure struct{ Error, Cause string } `json:"failure"`
}

// stepResult has every field that the state machine reads, always: a missing one would fail it past any Catch.
type stepResult struct {
	runner.Step
	Lanes   []runner.Task `json:"lanes"`
	Verdict eval.Outcome  `json:"verdict,omitempty"`
}

// Worker takes the steps of the run state machine.
func Worker(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	return lambda.NewHandler(func(ctx context.Context, event stepEvent) (stepResult, error) {
		began := time.Now()
		result, err := takeStep(ctx, w.Runner, event)
		if err != nil {
			return result, fmt.Errorf("%s run %s: %w", event.Step, event.Run, err)
		}
		slog.InfoContext(ctx, "step", "step", event.Step, "run", event.Run, "lane", event.Lane, "done", result.Done, "ms", time.Since(began).Milliseconds())
		return result, nil
	}), nil
}

func takeStep(ctx context.Context, r *runner.Runner, event stepEvent) (result stepResult, err error) {
	result.Lanes, result.Done = []runner.Task{}, true
	switch event.Step {
	case "plan":
		var lanes int
		lanes, err = r.Plan(ctx, event.Ref)
		for lane := range lanes {
			result.Lanes = append(result.Lanes, runner.Task{Ref: event.Ref, Lane: lane})
		}
	case "work":
		result.Step, err = r.Work(ctx, event.Task, workUntil(ctx))
	case "stop":
		err = r.Abort(ctx, event.Ref, event.reason())
	case "abort":
		if err = r.Abort(ctx, event.Ref, event.reason()); err != nil {
			break
		}
		fallthrough
	case "finish":
		var run eval.Run
		run, err = r.Finish(ctx, event.Ref)
		result.Verdict = run.Verdict
	default:
		err = fmt.Errorf("there is no step %q", event.Step)
	}
	return result, err
}

func workUntil(ctx context.Context) time.Time {
	deadline, ok := ctx.Deadline()
	if !ok {
		return time.Time{}
	}
	return deadline.Add(-min(checkpointTime, time.Until(deadline)/4))
}

// reason words a failure for the run. A function's error arrives as JSON, and Step Functions' own as text.
func (e stepEvent) reason() string {
	var cause struct{ ErrorMessage string }
	if json.Unmarshal([]byte(e.Failure.Cause), &cause) != nil {
		cause.ErrorMessage = e.Failure.Cause
	}
	return fmt.Sprintf("a step of the run kept failing (%s: %.400s); see the worker function's log, then `evalgate run retry %s`",
		e.Failure.Error, cause.ErrorMessage, e.Run)
}
