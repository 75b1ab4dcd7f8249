package runner

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

func (w *worker) openParent(ctx context.Context) error {
	parent, err := w.runner.load(ctx, Ref{w.task.UID, w.rec.Run.Parent})
	if err != nil {
		return err
	}
	w.annotations = map[int][]eval.Annotation{}
	for _, a := range w.order.Annotations {
		w.annotations[a.Attempt] = append(w.annotations[a.Attempt], a)
	}
	w.parent, err = w.runner.reader(ctx, parent.Value)
	return err
}

// inherit returns the parent's result if the child keeps it. Otherwise it gives p the attempt's history, and the
// parent's transcript if that only needs scoring again.
func (w *worker) inherit(ctx context.Context, s dataset.Scenario, p *parked) (kept *result, err error) {
	old, err := w.parent.result(ctx, w.parentNumber(p.Number))
	if err != nil {
		return nil, err
	}
	var overruled []eval.Annotation
	for _, score := range old.Scores {
		if score.Overruled != nil {
			overruled = append(overruled, *score.Overruled)
		}
	}
	overruled = append(overruled, w.annotations[old.Number]...)
	for i := range overruled {
		overruled[i].Attempt = p.Number
	}
	p.Retries, p.EarlierTimeoutsMS = old.Retries, old.EarlierTimeoutsMS
	if w.order.Rescore {
		kept, err = w.inheritToRescore(ctx, s, p, old, overruled)
	} else {
		kept, err = w.inheritToRetry(ctx, s, p, old, overruled)
	}
	if kept != nil {
		kept.Number = p.Number
	}
	return kept, err
}

func (p *parked) share(old result, t eval.Transcript, overruled []eval.Annotation) {
	p.Transcript, p.Shared, p.Expected, p.Overruled = t, old.Transcripts, old.Expected, overruled
	p.Restarts, p.Billed = old.Restarts, t.Spend.Cost
}

func (w *worker) inheritToRescore(ctx context.Context, s dataset.Scenario, p *parked, old result, overruled []eval.Annotation) (*result, error) {
	t, err := w.parent.transcript(ctx, old)
	if err != nil || t == nil || t.Stop == "" {
		return &old, err
	}
	if overruled != nil {
		part, i, err := w.parent.place(ctx, old.Number)
		if err != nil {
			return nil, err
		}
		if !verdict.Alike(part.Scenarios[i/w.rec.Run.Trials], verdict.Describe(w.order.Suite, s)) {
			overruled = nil // they were about other ground truth
		}
	}
	var expected []string
	for _, turn := range s.Turns {
		expected = append(expected, turn.Expected)
	}
	if expect(t, expected) {
		old.Expected = expected
	}
	p.share(old, *t, overruled)
	return nil, nil
}

func (w *worker) inheritToRetry(ctx context.Context, s dataset.Scenario, p *parked, old result, overruled []eval.Annotation) (*result, error) {
	if len(old.Scores) > 0 {
		old.Scores = w.overrule(old.Scores, overruled)
		old.Outcome, old.Reason = verdict.DecideAttempt(old.Attempt)
	}
	if old.Outcome != eval.Error && !slices.ContainsFunc(old.Scores, w.gateLacks) {
		return &old, nil
	}
	t, err := w.parent.transcript(ctx, old)
	if err != nil {
		return nil, err
	}
	brokeOff := t != nil && t.Stop == eval.StopError
	if brokeOff && len(old.Scores) == 0 && !w.parent.rec.Detailed {
		// The parent did not score the turns before the error, and a new conversation must not bury what they did.
		if old.Scores, _, err = w.harness.Score(ctx, s, *t, nil, w.until); err != nil {
			return nil, err
		}
		old.BrokeOff = t.Error
		old.Outcome, old.Reason = verdict.DecideAttempt(old.Attempt)
	}
	agent := w.order.Suite.Agent
	scorable := t != nil && t.Stop != "" && !brokeOff && (t.ToolsKnown || agent.Tools == "" && agent.Traces == nil)
	switch {
	case scorable:
		p.share(old, *t, overruled)
		p.Settled = slices.DeleteFunc(slices.Clone(old.Scores), func(s eval.Score) bool { return s.Outcome == eval.Error })
	case old.Outcome != eval.Error:
		return &old, nil
	case old.TimedOut:
		p.EarlierTimeoutsMS = slices.Concat(old.EarlierTimeoutsMS, []int64{old.LatencyMS})
	}
	if old.Reason != noResult {
		p.Retries++
	}
	return nil, nil
}

// gateLacks reports an error by an evaluator that has rules of its own, which need the score whatever the attempt's outcome.
func (w *worker) gateLacks(score eval.Score) bool {
	gate := w.order.Suite.Gate
	return score.Outcome == eval.Error && gate != nil && gate.Evaluators[score.Evaluator] != eval.EvaluatorGate{}
}

// settle returns an attempt's new scores, with what an earlier try or a person has already decided in their place.
func (w *worker) settle(scores []eval.Score, p *parked) []eval.Score {
	for _, settled := range p.Settled {
		if i := slices.IndexFunc(scores, func(s eval.Score) bool { return s.Evaluator == settled.Evaluator }); i >= 0 {
			scores[i] = settled
		} else {
			scores = append(scores, settled)
		}
	}
	return w.overrule(scores, p.Overruled)
}

// overrule returns the scores with people's verdicts in place of the evaluators'. Later annotations win.
func (w *worker) overrule(scores []eval.Score, annotations []eval.Annotation) []eval.Score {
	if len(annotations) == 0 {
		return scores
	}
	scores = slices.Clone(scores)
	for _, a := range annotations {
		i := slices.IndexFunc(scores, func(s eval.Score) bool { return s.Evaluator == a.Evaluator })
		if i < 0 || slices.Contains(w.order.ChangedEvaluators, a.Evaluator) {
			continue
		}
		a.Original = scores[i].Original()
		scores[i].Outcome, scores[i].Overruled = a.Outcome, &a
	}
	return scores
}
