package runner

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/trace"
)

// ErrLater means that the work is sound but cannot go on in this invocation: time is short, or a model is
// throttling. The runner keeps the transcript and comes back to it.
var ErrLater = errors.New("continue in a later invocation")

// Throttled is the ErrLater of work that a service refused for now.
type Throttled struct {
	// Cause says who refused, in that service's words.
	Cause error
}

func (t Throttled) Error() string { return t.Cause.Error() }

// Unwrap hides Cause, whose codes are no concern of those who only wait.
func (Throttled) Unwrap() error { return ErrLater }

// Job is what a harness is built for.
type Job struct {
	Project string
	Suite   eval.Suite
	Layout  dataset.Layout
	// Media returns the content behind a dataset.MediaScheme URL.
	Media func(ctx context.Context, url string) ([]byte, error)
	// ScoreOnly means that no conversation will be held, so the agent and the actor are not needed.
	ScoreOnly bool
	// SkipJudges spares the judges an attempt that a free check has failed, unless a rule needs their scores.
	SkipJudges bool
	// Judgements is for a judge that has Cache set.
	Judgements evaluator.Cache
	// Dry asks Prepare to call nothing, not even to try the models.
	Dry bool
	// Lane is where the lanes of a run share what they find in the logs. It is set only for Open.
	Lane *trace.Lane
	// Lanes is how many the run has, if Lane is set.
	Lanes int
}

// Candidate is one scenario of the dataset, and whether the run's filter keeps it.
type Candidate struct {
	Scenario dataset.Scenario
	Selected bool
}

// Preparation is what Prepare learned. State is stored with the run and handed to Open.
type Preparation struct {
	Setup eval.Setup
	Calls eval.Calls
	State json.RawMessage
}

// Harnesses connects runs to agents, actors and evaluators.
type Harnesses interface {
	// Admit makes no call. It refuses a suite whose evaluators are malformed (Invalid) or that names an agent,
	// model or secret which the project may not use (Forbidden), and returns it with its target resolved.
	// Admitting its own result changes nothing.
	Admit(project string, suite eval.Suite) (eval.Suite, error)
	// Prepare reads all of scenarios, once, and tries the models, without calling the agent.
	// An Invalid error refuses the run; any other stops it.
	Prepare(ctx context.Context, job Job, scenarios iter.Seq2[Candidate, error]) (Preparation, error)
	// Open returns the harness for one invocation of one lane.
	Open(ctx context.Context, job Job, state json.RawMessage) (Harness, error)
}

// Harness holds and scores conversations. It is safe for concurrent use.
//
// Trouble with one attempt goes into its transcript or its scores. A returned error is ErrLater, or ctx's
// error, or else fatal: it stops the run, with its text as the reason.
//
// until is when the invocation must be done with the work, or zero. A turn is begun only if its timeout fits.
type Harness interface {
	// Converse starts or continues t, which is zero at first, and sets t.Stop. It never repeats a turn.
	// After ErrLater, t is a checkpoint.
	Converse(ctx context.Context, s dataset.Scenario, t *eval.Transcript, until time.Time) error
	// Collect adds tool calls from traces to finished transcripts, and reports which can be scored: those whose
	// trace is complete or past waiting for. It may note its progress in the others, which are stored again.
	// It is called only if the suite's agent has Traces.
	Collect(ctx context.Context, ts []*eval.Transcript) (ready []bool, err error)
	// Score runs the evaluators that apply to s on a conversation that has ended. If it ended in an error, there are
	// scores only if the completed turns broke a rule.
	// The spend is the judge's, and counts even with an error. With an error, the scores are those given so far:
	// passed back as kept, they are not paid for again.
	Score(ctx context.Context, s dataset.Scenario, t eval.Transcript, kept []eval.Score, until time.Time) ([]eval.Score, eval.Spend, error)
}
