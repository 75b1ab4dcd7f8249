package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/api"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
)

func oneLabel(id string) eval.LabelBatch {
	return eval.LabelBatch{Labels: []eval.Label{{Scenario: id, Verdict: eval.Fail, Author: "someone else"}}}
}

func TestLabelsGivenAtOnceAreAllKeptAndLastAsLongAsTheirTranscripts(t *testing.T) {
	h, agent := lt.Open(t, func(c *app.Config) { c.KeepRuns = 72 * time.Hour }), lt.NewAgent(t, answersOK)
	h.Publish(t, "d", lt.Scenarios(6))
	ctx := t.Context()
	parent := h.Wait(h.Client.StartRun(ctx, "d", agent.Suite("")))(t)
	var people sync.WaitGroup
	for i := range 6 {
		people.Go(func() {
			if _, err := h.Client.AddLabels(ctx, parent.ID, oneLabel(fmt.Sprint("c", i+1))); err != nil {
				t.Error(err)
			}
		})
	}
	people.Wait()
	sweepAfter := func(d time.Duration) {
		h.Advance(d)
		lt.Must(h.Sweeper.Sweep(ctx))(t)
	}
	sweepAfter(48 * time.Hour)
	child := h.Wait(h.Client.RescoreRun(ctx, parent.ID, eval.Request{}))(t)
	sweepAfter(25 * time.Hour)
	sweepAfter(25 * time.Hour)
	if labels := lt.All(t, h.Client.Labels(ctx, child.ID)); len(labels) != 6 || labels[5].Attempt != 5 || labels[5].Author == "someone else" {
		t.Fatalf("%+v", labels)
	}
	sweepAfter(72 * time.Hour)
	records := store.Query{Table: store.Runs, Partition: lt.Must(h.Client.Dataset(ctx, "d"))(t).UID, Prefix: "labels#"}
	if left := lt.All(t, store.Scan[store.Object](ctx, h.Runner.Store, records)); len(left) != 0 {
		t.Errorf("the labels outlived their runs: %v", left)
	}
}

func TestLabelsNeedTheRightToApproveAndObeyTagRules(t *testing.T) {
	const cleared = "arn:aws:iam::123456789012:role/privacy"
	h := lt.Open(t, func(c *app.Config) {
		c.Rules = access.Rules{{Key: "class", Value: "pii", Roles: []access.Caller{cleared}}}
	})
	h.Publish(t, "d", lt.Scenarios(1))
	ctx, handler := t.Context(), api.New(h.Services)
	run := h.Wait(h.Client.StartRun(ctx, "d", lt.NewAgent(t, answersOK).Suite("")))(t)
	// IAM decides by the path, as this server does.
	as := func(caller access.Caller, actions string) *client.Client {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(actions, strings.Split(r.URL.Path, "/")[3]) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			handler.ServeHTTP(w, r.WithContext(access.With(r.Context(), caller)))
		}))
		t.Cleanup(server.Close)
		return lt.Must(client.New(server.URL, client.WithToken("unused")))(t)
	}
	if _, err := as(cleared, "read edit publish run").AddLabels(ctx, run.ID, oneLabel("c1")); fault.CodeOf(err) != fault.Forbidden {
		t.Errorf("without the right to approve: %v", err)
	}
	lt.Must(as(cleared, "approve").AddLabels(ctx, run.ID, oneLabel("c1")))(t)
	lt.Must(as(cleared, "edit").UpdateDataset(ctx, "d", dataset.Update{SetTags: map[string]string{"class": "pii"}}))(t)
	if a := lt.Must(as(cleared, "read").Agreement(ctx, run.ID))(t); a.Evaluators[0].FalsePasses.Count != 1 {
		t.Errorf("%+v", a)
	}
	other := as("arn:aws:iam::123456789012:role/other", "read approve")
	_, adding := other.AddLabels(ctx, run.ID, oneLabel("c1"))
	if _, reading := other.Agreement(ctx, run.ID); fault.CodeOf(adding) != fault.Forbidden || fault.CodeOf(reading) != fault.Forbidden {
		t.Errorf("a caller whom the rule keeps out got %v and %v", adding, reading)
	}
}
