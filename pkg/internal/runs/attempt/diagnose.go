package attempt

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

// maxShownBytes is how much of a request or reply a diagnosis keeps.
const maxShownBytes = 64 << 10

// Diagnosis is one attempt, with all that a run leaves out.
type Diagnosis struct {
	Scenario string `json:"scenario"`
	// Calls has one entry for each turn that was sent, a failed one included.
	Calls        []RawCall       `json:"calls"`
	Transcript   eval.Transcript `json:"transcript"`
	JudgeAnswers []string        `json:"judge_answers,omitempty"`
	Scores       []eval.Score    `json:"scores"`
	Unchecked    []string        `json:"unchecked,omitempty"`
	// Problems are what would keep a run from measuring, such as a missing permission.
	Problems []string `json:"problems"`
}

// RawCall is the bodies that went to the agent and came back.
type RawCall struct {
	Request string `json:"request"`
	Reply   string `json:"reply"`
}

// Diagnose tries the first selected scenario and stores nothing. Unlike a run, it goes on past a problem, to find the
// next. An error means that it could not begin. progress is told of long waits.
func (hs *Harnesses) Diagnose(ctx context.Context, job runner.Job, scenarios iter.Seq2[runner.Candidate, error], progress func(string)) (Diagnosis, error) {
	ctx, end := hs.Scope(ctx)
	defer end()
	found, err := takeStock(job, scenarios)
	if err != nil {
		return Diagnosis{}, err
	}
	if found.selected == 0 {
		return Diagnosis{}, fault.New(fault.Invalid, "there is no scenario to try; check the dataset, the suite's filter and --id")
	}
	s := found.first
	d := Diagnosis{Scenario: s.ID, Calls: []RawCall{}, Scores: []eval.Score{}, Unchecked: found.unchecked(), Problems: []string{}}
	watched := &watchedAgent{diagnosis: &d}
	h, err := hs.open(ctx, job, found.state, &watched.request, &watched.reply)
	if err != nil {
		return Diagnosis{}, err
	}
	watched.Agent, h.agent = h.agent, watched
	if h.panel.Client != nil {
		h.panel.Client.Watch = func(answer string) { d.JudgeAnswers = append(d.JudgeAnswers, answer) }
	}
	for err := range hs.probe(ctx, h, found) {
		d.problem(err)
	}
	if len(d.Problems) > 0 {
		h.evaluators = slices.DeleteFunc(h.evaluators, (*registry.Compiled).Calls)
	}
	d.problem(d.attempt(ctx, h, s, progress))
	for i, call := range d.Calls {
		d.Calls[i] = RawCall{h.mask.HideInMessage(call.Request), h.mask.HideInMessage(call.Reply)}
	}
	return d, ctx.Err()
}

func (d *Diagnosis) problem(err error) {
	if refusal, ok := errors.AsType[runner.Throttled](err); ok {
		err = fmt.Errorf("%w; a run would wait for up to half an hour, so try again later, or raise the quota", refusal)
	} else if errors.Is(err, runner.ErrLater) {
		err = errors.New("AWS kept throttling; a run would wait and go on, so try again later")
	}
	if err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
}

func (d *Diagnosis) attempt(ctx context.Context, h *harness, s dataset.Scenario, progress func(string)) error {
	t := &d.Transcript
	if err := h.Converse(ctx, s, t, time.Time{}); err != nil {
		return err
	}
	if h.awaitsTrace(t) {
		if h.suite.Agent.Traces.Listen == "" {
			progress("Waiting for the trace of session " + t.SessionID + ", which can take a few minutes")
		}
		if err := h.awaitTrace(ctx, t); err != nil {
			return err
		}
	}
	if t.Stop == eval.StopError {
		return errors.New(t.Error)
	}
	scores, _, err := h.Score(ctx, s, *t, nil, time.Time{})
	d.Scores = append(d.Scores, scores...)
	for _, score := range scores {
		if score.Outcome == eval.Error {
			d.problem(fmt.Errorf("%s: %s", score.Evaluator, score.Reason))
		}
	}
	if err == nil && len(scores) == 0 && len(d.Problems) == 0 {
		err = errors.New("no evaluator applies to this scenario; give it ground truth, or list evaluators in the suite")
	}
	return err
}

func (h *harness) awaitTrace(ctx context.Context, t *eval.Transcript) error {
	for {
		ready, err := h.Collect(ctx, []*eval.Transcript{t})
		if err != nil || ready[0] {
			return err
		}
		if err := retry.Sleep(ctx, h.collector.Pause()); err != nil {
			return err
		}
	}
}

// watchedAgent copies each exchange into a diagnosis.
type watchedAgent struct {
	agent.Agent
	diagnosis      *Diagnosis
	request, reply excerpt
}

func (w *watchedAgent) Send(ctx context.Context, call *agent.Call) (agent.Reply, error) {
	w.request, w.reply = excerpt{}, excerpt{}
	reply, err := w.Agent.Send(ctx, call)
	if !errors.Is(err, agent.ErrBusy) {
		w.diagnosis.Calls = append(w.diagnosis.Calls, RawCall{w.request.String(), w.reply.String()})
	}
	return reply, err
}

func (w *watchedAgent) StopSession(ctx context.Context, sessionID string) error {
	stopper, ok := w.Agent.(agent.SessionStopper)
	if !ok {
		return nil
	}
	err := stopper.StopSession(ctx, sessionID)
	if err != nil && len(w.diagnosis.Transcript.Turns) > 0 {
		w.diagnosis.problem(fmt.Errorf("the session could not be stopped, so a run would leave its sessions to idle out: %w", err))
	}
	return err
}

// excerpt keeps the start of what is written to it.
type excerpt struct {
	kept  []byte
	total int
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.kept = append(e.kept, p[:min(len(p), maxShownBytes-len(e.kept))]...)
	e.total += len(p)
	return len(p), nil
}

func (e *excerpt) String() string {
	text := strings.ToValidUTF8(string(e.kept), "\uFFFD")
	if e.total > len(e.kept) {
		text += fmt.Sprintf("… (%d more bytes)", e.total-len(e.kept))
	}
	return text
}
