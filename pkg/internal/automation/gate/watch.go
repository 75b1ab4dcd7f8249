package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// Execution is one pass of a pipeline. The zero value stands for one that is not known.
type Execution struct {
	Pipeline string `json:"pipeline,omitempty"`
	ID       string `json:"id,omitempty"`
}

// Pipelines knows what has become of executions.
type Pipelines interface {
	// Stopped reports that the execution will not go on, whatever the gate answers.
	Stopped(context.Context, Execution) (bool, error)
}

// maxSilence is past the twenty minutes after which CodePipeline fails an action that has no answer.
const maxSilence = 25 * time.Minute

const watchPartition = "gated"

// watched is the record of a run that a pipeline waits for.
type watched struct {
	runner.Ref
	Execution Execution `json:"execution,omitzero"`
	// Asked is when the pipeline last asked about the run.
	Asked time.Time `json:"asked"`
}

func (w watched) key() store.Key {
	return store.Key{Table: store.Runs, Partition: watchPartition, Sort: w.UID + "#" + w.Run}
}

// Watch cancels the runs that no pipeline waits for any more.
type Watch struct {
	Runner    *runner.Runner
	Pipelines Pipelines
}

// note records that a pipeline still waits for a run, unless its execution has been stopped.
func (w Watch) note(ctx context.Context, t catalog.Target, run string, execution Execution) error {
	d, err := w.Runner.Catalog.Find(ctx, t)
	if err != nil {
		return err
	}
	entry := watched{runner.Ref{UID: d.UID, Run: run}, execution, w.Runner.Now()}
	if err := w.Runner.Store.Commit(ctx, store.Put(entry.key(), store.AnyTag, entry)); err != nil {
		return err
	}
	return w.tend(ctx, entry)
}

// Tend looks at every such run. An abandoned action sends the gate nothing more, so something else has to call this.
func (w Watch) Tend(ctx context.Context) error {
	var failures []error
	for doc, err := range store.Scan[watched](ctx, w.Runner.Store, store.Query{Table: store.Runs, Partition: watchPartition}) {
		if err == nil {
			err = w.tend(ctx, doc.Value)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (w Watch) tend(ctx context.Context, entry watched) error {
	var reason string
	switch {
	case w.Runner.Now().Sub(entry.Asked) > maxSilence:
		reason = fmt.Sprintf("the run was cancelled because its pipeline had not asked about it for %.0f minutes", maxSilence.Minutes())
	case w.stopped(ctx, entry):
		reason = fmt.Sprintf("the run was cancelled because execution %s of pipeline %s was stopped", entry.Execution.ID, entry.Execution.Pipeline)
	default:
		return nil
	}
	if err := w.Runner.Withdraw(ctx, entry.Ref, reason); err != nil {
		return err
	}
	return w.Runner.Store.Commit(ctx, store.Write{Key: entry.key(), Expect: store.AnyTag, Delete: true})
}

// stopped takes no failure to find out for a stop: the run of a pipeline in another account must go on.
func (w Watch) stopped(ctx context.Context, entry watched) bool {
	if entry.Execution == (Execution{}) {
		return false
	}
	stopped, err := w.Pipelines.Stopped(ctx, entry.Execution)
	if err != nil {
		slog.WarnContext(ctx, "could not look at the pipeline's execution", "run", entry.Run, "error", err)
	}
	return stopped
}
