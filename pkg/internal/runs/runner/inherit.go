package runner

import (
	"context"
	"slices"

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

// inherit returns the parent's result if the child keeps it. Otherwise it gives p the parent's transcript,
// if that only needs scoring again.
func (w *worker) inherit(ctx context.Context, p *parked) (kept *result, err error) {
	old, err := w.parent.result(ctx, p.Number)
	if err != nil {
		return nil, err
	}
	var overruled []eval.Annotation
	for _, score := range old.Scores {
		if score.Overruled != nil {
			overruled = append(overruled, *score.Overruled)
		}
	}
	overruled = append(overruled, w.annotations[p.Number]...)
	if !w.order.Rescore && len(old.Scores) > 0 {
		old.Scores = w.overrule(old.Scores, overruled)
		old.Outcome, old.Reason = verdict.Decide(old.Scores)
	}
	if !w.order.Rescore && old.Outcome != eval.Error {
		return &old, nil
	}
	t, err := w.parent.transcript(ctx, old)
	if err != nil {
		return nil, err
	}
	agent := w.order.Suite.Agent
	ended := t != nil && t.Stop != "" && t.Stop != eval.StopError
	switch {
	case ended && (w.order.Rescore || t.ToolsKnown || agent.Tools == "" && agent.Traces == nil):
		p.Transcript, p.Shared, p.Overruled = *t, old.Transcripts, overruled
		p.Restarts, p.Billed = old.Restarts, t.Spend.Cost
	case w.order.Rescore:
		return &old, nil
	}
	return nil, nil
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
		a.Original = originalOutcome(scores[i])
		scores[i].Outcome, scores[i].Overruled = a.Outcome, &a
	}
	return scores
}

func originalOutcome(s eval.Score) eval.Outcome {
	if s.Overruled != nil {
		return s.Overruled.Original
	}
	return s.Outcome
}
