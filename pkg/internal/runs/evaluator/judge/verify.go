package judge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

const verifyFormat = `Answer with one JSON object and nothing else. It has one finding for each numbered item, in order:
{"findings": [{"number": 1, "reason": "...", "verdict": "pass"}]}
A verdict is "pass" or "fail". It is "unknown" only when it hangs on something that the recording says was not captured or was left out.`

const (
	assertionsTask = `Decide, for each assertion on its own, whether it holds in this conversation. Go by what it means and not by
its exact words. An assertion that something happened fails if the recording shows no sign of it.`
	correctnessTask = `Each item gives the reference answer for one turn. Decide whether the agent's reply in that turn agrees with it.
A reply passes if it gives the substance of the reference and contradicts none of it; wording, format and further
correct detail do not matter. A wrong or missing fact, figure or conclusion fails.`
	recallTask = `Each item gives the reference answer for one turn. Decide whether the passages that were retrieved up to that turn
hold it: whether someone who read them, and knew nothing else of the subject, could give that answer. Wording does not
matter. An item fails if a fact or figure of its reference is in no passage, however well known it is.`
	alternativesNote = `
Where an item has "also_right", each answer there is as right as the reference, and any one of them is enough.`
)

var verifyTasks = map[string]string{Assertions: assertionsTask, Correctness: correctnessTask, ContextRecall: recallTask}

// claim is one thing to verify: an assertion, or a turn's expected response.
type claim struct {
	Number    int      `json:"number"`
	Assertion string   `json:"assertion,omitempty"`
	Turn      int      `json:"turn,omitempty"`
	Reference string   `json:"reference,omitempty"`
	AlsoRight []string `json:"also_right,omitempty"`
}

func (c claim) subject() string {
	if c.Turn > 0 {
		return fmt.Sprintf("turn %d", c.Turn)
	}
	return c.Assertion
}

func (e *Evaluator) claims(s dataset.Scenario) []claim {
	var claims []claim
	if e.spec.Type == Assertions {
		for i, assertion := range s.Assertions {
			claims = append(claims, claim{Number: i + 1, Assertion: assertion})
		}
	}
	for i, turn := range e.ExpectedTurns(s) {
		claims = append(claims, claim{Number: i + 1, Turn: turn + 1, Reference: s.Turns[turn].Expected, AlsoRight: s.Turns[turn].Alternatives})
	}
	return claims
}

type findings struct {
	Findings []struct {
		Number  int    `json:"number"`
		Reason  string `json:"reason"`
		Verdict string `json:"verdict"`
	} `json:"findings"`
}

func findingsSchema(claims int) model.Schema {
	finding := model.Object(
		model.Field{Name: "number", Schema: model.Whole(1, claims)},
		model.Field{Name: "reason", Schema: model.String},
		model.Field{Name: "verdict", Schema: model.OneOf("pass", "fail", "unknown")},
	)
	return model.Object(model.Field{Name: "findings", Schema: model.List(finding, claims, claims)})
}

var verdicts = map[string]eval.Outcome{"pass": eval.Pass, "fail": eval.Fail, "unknown": eval.Error}

func (f findings) cover(claims int) error {
	if len(f.Findings) != claims {
		return fmt.Errorf("it has %d findings for %d items", len(f.Findings), claims)
	}
	for i, finding := range f.Findings {
		switch {
		case finding.Number != i+1:
			return fmt.Errorf(`finding %d needs "number": %[1]d`, i+1)
		case verdicts[strings.ToLower(finding.Verdict)] == "":
			return fmt.Errorf(`finding %d needs a "verdict" of pass, fail or unknown`, i+1)
		case strings.TrimSpace(finding.Reason) == "":
			return fmt.Errorf(`finding %d has no "reason"`, i+1)
		}
	}
	return nil
}

// verify settles all of a scenario's claims in one call.
func (e *Evaluator) verify(ctx context.Context, panel evaluator.Panel, s dataset.Scenario, shown evidence) (eval.Score, eval.Tokens, error) {
	claims := e.claims(s)
	task := verifyTasks[e.spec.Type]
	if e.spec.Type == Assertions {
		task += shown.focus(e.spec.Turn)
	}
	if slices.ContainsFunc(claims, func(c claim) bool { return len(c.AlsoRight) > 0 }) {
		task += alternativesNote
	}
	task += "\n\nItems:\n" + string(jsonval.Encode(claims))
	return question[findings]{
		request:  shown.request(panel.Model, verifyFormat, task, findingsSchema(len(claims))),
		validate: func(f findings) error { return f.cover(len(claims)) },
		score:    func(f findings) eval.Score { return tally(f.about(claims), e.threshold) },
		decided: func(f findings) bool {
			return !slices.ContainsFunc(f.about(claims), func(found eval.Finding) bool { return found.Outcome == eval.Error })
		},
	}.ask(ctx, panel)
}

func (f findings) about(claims []claim) []eval.Finding {
	var found []eval.Finding
	for i, finding := range f.Findings {
		found = append(found, eval.Finding{Subject: claims[i].subject(), Outcome: verdicts[strings.ToLower(finding.Verdict)], Reason: brief(finding.Reason)})
	}
	return found
}

// tally passes if the share of passes reaches threshold, and fails if it would not even had the undecided ones passed.
func tally(found []eval.Finding, threshold float64) eval.Score {
	var count eval.Tally
	for _, finding := range found {
		count.Add(finding.Outcome)
	}
	share := func(n int) float64 { return float64(n) / float64(len(found)) }
	score := eval.Score{Outcome: eval.Error, Findings: found, Reason: fmt.Sprintf("%d of %d passed", count.Passed, len(found))}
	switch {
	case share(count.Passed) >= threshold:
		score.Outcome = eval.Pass
	case share(count.Passed+count.Errors) < threshold:
		score.Outcome = eval.Fail
	}
	if count.Errors == 0 {
		score.Value = new(share(count.Passed))
	}
	if score.Outcome != eval.Pass {
		cause := found[slices.IndexFunc(found, func(f eval.Finding) bool { return f.Outcome == score.Outcome })]
		score.Reason += "; " + brief(cause.Subject) + ": " + cause.Reason
	}
	return score
}
