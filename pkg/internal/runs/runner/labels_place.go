package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/verdict"
)

// placeLabels finds each label's transcript, and returns the labels in order. One that cannot be placed refuses all.
func (r *Runner) placeLabels(ctx context.Context, rd *reader, labels []eval.Label) ([]storedLabel, error) {
	if len(labels) > eval.MaxLabels {
		return nil, errTooManyLabels(len(labels))
	}
	scenarios, err := r.scenarios(ctx, rd.rec)
	if err != nil {
		return nil, err
	}
	p := placer{run: rd.rec.Run, indexes: make(map[string]int, len(scenarios))}
	for i, s := range scenarios {
		p.indexes[s.ID] = i
	}
	for _, e := range p.run.Evaluators {
		p.evaluators = append(p.evaluators, e.Name)
	}
	var placed []storedLabel
	for _, label := range labels {
		if p.number(&label) {
			placed = append(placed, storedLabel{Label: label})
		}
	}
	slices.SortStableFunc(placed, storedLabel.compare)
	for i := range placed {
		label := &placed[i]
		found, err := rd.result(ctx, label.Attempt)
		if err != nil {
			return nil, err
		}
		if found.Transcripts == nil {
			p.refuse(label.Label, "id", "attempt %d held no conversation, so there is nothing to label; remove the row", label.Attempt)
			continue
		}
		label.Attempt, label.Transcripts = rd.rec.familyNumber(label.Attempt), transcriptsID(found.Transcripts.Key)
		if i > 0 && placed[i-1].compare(*label) == 0 && placed[i-1].Verdict != label.Verdict {
			p.refuse(label.Label, "verdict", "is %s, and an earlier row gives this transcript %s; keep one", label.Verdict, placed[i-1].Verdict)
		}
	}
	if p.problems != nil {
		slices.SortStableFunc(p.problems, func(a, b fault.Problem) int { return a.Line - b.Line })
		return nil, fault.New(fault.Invalid, "the labels have %s, so none was stored", verdict.Plural(len(p.problems), "mistake")).With(p.problems...)
	}
	return placed, nil
}

// placer checks labels against a run.
type placer struct {
	run        eval.Run
	indexes    map[string]int
	evaluators []string
	problems   []fault.Problem
}

func (p *placer) refuse(label eval.Label, field, format string, args ...any) {
	p.problems = append(p.problems, fault.Problem{
		Line: label.Line, Item: text.Clip(label.Scenario, 100), Field: field, Message: fmt.Sprintf(format, args...),
	})
}

// number gives a label its attempt, or reports why it has none.
func (p *placer) number(label *eval.Label) bool {
	index, found := p.indexes[label.Scenario]
	switch {
	case !found:
		p.refuse(*label, "id", "is not a scenario of this run; use the ids that its export has")
	case label.Trial == 0 && p.run.Trials > 1:
		p.refuse(*label, "trial", "is missing, and the run has %d transcripts of this scenario; say which one was read", p.run.Trials)
	case label.Trial < 0 || label.Trial > p.run.Trials:
		p.refuse(*label, "trial", "is %d, and the run has %s", label.Trial, verdict.Plural(p.run.Trials, "trial"))
	case label.Evaluator != "" && !slices.Contains(p.evaluators, label.Evaluator):
		p.refuse(*label, "evaluator", "%.100q is not one of the run's; write one of %q, or leave it empty for all", label.Evaluator, p.evaluators)
	case label.Verdict != eval.Pass && label.Verdict != eval.Fail:
		p.refuse(*label, "verdict", "is %.40q; write pass or fail", label.Verdict)
	case len(label.Note) > maxNoteBytes:
		p.refuse(*label, "note", "is over the limit of %d bytes; shorten it", maxNoteBytes)
	default:
		label.Trial = cmp.Or(label.Trial, 1)
		label.Attempt = index*p.run.Trials + label.Trial - 1
		return true
	}
	return false
}
