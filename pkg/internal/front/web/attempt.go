package web

import (
	"cmp"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

func (v *visit) attemptNumber() (int, error) {
	number, err := strconv.Atoi(v.r.PathValue("attempt"))
	if err != nil {
		return 0, fault.New(fault.NotFound, "%q is not an attempt's number; pick one on the run's page", v.r.PathValue("attempt"))
	}
	return number, nil
}

func showAttempt(v *visit) error {
	run, err := v.loadRun()
	number, wrong := v.attemptNumber()
	if err = cmp.Or(err, wrong); err != nil {
		return err
	}
	attempt, err := v.client.Attempt(v.ctx, run.ID, number)
	if err != nil {
		return err
	}
	trials, _, err := take(v.client.Attempts(v.ctx, run.ID, eval.AttemptQuery{Scenario: attempt.Scenario}), 0, run.Trials)
	if err != nil {
		return err
	}
	var item dataset.Item
	if !attempt.Erased {
		if item, err = v.client.RunItem(v.ctx, run.ID, attempt.Scenario); err != nil {
			return err
		}
	}
	annotations, err := v.client.Annotations(v.ctx, run.ID)
	if err != nil {
		return err
	}
	return v.render("attempt", "runs", attempt.Scenario, struct {
		eval.Attempt
		Run         eval.Run
		Trials      []eval.Attempt
		Item        dataset.Item
		Annotations []eval.Annotation
	}{attempt, run, trials, item, slices.DeleteFunc(annotations, func(a eval.Annotation) bool { return a.Attempt != number })})
}

func overrule(v *visit) error {
	number, err := v.attemptNumber()
	if err != nil {
		return err
	}
	id := v.r.PathValue("run")
	annotation := eval.Annotation{Attempt: number, Evaluator: v.Form.Get("evaluator"), Outcome: eval.Outcome(v.word("outcome")), Note: v.text("note")}
	_, err = v.client.Annotate(v.ctx, id, annotation, v.once("overrule"))
	return v.finish(v.blame("note", err), link(v.Run(id)+"/attempts/"+strconv.Itoa(number), "done", "overruled"), showAttempt)
}

func withdrawOverrule(v *visit) error {
	number, err := v.attemptNumber()
	if err != nil {
		return err
	}
	id := v.r.PathValue("run")
	err = v.client.WithdrawAnnotation(v.ctx, id, number, v.Form.Get("evaluator"), v.once("withdraw"))
	return v.finish(err, link(v.Run(id)+"/attempts/"+strconv.Itoa(number), "done", "withdrawn"), showAttempt)
}
