package runner

import (
	"context"
	"errors"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// Runner starts runs, performs their steps and reads their results.
// The steps read no dataset record, so a worker needs rights to runs and blobs only.
type Runner struct {
	Store     store.Store
	Catalog   *catalog.Catalog
	Harnesses Harnesses
	Driver    Driver
	// Media returns the content behind a dataset's dataset.MediaScheme URL.
	Media func(ctx context.Context, uid, url string) ([]byte, error)
	// Saved returns the YAML and the revision of a saved suite.
	Saved func(ctx context.Context, d dataset.Dataset, name string) (string, int, error)
	// Stalled, unless nil, returns why nothing in this process is driving an unfinished run any more.
	Stalled func(Ref) error
	// Events may be nil.
	Events Announcer
	Pace   Pace
	Now    func() time.Time
}

// Pace trades store calls against how much a crash loses and how soon another worker takes over.
type Pace struct {
	// Flush is the longest that a finished attempt waits to be stored.
	Flush time.Duration
	// Lease is how long a silent worker keeps its lane.
	Lease time.Duration
}

// The paces of the two wirings.
var (
	LocalPace = Pace{Flush: 200 * time.Millisecond, Lease: 4 * time.Second}
	CloudPace = Pace{Flush: 2 * time.Second, Lease: 20 * time.Second}
)

// Announcer tells the world about finished runs.
type Announcer interface {
	// RunFinished returns the record of an undelivered event, which is committed with the run's end.
	RunFinished(run eval.Run) store.Write
	// Deliver sends the event once it is committed. It leaves one that it cannot send for a later try.
	Deliver(ctx context.Context, event store.Write)
}

// record is a run. What is large is in objects that it points to.
type record struct {
	Run eval.Run    `json:"run"`
	Pin catalog.Pin `json:"pin"`
	// Order is an order.
	Order store.Object `json:"order"`
	// Baseline is the run that the gate compares with, fixed at the start.
	Baseline string    `json:"baseline,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Halt, once set, tells the workers to stop and Finish what to say.
	Halt *halt `json:"halt,omitempty"`

	// CompletedBy is the child run that was started to run the rest, after this one stopped early.
	CompletedBy string `json:"completed_by,omitempty"`

	// Plan is a plan, and Parts are parts: without results until the run has finished.
	Plan  *store.Object  `json:"plan,omitempty"`
	Parts []store.Object `json:"parts,omitempty"`
	Lanes int            `json:"lanes,omitempty"`
	// Detailed reports that the parts' scenarios have their Reads and Evaluators, and that conversations which broke off were scored.
	Detailed bool `json:"detailed,omitempty"`

	// Ledger is what a scheduled monitor hands on to its next window.
	Ledger *store.Object `json:"ledger,omitempty"`

	// PinDigest is set once an erasure has changed Pin, and Littered until the objects that it replaced are deleted.
	PinDigest string `json:"pin_digest,omitempty"`
	Littered  bool   `json:"littered,omitempty"`
	// Omitted has the indexes, in its family's first run, of the scenarios that were erased before this one began.
	Omitted []int `json:"omitted,omitempty"`
}

type halt struct {
	Status eval.Status `json:"status"`
	Reason string      `json:"reason"`
}

// order is what a run was asked to do.
type order struct {
	Suite eval.Suite `json:"suite"`
	// Rescore tells a child run that scores its parent's transcripts from one that retries its errors.
	Rescore bool `json:"rescore,omitempty"`
	// Annotations are the parent's when the child started.
	Annotations []eval.Annotation `json:"annotations,omitempty"`
	// ChangedEvaluators names those that a rescore defines differently from its parent. Annotations on them lapse.
	ChangedEvaluators []string `json:"changed_evaluators,omitempty"`
	// Offered is the version and columns that a rescore was given, until planning has found out whether they fit.
	Offered *groundTruth `json:"offered,omitempty"`
}

func (r record) ref() Ref      { return Ref{r.Pin.UID, r.Run.ID} }
func (r record) running() bool { return r.Run.Status == eval.Running }

const (
	runPrefix       = "run#"
	activePartition = "active"
)

func runsKey(uid, sort string) store.Key {
	return store.Key{Table: store.Runs, Partition: uid, Sort: sort}
}

func (ref Ref) key() store.Key       { return runsKey(ref.UID, runPrefix+ref.Run) }
func (ref Ref) activeKey() store.Key { return runsKey(activePartition, ref.UID+"#"+ref.Run) }
func (ref Ref) folder() string       { return Folder(ref.UID) + ref.Run + "/" }

// work is the prefix of the records that exist only while the run does its work.
func (ref Ref) work(kind string) string { return "work#" + ref.Run + "#" + kind }

func (ref Ref) query(prefix string) store.Query {
	return store.Query{Table: store.Runs, Partition: ref.UID, Prefix: prefix}
}

func (r *Runner) load(ctx context.Context, ref Ref) (store.Doc[record], error) {
	doc, err := store.Get[record](ctx, r.Store, ref.key())
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.NotFound, "there is no run %s here", ref.Run).Advise("%s shows those there are", fault.Action("run list"))
	}
	return doc, err
}

// find reads a run on a caller's behalf. It resolves only under the target's dataset.
func (r *Runner) find(ctx context.Context, t catalog.Target, id string) (record, error) {
	if _, err := eval.DatasetOf(id); err != nil {
		return record{}, err
	}
	d, err := r.Catalog.Find(ctx, t)
	if err != nil {
		return record{}, err
	}
	doc, err := r.load(ctx, Ref{d.UID, id})
	doc.Value.Run.Notes = verdict.Notes(doc.Value.Run)
	return doc.Value, err
}

func (r *Runner) order(ctx context.Context, rec record) (order, error) {
	return store.GetObject[order](ctx, r.Store, rec.Order)
}

func (r *Runner) job(rec record, o order, layout dataset.Layout) Job {
	return Job{
		Project: rec.Run.Project, Suite: o.Suite, Layout: layout, ScoreOnly: o.Rescore,
		// A child run asks the judges, since it may be there to weigh an attempt whose failed check was overruled.
		SkipJudges: o.Suite.Stop == eval.StopEarly && rec.Run.Parent == "",
		Judgements: judgements{r.Store, rec.Run.Project, rec.Pin.UID},
		Media:      func(ctx context.Context, url string) ([]byte, error) { return r.Media(ctx, rec.Pin.UID, url) },
	}
}
