// Package synthesize has a model write new items, which are staged for a person to review.
package synthesize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/staging"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/store"
)

const (
	itemsPerCall   = 10
	callsAtOnce    = 8
	maxTokens      = 8192
	maxDescription = 20_000
	// stagingTime is kept back from a job's deadline, to stage what has been written by then.
	stagingTime = 30 * time.Second
)

// Service runs synthesis jobs. Its callers decide which models a project may use.
type Service struct {
	Review *staging.Service
	Models model.Connect
}

// synthesis is one job's state. The mutex guards everything below it.
type synthesis struct {
	dataset.Synthesis
	task   *job.Task
	models *model.Client
	seeds  []json.RawMessage

	mutex  sync.Mutex
	intake *staging.Intake
	// unasked is how many items of each case are neither staged nor being written.
	unasked map[string]int
	calls   int
	// fruitless counts the calls since one last gave an item.
	fruitless int
	failure   error
}

// Run stages up to request.Count items. It stages fewer, and says why, if the model keeps failing or repeating itself.
func (s *Service) Run(ctx context.Context, task *job.Task, request dataset.Synthesis) (dataset.Staging, error) {
	switch {
	case request.Count < 1 || request.Count > dataset.MaxStaged:
		return dataset.Staging{}, fault.New(fault.Invalid, "a model writes 1 to %d items at a time, not %d", dataset.MaxStaged, request.Count)
	case strings.TrimSpace(request.Description) == "" || len(request.Description) > maxDescription:
		return dataset.Staging{}, fault.New(fault.Invalid, "describe the agent and what the items should test, in up to %d bytes", maxDescription)
	case request.Model == "":
		return dataset.Staging{}, fault.New(fault.Invalid, "name the model that is to write the items")
	}
	y := &synthesis{Synthesis: request, task: task, unasked: quotas(request)}
	var err error
	if y.intake, err = s.Review.Begin(ctx, task.Target, dataset.ModelWritten); err != nil {
		return dataset.Staging{}, err
	}
	if err = checkWritable(y.intake.Dataset); err != nil {
		return dataset.Staging{}, err
	}
	if y.seeds, err = s.seeds(ctx, task.Target, request); err != nil {
		return dataset.Staging{}, err
	}
	if y.models, err = s.Models(ctx, y.writer()); err != nil {
		return dataset.Staging{}, err
	}
	if err = y.models.Probe(ctx, y.writer()); err != nil {
		return dataset.Staging{}, err
	}
	y.write(ctx)
	if written := len(y.intake.Items); written < request.Count {
		reason := y.failure
		if reason == nil {
			reason = errors.New("the model kept writing repeats or invalid items; give it a fuller description or other seeds")
		}
		if written == 0 && y.failure != nil {
			return dataset.Staging{}, fault.New(fault.Unavailable, "no item was written: %w", reason)
		}
		y.intake.Report.Notes = append(y.intake.Report.Notes, fmt.Sprintf("%d of %d items were written: %v", written, request.Count, reason))
	}
	return y.intake.Commit(ctx)
}

func (y *synthesis) writer() eval.Model { return model.At(y.Model, y.ModelServer) }

func quotas(request dataset.Synthesis) map[string]int {
	left := map[string]int{typical: request.Count}
	for _, special := range []struct {
		name  string
		asked bool
	}{{edge, request.Edge}, {hostile, request.Hostile}} {
		if special.asked {
			left[special.name] = min(left[typical], (request.Count+3)/4)
			left[typical] -= left[special.name]
		}
	}
	return left
}

func (y *synthesis) write(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline.Add(-stagingTime), errors.New("the job ran out of time; synthesize again for the rest"))
		defer cancel()
	}
	var writers sync.WaitGroup
	for range callsAtOnce {
		writers.Go(func() {
			for order, ok := y.next(); ok; order, ok = y.next() {
				answer, tokens, err := model.AskPatiently(ctx, y.models, y.request(order), written.validate)
				if ctx.Err() != nil {
					err = context.Cause(ctx)
				}
				if y.receive(order, answer, tokens, err); ctx.Err() != nil {
					return
				}
			}
		})
	}
	writers.Wait()
}

// order is one call's work.
type order struct {
	number, count int
	kind          string
	// taken has the openings of the latest items, for the model to stay away from.
	taken []string
}

// next hands out work until there is none, or the calls have cost three times what was planned, or stopped giving items.
func (y *synthesis) next() (order, bool) {
	y.mutex.Lock()
	defer y.mutex.Unlock()
	planned := y.Count/itemsPerCall + len(y.unasked)
	if y.calls >= 3*planned || y.fruitless >= 2*callsAtOnce || y.intake.Full() || model.Hopeless(y.failure) {
		return order{}, false
	}
	cases := []string{typical, edge, hostile}
	kind := slices.MaxFunc(cases, func(a, b string) int { return y.unasked[a] - y.unasked[b] })
	o := order{number: y.calls, count: min(y.unasked[kind], itemsPerCall), kind: kind}
	if o.count == 0 {
		return o, false
	}
	y.calls, y.unasked[kind] = y.calls+1, y.unasked[kind]-o.count
	for _, item := range y.intake.Items[max(0, len(y.intake.Items)-40):] {
		o.taken = append(o.taken, item.Summary)
	}
	return o, true
}

func (y *synthesis) receive(o order, answer written, tokens eval.Tokens, err error) {
	y.mutex.Lock()
	defer y.mutex.Unlock()
	report, kept := &y.intake.Report, 0
	report.InputTokens, report.OutputTokens = report.InputTokens+tokens.Input, report.OutputTokens+tokens.Output
	for _, raw := range answer.Items {
		if kept < o.count && y.keep(raw, o.kind) {
			kept++
		}
	}
	y.unasked[o.kind] += o.count - kept
	if y.fruitless++; kept > 0 {
		y.fruitless = 0
	}
	if !model.Hopeless(y.failure) {
		y.failure = err
	}
	y.task.Report("writing items", int64(len(y.intake.Items)), int64(y.Count))
}

// keep stages what the model wrote if it is valid and new.
func (y *synthesis) keep(raw json.RawMessage, kind string) bool {
	report, layout := &y.intake.Report, y.intake.Dataset.Layout
	fields, ok := jsonval.Members(raw)
	if !ok || len(fields) == 0 {
		report.Refuse(fault.Problem{Message: "the model wrote " + jsonval.Describe(raw) + " with no fields in place of an item"})
		return false
	}
	provenance := dataset.Provenance{Origin: dataset.ModelWritten, Model: y.Model, Case: kind}
	item, problems := y.intake.Make("written-"+store.NewID()[:12], writable(layout, fields), provenance)
	switch {
	case len(problems) > 0:
		report.Refuse(problems...)
	case y.intake.Has(item.ID) || y.intake.Alike(item) != "":
		report.Duplicates++
	default:
		y.intake.Add(item)
		return true
	}
	return false
}
