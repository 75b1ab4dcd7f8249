package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/store"
)

// Start freezes what a run will test, and sets it going.
func (r *Runner) Start(ctx context.Context, t catalog.Target, req eval.Request) (eval.Run, error) {
	return r.launch(ctx, t, jsonval.Encode(req), func(d dataset.Dataset) (record, order, error) { return r.describe(ctx, t, d, req) })
}

// describe resolves the suite and the version that a request names.
func (r *Runner) describe(ctx context.Context, t catalog.Target, d dataset.Dataset, req eval.Request) (rec record, o order, err error) {
	source, name := req.Suite, req.Name
	if (req.Saved == "") == (req.Suite == "") {
		return rec, o, fault.New(fault.Invalid, "give either a suite or the name of a saved one")
	}
	if req.Saved != "" {
		name, rec.Run.SavedName = req.Saved, req.Saved
		if source, rec.Run.SavedSuite, err = r.Saved(ctx, d, name); err != nil {
			return rec, o, err
		}
	}
	suite, ref, err := parseFor(d, source, name, req.Files)
	if err != nil {
		return rec, o, err
	}
	version, pin, err := r.Catalog.Resolve(ctx, t, cmp.Or(req.Version, ref.Version))
	if err != nil {
		return rec, o, err
	}
	suite.Dataset = version.Ref().String()
	if o.Suite, err = override(suite, req); err != nil {
		return rec, o, err
	}
	if o.Suite.Filter.IsZero() {
		err = checkAttempts(version.Items, o.Suite.Trials)
	}
	rec.Pin, rec.Run.Version, rec.Run.Digest, rec.Run.Trigger = pin, version.Number, version.Digest, text.Clip(req.Trigger, 500)
	return rec, o, err
}

func parseFor(d dataset.Dataset, source, name string, files map[string]string) (eval.Suite, dataset.Ref, error) {
	return parseWith(eval.ParseSuite, d, source, name, files)
}

func parseWith(parse eval.SuiteParser, d dataset.Dataset, source, name string, files map[string]string) (eval.Suite, dataset.Ref, error) {
	suite, err := parse([]byte(source), cmp.Or(name, "suite"))
	if err == nil {
		suite, err = suite.WithFiles(files)
	}
	if err != nil {
		return suite, dataset.Ref{}, err
	}
	ref, err := dataset.ParseRef(suite.Dataset, dataset.Latest)
	if err == nil && ref.Name != d.Name {
		err = fault.New(fault.Invalid, "the suite is for dataset %q, not %q; send it to that dataset", ref.Name, d.Name)
	}
	return suite, ref, err
}

func override(suite eval.Suite, req eval.Request) (eval.Suite, error) {
	suite.Trials, suite.Stop = cmp.Or(req.Trials, suite.Trials), cmp.Or(req.Stop, suite.Stop)
	if !req.Filter.IsZero() {
		suite.Filter = req.Filter
	}
	if req.Baseline != "" {
		if suite.Gate == nil {
			// Naming a baseline adds a rule. It must not lift the default one, that every attempt passes.
			suite.Gate = &eval.Gate{MinPassRate: new(1.0), Alpha: 0.05}
		}
		suite.Gate.Baseline = req.Baseline
	}
	if req.Agent != "" && suite.Agent.Kind() == eval.AgentRuntime {
		suite.Agent.Endpoint = req.Agent
	} else if req.Agent != "" {
		suite.Agent = suite.Agent.At(req.Agent)
	}
	return suite, suite.Validate()
}

func checkAttempts(scenarios, trials int) error {
	if scenarios*trials > eval.MaxAttempts {
		return fault.New(fault.Invalid, "%d scenarios times %d trials is over the limit of 1,000,000 attempts a run; lower trials, or filter", scenarios, trials)
	}
	return nil
}

// receipt is what an idempotency key remembers.
type receipt struct {
	Request string `json:"request"`
	Run     string `json:"run"`
}

// launch stores the run that describe returns and hands it to the driver, once for each idempotency key.
func (r *Runner) launch(ctx context.Context, t catalog.Target, request []byte, describe func(dataset.Dataset) (record, order, error)) (eval.Run, error) {
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return eval.Run{}, err
	}
	key := runsKey(d.UID, "receipt#"+store.Sum([]byte(access.From(ctx).Principal()+"\n"+cmp.Or(t.Key, store.NewID()))))
	earlier, err := store.GetOrZero[receipt](ctx, r.Store, key)
	if err != nil {
		return eval.Run{}, err
	}
	if earlier.Tag != "" {
		if earlier.Value.Request != store.Sum(request) {
			return eval.Run{}, catalog.ErrKeyReused
		}
		return r.Resume(ctx, t, earlier.Value.Run)
	}
	rec, o, err := describe(d)
	if err == nil {
		err = r.freeze(ctx, d, &rec, o)
	}
	if err != nil {
		return eval.Run{}, err
	}
	ref := rec.ref()
	earlier.Value = receipt{store.Sum(request), ref.Run}
	err = r.Store.Commit(ctx, store.Put(ref.activeKey(), "", ref), store.Put(ref.key(), "", rec), earlier.Put().Until(time.Now().Add(7*24*time.Hour)))
	if errors.Is(err, store.ErrConflict) {
		return r.launch(ctx, t, request, describe)
	}
	if err == nil {
		// If this fails, a repeat of the request tries again, and otherwise Reconcile ends the run.
		err = r.Driver.Start(ctx, ref)
	}
	return rec.Run, err
}

// admit refuses a suite that may not run here. It returns the order with the suite as admitted, and gives rec its baseline.
func (r *Runner) admit(ctx context.Context, d dataset.Dataset, rec *record, o order) (_ order, err error) {
	if o.Suite, err = r.Harnesses.Admit(d.Project, o.Suite); err != nil {
		return o, err
	}
	if rec.Baseline == "" && o.Suite.Gate != nil {
		if rec.Baseline, err = r.resolveBaseline(ctx, d, o.Suite); err != nil {
			return o, err
		}
	}
	return o, nil
}

// freeze completes a new run's record: its id, its admitted suite and its baseline.
func (r *Runner) freeze(ctx context.Context, d dataset.Dataset, rec *record, o order) (err error) {
	if o, err = r.admit(ctx, d, rec, o); err != nil {
		return err
	}
	now, run := r.Now().UTC(), &rec.Run
	run.ID, run.Project, run.Dataset, run.Suite = newRunID(d.Name, now), d.Project, d.Name, o.Suite.Name
	run.Agent, run.Trials, run.Filtered = secret.HideInAddress(o.Suite.Agent.Address()), o.Suite.Trials, !o.Suite.Filter.IsZero()
	run.Status, run.Author, run.StartedAt = eval.Running, string(access.From(ctx)), now
	run.Summary = eval.Summary{Verdict: eval.Error, Reasons: []string{"the run has not finished"}, PassHatK: []float64{}}
	if o.Suite.Deadline > 0 {
		rec.Deadline = now.Add(time.Duration(o.Suite.Deadline))
	}
	rec.Order, err = store.PutObject(ctx, r.Store, rec.ref().folder(), o)
	return err
}

// newRunID returns an id that sorts by time, to the millisecond.
func newRunID(name string, now time.Time) string {
	millisecond := strconv.FormatInt(int64(now.Nanosecond()/1e6), 36)
	return fmt.Sprintf("%s-%s-%02s%s", name, now.Format("20060102150405"), millisecond, store.NewID()[:6])
}
