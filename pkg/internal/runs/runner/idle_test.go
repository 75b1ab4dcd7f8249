package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/runner"
)

// refused is harnesses whose agent is always throttled, without the real ones' seconds of backing off.
type refused struct {
	runner.Harnesses
	runner.Harness
}

func (r refused) Open(context.Context, runner.Job, json.RawMessage) (runner.Harness, error) {
	return r, nil
}

func (refused) Converse(context.Context, dataset.Scenario, *eval.Transcript, time.Time) error {
	return runner.Throttled{Cause: errors.New("too many live sessions")}
}

func TestARunThatGetsNowhereSaysWhatRefusedIt(t *testing.T) {
	h := lt.Open(t, stepwise)
	h.Runner.Harnesses = refused{Harnesses: h.Runner.Harnesses}
	h.Publish(t, "d", lt.Scenarios(1))
	task := planned(t, h, lt.NewAgent(t, answersOK).Suite(""))
	for range 200 {
		if lt.Must(h.Runner.Work(t.Context(), task, time.Time{}))(t).Done {
			break
		}
	}
	wantRun(t, lt.Must(h.Runner.Finish(t.Context(), task.Ref))(t), eval.Stopped, eval.Error, eval.Tally{Errors: 1}, "half an hour: too many live sessions")
}
