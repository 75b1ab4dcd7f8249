package monitor

import (
	"context"
	"slices"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/verdict"
)

// decide gives a scored attempt its outcome, and its reason from those of its scores.
func (talk *conversation) decide() {
	a, t := &talk.attempt, talk.transcript
	if a.Transcript != nil {
		t = *a.Transcript
	}
	a.LatencyMS = 0
	for _, turn := range t.Turns {
		a.LatencyMS += turn.LatencyMS
	}
	if t.Stop == eval.StopError && len(a.Scores) == 0 {
		a.Outcome, a.Reason = eval.Error, t.Error
		return
	}
	a.BrokeOff = t.Error
	a.Outcome, a.Reason = verdict.DecideAttempt(*a)
}

// mask leaves each conversation with a scenario and an attempt that may be stored.
//
// A check may quote any part of what it reads, in any form. So it is run again on the masked text, for its words alone.
// What a judge or a function said cannot be had again for free, and is redacted.
func (m *monitor) mask(ctx context.Context, talks []*conversation) error {
	m.task.Report("masking", 0, 0)
	redactors, scenarios := make([]capture.Redactor, len(talks)), make([]dataset.Scenario, len(talks))
	for i, talk := range talks {
		var masked eval.Transcript
		masked, redactors[i] = m.collector.Mask(talk.transcript)
		talk.stored, talk.attempt.Transcript = scenarioOf(talk.scenario.ID, masked), &masked
		scenarios[i] = talk.stored
	}
	checks, err := checksOf(m.result.Suite)
	if err != nil {
		return err
	}
	reword := func(*conversation) ([]eval.Score, error) { return nil, nil }
	if len(checks.Evaluators) > 0 {
		h, _, err := m.open(ctx, checks, scenarios)
		if err != nil {
			return err
		}
		reword = func(talk *conversation) ([]eval.Score, error) {
			scores, _, err := h.Score(ctx, talk.stored, *talk.attempt.Transcript, nil, time.Time{})
			return scores, err
		}
	}
	for i, talk := range talks {
		if talk.attempt.Outcome == "" {
			talk.attempt = eval.Attempt{}
			continue
		}
		onMasked, err := reword(talk)
		if err != nil {
			return err
		}
		for j, score := range talk.attempt.Scores {
			if slices.ContainsFunc(checks.Evaluators, func(e eval.Evaluator) bool { return e.Name == score.Evaluator }) {
				talk.attempt.Scores[j] = withWordsOf(onMasked, score)
			} else {
				talk.attempt.Scores[j] = redacted(score, redactors[i])
			}
		}
		talk.decide()
	}
	return nil
}

// checksOf returns the suite with only the evaluators that call nothing.
func checksOf(suite eval.Suite) (eval.Suite, error) {
	evaluators, err := registry.CompileSuite(suite)
	suite.Evaluators, suite.Gate = nil, nil
	for _, e := range evaluators {
		if !e.Calls() {
			suite.Evaluators = append(suite.Evaluators, e.Spec)
		}
	}
	return suite, err
}

// withoutWords names what is kept, so that a field which is added later is dropped unless someone decides otherwise.
func withoutWords(s eval.Score) eval.Score {
	return eval.Score{Evaluator: s.Evaluator, Type: s.Type, Outcome: s.Outcome, Value: s.Value, Judged: s.Judged, Advisory: s.Advisory}
}

func withWordsOf(onMasked []eval.Score, asSpoken eval.Score) eval.Score {
	score := withoutWords(asSpoken)
	score.Reason = "it was decided by text that has since been masked"
	for _, other := range onMasked {
		if other.Evaluator == score.Evaluator && other.Outcome == score.Outcome {
			score.Reason, score.Findings, score.Classes = other.Reason, other.Findings, other.Classes
		}
	}
	return score
}

func redacted(asSpoken eval.Score, r capture.Redactor) eval.Score {
	score := withoutWords(asSpoken)
	score.Reason, score.Raw = r.Text(asSpoken.Reason), r.Text(asSpoken.Raw)
	for _, f := range asSpoken.Findings {
		score.Findings = append(score.Findings, eval.Finding{Subject: r.Text(f.Subject), Outcome: f.Outcome, Reason: r.Text(f.Reason)})
	}
	return score
}
