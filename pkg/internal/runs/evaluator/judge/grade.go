package judge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator"
)

const gradeFormat = `Answer with one JSON object and nothing else:
{"reason": "...", "score": NUMBER}`

// goodShare is how far up a graded scale the default threshold lies.
const goodShare = 0.75

type grading struct {
	Reason string   `json:"reason"`
	Score  *float64 `json:"score"`
}

func (r rubric) schema() model.Schema {
	score := model.Number
	if r.ready {
		score = model.Whole(0, int(r.high))
	}
	return model.Object(model.Field{Name: "reason", Schema: model.String}, model.Field{Name: "score", Schema: score})
}

func (r rubric) accepts(g grading) error {
	switch {
	case g.Score == nil:
		return errors.New(`it has no "score"`)
	case *g.Score < r.low || *g.Score > r.high:
		return fmt.Errorf("the score %g is outside the scale of %g to %g", *g.Score, r.low, r.high)
	case r.ready && *g.Score != math.Trunc(*g.Score):
		return fmt.Errorf("the score %g is not a whole number", *g.Score)
	case strings.TrimSpace(g.Reason) == "":
		return errors.New(`it has no "reason"`)
	}
	return nil
}

// grade asks for a number on the rubric's scale. The judge is not told the threshold.
func (e *Evaluator) grade(ctx context.Context, panel evaluator.Panel, s dataset.Scenario, shown evidence) (eval.Score, eval.Tokens, error) {
	criteria, err := e.criteria(s, shown)
	if err != nil {
		return eval.Score{}, eval.Tokens{}, err
	}
	task := fmt.Sprintf("Score the agent from %g to %g by this rubric.%s\n\nRubric:\n%s", e.rubric.low, e.rubric.high, shown.focus(e.spec.Turn), criteria)
	request := shown.request(panel.Model, gradeFormat, task, e.rubric.schema())
	return question[grading]{request: request, validate: e.rubric.accepts, score: e.graded}.ask(ctx, panel)
}

func (e *Evaluator) graded(answer grading) eval.Score {
	value := *answer.Score
	if e.rubric.ready {
		value /= e.rubric.high
	}
	return e.conclude(value, answer.Reason)
}

// conclude holds a value to the threshold.
func (e *Evaluator) conclude(value float64, reason string) eval.Score {
	score := eval.Score{Outcome: eval.Pass, Value: &value, Reason: brief(reason)}
	if (value >= e.threshold) == e.spec.Not {
		need := "at least"
		if e.spec.Not {
			need = "less than"
		}
		score.Outcome, score.Reason = eval.Fail, fmt.Sprintf("scored %g, and needs %s %g: %s", value, need, e.threshold, score.Reason)
	}
	return score
}

func (e *Evaluator) criteria(s dataset.Scenario, shown evidence) (string, error) {
	if e.spec.Type == goalSuccess {
		return e.rubric.text + goalOf(s), nil
	}
	values := placeholder.Values{Scenario: s, Extra: map[string]json.RawMessage{"input": shown.input}}
	var others string
	for _, turn := range e.ExpectedTurns(s) {
		if alternatives := s.Turns[turn].Alternatives; len(alternatives) > 0 {
			others = "\nEach of these answers is as right as the expected one: " + string(jsonval.Encode(alternatives))
		}
	}
	if last := shown.turns[len(shown.turns)-1]; last < len(s.Turns) && s.Turns[last].Expected != "" {
		values.Extra["expected_response"] = jsonval.Quote(s.Turns[last].Expected)
	}
	criteria, err := values.Text(e.rubric.text, nil)
	return criteria + others, err
}

func goalOf(s dataset.Scenario) string {
	if s.Actor == nil {
		return "\nThe goal is whatever the user asks for in the conversation."
	}
	return "\nThe user's goal was: " + string(jsonval.Quote(s.Actor.Goal))
}

// focus narrows the task to the turn that the evaluator names, if it names one.
func (e evidence) focus(choice eval.TurnChoice) string {
	if choice == 0 || choice == eval.AllTurns {
		return ""
	}
	return fmt.Sprintf(" Judge only what the agent did in turn %d; the turns before it are context.", e.turns[0]+1)
}
