package staging_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/staging"
	"evalgate/pkg/internal/kit/jsonval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
)

var target = catalog.Target{Project: "default", Name: "d"}

type desk struct {
	*lt.Home
	*staging.Service
	t *testing.T
}

func newDesk(t *testing.T) desk {
	h := lt.Open(t)
	lt.Must(h.Client.CreateDataset(t.Context(), "d", dataset.Spec{}))(t)
	return desk{h, &staging.Service{Store: h.Config.Store, Catalog: h.Catalog}, t}
}

func (d desk) scenario(in *staging.Intake, id, input string) dataset.Staged {
	fields := jsonval.Object{{Name: "turns", Value: jsonval.Encode([]map[string]string{{"input": input}})}}
	item, problems := in.Make(id, fields, dataset.Provenance{Origin: dataset.Captured})
	if problems != nil {
		d.t.Fatal(problems)
	}
	return item
}

func (d desk) stage(ids ...string) dataset.Staging {
	in := lt.Must(d.Begin(d.t.Context(), target, dataset.Captured))(d.t)
	for _, id := range ids {
		in.Add(d.scenario(in, id, "about "+id))
	}
	return lt.Must(in.Commit(d.t.Context()))(d.t)
}

// holds fails the test unless the draft and the staged items, read in pages of two, have these ids.
func (d desk) holds(draft, staged string) {
	d.t.Helper()
	var inDraft, waiting []string
	for item, err := range d.Client.Items(d.t.Context(), dataset.Ref{Name: "d", Version: dataset.Draft}) {
		inDraft = append(inDraft, lt.Must(item, err)(d.t).ID)
	}
	for paging := (store.Paging{Limit: 2}); ; {
		page := lt.Must(d.List(d.t.Context(), target, "", paging))(d.t)
		for _, item := range page.Items {
			waiting = append(waiting, item.ID)
		}
		if paging.Token = page.Next; page.Next == "" {
			break
		}
	}
	slices.Sort(waiting)
	if strings.Join(inDraft, " ") != draft || strings.Join(waiting, " ") != staged {
		d.t.Fatalf("the draft has %q and %q is staged; want %q and %q", inDraft, waiting, draft, staged)
	}
}

func TestOnlyWhatIsAcceptedReachesTheDraft(t *testing.T) {
	d := newDesk(t)
	d.stage("a", "b", "c")
	second := d.stage("x", "y")
	d.holds("", "a b c x y")
	lt.Must(d.Accept(t.Context(), target, dataset.Selection{IDs: []string{"b"}}))(t)
	lt.Must(d.Discard(t.Context(), target, dataset.Selection{Batch: second.Batch}))(t)
	d.holds("b", "a c")
	lt.Must(d.Accept(t.Context(), target, dataset.Selection{All: true}))(t)
	d.holds("b a c", "")
}

func TestABadSelectionChangesNothing(t *testing.T) {
	d := newDesk(t)
	d.stage("a")
	for _, c := range []struct {
		dataset.Selection
		want fault.Code
	}{
		{dataset.Selection{}, fault.Invalid},
		{dataset.Selection{All: true, IDs: []string{"a"}}, fault.Invalid},
		{dataset.Selection{IDs: []string{"a", "absent"}}, fault.NotFound},
		{dataset.Selection{Batch: "absent"}, fault.NotFound},
	} {
		if _, err := d.Accept(t.Context(), target, c.Selection); fault.CodeOf(err) != c.want {
			t.Errorf("%+v: %v", c.Selection, err)
		}
	}
	d.holds("", "a")
}

func TestAnIntakeKnowsTheDraftAndWhatIsStaged(t *testing.T) {
	d := newDesk(t)
	d.stage("accepted", "waiting", "discarded")
	lt.Must(d.Accept(t.Context(), target, dataset.Selection{IDs: []string{"accepted"}}))(t)
	lt.Must(d.Discard(t.Context(), target, dataset.Selection{IDs: []string{"discarded"}}))(t)
	in := lt.Must(d.Begin(t.Context(), target, dataset.Captured))(t)
	for id, want := range map[string]string{"accepted": "accepted", "waiting": "waiting", "discarded": ""} {
		if got := in.Alike(d.scenario(in, "new", "about "+id)); got != want || in.Has(id) != (want != "") {
			t.Errorf("%s: is like %q, and Has says %v", id, got, in.Has(id))
		}
	}
}

func TestAnAcceptThatBreaksOffAnywhereCanBeRepeated(t *testing.T) {
	for breakAt, broke := 1, true; broke; breakAt++ {
		d, commits := newDesk(t), 0
		d.stage("a", "b")
		keyed := target
		keyed.Key = "review-1"
		d.Intercept(func(call lt.Call, do func() error) error {
			if call.Op == "commit" {
				if commits++; commits >= breakAt {
					return errors.New("the store is down")
				}
			}
			return do()
		})
		_, err := d.Accept(t.Context(), keyed, dataset.Selection{All: true})
		if broke = err != nil; breakAt == 1 && !broke {
			t.Fatal("it was accepted without a write")
		}
		d.Intercept(nil)
		lt.Must(d.Accept(t.Context(), keyed, dataset.Selection{All: true}))(t)
		d.holds("a b", "")
	}
}
