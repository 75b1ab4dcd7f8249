package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// labelSet is the labels of a run and of all that descend from it. It is kept with that first run, which outlives them.
type labelSet struct {
	// Labels are in order of attempt, by the first run's numbers.
	Labels []storedLabel `json:"labels"`
	// Known names the evaluators of the runs that were labelled.
	Known []string `json:"known"`
}

type storedLabel struct {
	eval.Label
	// Transcripts is the transcriptsID of the object that has the transcript. A retry that holds the conversation again has another.
	Transcripts string `json:"transcripts"`
}

func (a storedLabel) compare(b storedLabel) int {
	return cmp.Or(a.Attempt-b.Attempt, cmp.Compare(a.Transcripts, b.Transcripts), cmp.Compare(a.Evaluator, b.Evaluator))
}

// labelsKey is that of the record that points to a first run's labelSet.
func (ref Ref) labelsKey() store.Key { return runsKey(ref.UID, "labels#"+ref.Run) }

// firstRun returns the run that rec descends from, or rec's own.
func (r *Runner) firstRun(ctx context.Context, rec record) (Ref, error) {
	for rec.Run.Parent != "" {
		parent, err := r.load(ctx, Ref{rec.Pin.UID, rec.Run.Parent})
		if fault.CodeOf(err) == fault.NotFound { // rec is a copy of a stack's baseline
			break
		} else if err != nil {
			return Ref{}, err
		}
		rec = parent.Value
	}
	return rec.ref(), nil
}

func (r *Runner) labelSet(ctx context.Context, first Ref) (doc store.Doc[store.Object], set labelSet, err error) {
	doc, err = store.GetOrZero[store.Object](ctx, r.Store, first.labelsKey())
	if err == nil && doc.Tag != "" {
		set, err = store.GetObject[labelSet](ctx, r.Store, doc.Value)
	}
	return doc, set, err
}

// AddLabels stores people's verdicts on a finished run's transcripts, and returns the run's agreement with all it has.
func (r *Runner) AddLabels(ctx context.Context, t catalog.Target, id string, batch eval.LabelBatch) (eval.Agreement, error) {
	rd, err := r.open(ctx, t, id)
	if err != nil {
		return eval.Agreement{}, err
	}
	if rd.rec.running() {
		return eval.Agreement{}, stillRunning(id)
	}
	fresh, err := r.placeLabels(ctx, rd, batch.Labels)
	if err != nil {
		return eval.Agreement{}, err
	}
	first, err := r.firstRun(ctx, rd.rec)
	if err != nil {
		return eval.Agreement{}, err
	}
	for i := range fresh {
		fresh[i].Line, fresh[i].Author, fresh[i].CreatedAt = 0, string(access.From(ctx)), r.Now().UTC()
	}
	detail := fmt.Sprintf("%s: %s (%.12s)", id, verdict.Plural(len(fresh), "label"), store.Sum(jsonval.Encode(batch)))
	err = r.Catalog.Record(ctx, t, "label", detail, func(dataset.Dataset) ([]store.Write, error) {
		doc, set, err := r.labelSet(ctx, first)
		if err != nil {
			return nil, err
		}
		if batch.Replace {
			set = labelSet{}
		}
		if set.add(fresh, rd.rec.Run); len(set.Labels) > eval.MaxLabels {
			return nil, errTooManyLabels(len(set.Labels))
		}
		doc.Value, err = store.PutObject(ctx, r.Store, first.folder(), set)
		return []store.Write{doc.Put()}, err
	})
	if err != nil {
		return eval.Agreement{}, err
	}
	return r.Agreement(ctx, t, id)
}

func errTooManyLabels(count int) error {
	return fault.New(fault.Invalid, "that makes %d labels, and the limit is 20,000 for a run with its retries and rescores; label a sample", count)
}

func (set *labelSet) add(fresh []storedLabel, run eval.Run) {
	all := slices.Concat(fresh, set.Labels)
	slices.SortStableFunc(all, storedLabel.compare)
	set.Labels = slices.CompactFunc(all, func(a, b storedLabel) bool { return a.compare(b) == 0 })
	for _, e := range run.Evaluators {
		if !slices.Contains(set.Known, e.Name) {
			set.Known = append(set.Known, e.Name)
		}
	}
}

// labelled returns the run's attempts whose transcripts have labels, and the labels' set.
func (r *Runner) labelled(ctx context.Context, t catalog.Target, id string) (run eval.Run, all []verdict.Labelled, known []string, err error) {
	rec, err := r.find(ctx, t, id)
	if err != nil || rec.running() || rec.Run.Attempts == 0 {
		return rec.Run, nil, nil, err
	}
	first, err := r.firstRun(ctx, rec)
	if err != nil {
		return rec.Run, nil, nil, err
	}
	_, set, err := r.labelSet(ctx, first)
	if err != nil {
		return rec.Run, nil, nil, err
	}
	rd, err := r.reader(ctx, rec)
	if err != nil {
		return rec.Run, nil, nil, err
	}
	for _, label := range set.Labels {
		var has bool
		if label.Attempt, has = rec.ownNumber(label.Attempt); !has {
			continue
		}
		found, err := rd.result(ctx, label.Attempt)
		if err != nil {
			return rec.Run, nil, nil, err
		}
		if found.Transcripts == nil || transcriptsID(found.Transcripts.Key) != label.Transcripts {
			continue
		}
		if len(all) == 0 || all[len(all)-1].Attempt.Number != label.Attempt {
			all = append(all, verdict.Labelled{Attempt: found.Attempt})
		}
		last := &all[len(all)-1]
		last.Labels = append(last.Labels, label.Label)
	}
	return rec.Run, all, set.Known, nil
}

// Agreement sets a run's evaluators against the labels of its transcripts. An unfinished run has none.
func (r *Runner) Agreement(ctx context.Context, t catalog.Target, id string) (eval.Agreement, error) {
	run, labelled, known, err := r.labelled(ctx, t, id)
	return verdict.Agree(run, labelled, known), err
}

// AllLabels returns the labels of a run's transcripts, in order of attempt.
func (r *Runner) AllLabels(ctx context.Context, t catalog.Target, id string) ([]eval.Label, error) {
	_, labelled, _, err := r.labelled(ctx, t, id)
	var labels []eval.Label
	for _, l := range labelled {
		labels = append(labels, l.Labels...)
	}
	return labels, err
}

// Labels returns a page of AllLabels.
func (r *Runner) Labels(ctx context.Context, t catalog.Target, id string, p store.Paging) (dataset.Page[eval.Label], error) {
	page := dataset.Page[eval.Label]{Items: []eval.Label{}}
	at, err := position(p.Token)
	if err != nil {
		return page, err
	}
	labels, err := r.AllLabels(ctx, t, id)
	for size := 0; at < len(labels) && len(page.Items) < p.Size() && size < store.MaxPageBytes; at++ {
		page.Items, size = append(page.Items, labels[at]), size+len(jsonval.Encode(labels[at]))
	}
	if at < len(labels) {
		page.Next = strconv.Itoa(at)
	}
	return page, err
}
