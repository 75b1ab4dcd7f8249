package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
)

// onRun addresses something under a run, whose id names its dataset.
func onRun(r request, id string) request {
	r.dataset, r.err = eval.DatasetOf(id)
	r.path = "/runs/" + id + r.path
	return r
}

func getOfRun(id, path string, query url.Values) request { return onRun(get("", path, query), id) }

// StartRun starts a run of a dataset and returns at once.
func (c *Client) StartRun(ctx context.Context, name string, req eval.Request, options ...CallOption) (eval.Run, error) {
	return call[eval.Run](ctx, c, post("run", name, "/runs", req), options...)
}

// ResolveAgent returns the agent of a suite's YAML as a run would call it: a target becomes its address and the
// references to its secret, role and log groups. It needs the right to run, and starts nothing.
func (c *Client) ResolveAgent(ctx context.Context, name, yaml string) (eval.Agent, error) {
	return call[eval.Agent](ctx, c, post("run", name, "/agent", map[string]string{"yaml": yaml}))
}

// Run returns a run.
func (c *Client) Run(ctx context.Context, id string) (eval.Run, error) {
	return call[eval.Run](ctx, c, getOfRun(id, "", nil))
}

// WaitRun returns a run when it has finished. observe, unless nil, sees it meanwhile.
func (c *Client) WaitRun(ctx context.Context, id string, observe func(eval.Run)) (eval.Run, error) {
	for start := time.Now(); ; {
		run, err := c.Run(ctx, id)
		if err != nil || run.Status != eval.Running {
			return run, err
		}
		if observe != nil {
			observe(run)
		}
		if err := c.pause(ctx, start); err != nil {
			return run, err
		}
	}
}

// Runs yields a dataset's runs, newest first and without their metadata slices. suite, unless empty, filters by name.
func (c *Client) Runs(ctx context.Context, name, suite string) iter.Seq2[eval.Run, error] {
	return all[eval.Run](ctx, c, get(name, "/runs", params("suite", suite, "limit", "100")))
}

// CancelRun asks a run to stop. It then finishes with the verdict error.
func (c *Client) CancelRun(ctx context.Context, id string) (eval.Run, error) {
	return call[eval.Run](ctx, c, onRun(post("run", "", "/cancel", nil), id))
}

// ResumeRun carries on with a run that was interrupted. For one that stopped early, it returns a child run that does the rest.
// On any other it does nothing.
func (c *Client) ResumeRun(ctx context.Context, id string) (eval.Run, error) {
	return call[eval.Run](ctx, c, onRun(post("run", "", "/resume", nil), id))
}

// RetryRun starts a child run that keeps the passes and failures, and repeats only the errors.
func (c *Client) RetryRun(ctx context.Context, id string, options ...CallOption) (eval.Run, error) {
	return call[eval.Run](ctx, c, onRun(post("run", "", "/retry", nil), id), options...)
}

// RescoreRun starts a child run that scores the stored transcripts, with no agent call. Of req, Suite or Saved, Name,
// Version and Baseline apply, and the run's notes name what could not. Without a Suite the run's own evaluators are used.
func (c *Client) RescoreRun(ctx context.Context, id string, req eval.Request, options ...CallOption) (eval.Run, error) {
	return call[eval.Run](ctx, c, onRun(post("run", "", "/rescore", req), id), options...)
}

// ApproveRun makes a run the baseline of its dataset and suite name.
func (c *Client) ApproveRun(ctx context.Context, id string, options ...CallOption) (eval.Approval, error) {
	return call[eval.Approval](ctx, c, onRun(post("approve", "", "/approval", nil), id), options...)
}

// Baselines returns the approved run of each of a dataset's suite names.
func (c *Client) Baselines(ctx context.Context, name string) ([]eval.Approval, error) {
	return collect(all[eval.Approval](ctx, c, get(name, "/baselines", nil)))
}

// Annotate overrules one score. The run does not change; the annotation counts in its retries and rescores.
func (c *Client) Annotate(ctx context.Context, id string, a eval.Annotation, options ...CallOption) (eval.Annotation, error) {
	return call[eval.Annotation](ctx, c, onRun(post("approve", "", "/annotations", a), id), options...)
}

// WithdrawAnnotation takes back the overrule of one score. Child runs that have counted it do not change.
func (c *Client) WithdrawAnnotation(ctx context.Context, id string, attempt int, evaluator string, options ...CallOption) error {
	r := request{method: http.MethodDelete, action: "approve", path: "/annotations"}
	r.query = params("attempt", strconv.Itoa(attempt), "evaluator", evaluator)
	_, err := call[eval.Annotation](ctx, c, onRun(r, id), options...)
	return err
}

// Annotations returns what people said of a run's scores.
func (c *Client) Annotations(ctx context.Context, id string) ([]eval.Annotation, error) {
	return collect(all[eval.Annotation](ctx, c, getOfRun(id, "/annotations", nil)))
}

// RunSuite returns the suite as the run froze it.
func (c *Client) RunSuite(ctx context.Context, id string) (eval.Suite, error) {
	return call[eval.Suite](ctx, c, getOfRun(id, "/suite", nil))
}

// RunItem returns a scenario's item as the run froze it.
func (c *Client) RunItem(ctx context.Context, id, scenario string) (dataset.Item, error) {
	return call[dataset.Item](ctx, c, getOfRun(id, "/item", params("id", scenario)))
}

// Scenarios yields a run's results by scenario, in dataset order.
func (c *Client) Scenarios(ctx context.Context, id string) iter.Seq2[eval.ScenarioResult, error] {
	return all[eval.ScenarioResult](ctx, c, getOfRun(id, "/scenarios", nil))
}

// Attempts yields a run's attempts. While it is running, those are the ones with a result.
func (c *Client) Attempts(ctx context.Context, id string, q eval.AttemptQuery) iter.Seq2[eval.Attempt, error] {
	query := params("outcome", string(q.Outcome), "scenario", q.Scenario)
	if q.Transcripts {
		query.Set("transcripts", "true")
		query.Set("limit", "200")
	}
	return all[eval.Attempt](ctx, c, getOfRun(id, "/attempts", query))
}

// Attempt returns one attempt with its transcript.
func (c *Client) Attempt(ctx context.Context, id string, number int) (eval.Attempt, error) {
	return call[eval.Attempt](ctx, c, getOfRun(id, "/attempts/"+strconv.Itoa(number), nil))
}
