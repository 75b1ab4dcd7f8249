// Package job runs work that may outlast a request, and keeps the files that go in and out of it.
package job

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

const (
	// life is shorter than the day for which the sweep spares what is unreferenced.
	life = 12 * time.Hour
	// A job that is not picked up, or whose worker falls silent, is failed after these times.
	startPatience   = 15 * time.Minute
	silencePatience = 45 * time.Second
)

// Ref addresses a job.
type Ref struct {
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	ID      string `json:"id"`
}

func (r Ref) target() catalog.Target { return catalog.Target{Project: r.Project, Name: r.Dataset} }

func (r Ref) key() store.Key {
	return store.Key{Table: store.Drafts, Partition: "job#" + r.target().Path(), Sort: r.ID}
}

// Service submits, runs and reports jobs. A job belongs to a dataset's name, so it can create the dataset.
type Service struct {
	Store   store.Store
	Catalog *catalog.Catalog
	// Start has Run called in the background, at least once.
	Start func(ctx context.Context, ref Ref) error
	Now   func() time.Time

	handlers map[string]handler
	// unrecorded has, by Ref, the dataset.Job of each that ended here while the disk was too full to say so.
	unrecorded sync.Map
}

type handler func(ctx context.Context, task *Task, input json.RawMessage) (json.RawMessage, error)

// Handle sets what jobs of a kind do. f runs as the submitter, and may run again if its worker dies.
// Its result must fit an API response.
func Handle[In, Out any](s *Service, kind string, f func(context.Context, *Task, In) (Out, error)) {
	if s.handlers == nil {
		s.handlers = map[string]handler{}
	}
	s.handlers[kind] = func(ctx context.Context, task *Task, input json.RawMessage) (json.RawMessage, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, err
		}
		out, err := f(ctx, task, in)
		if err != nil {
			return nil, err
		}
		return jsonval.Encode(out), nil
	}
}

type record struct {
	Job     dataset.Job   `json:"job"`
	Caller  access.Caller `json:"caller"`
	Groups  []string      `json:"groups,omitempty"`
	IfMatch int64         `json:"if_match,omitempty"`
	Input   store.Object  `json:"input"`
	Result  *store.Object `json:"result,omitempty"`
	// Due is when the job counts as lost unless its worker has reported.
	Due     time.Time `json:"due"`
	Claimed bool      `json:"claimed,omitempty"`
}

func (s *Service) save(ctx context.Context, doc *store.Doc[record]) error {
	w := doc.Put().Until(time.Now().Add(life))
	err := s.Store.Commit(ctx, w)
	if err == nil {
		doc.Tag = w.Tag
	}
	return err
}

// Submit starts a job. A repeat with the same t.Key returns the first one.
func Submit[In any](ctx context.Context, s *Service, t catalog.Target, kind string, input In) (dataset.Job, error) {
	if err := s.Catalog.Admit(ctx, t); err != nil {
		return dataset.Job{}, err
	}
	caller, now := access.From(ctx), s.Now().UTC()
	ref := Ref{t.Project, t.Name, store.NewID()}
	if t.Key != "" {
		ref.ID = store.Sum([]byte(caller.Principal() + "\n" + t.Key))[:32]
	}
	stored, err := store.PutObject(ctx, s.Store, Folder(t), input)
	if err != nil {
		return dataset.Job{}, err
	}
	doc := store.Doc[record]{Key: ref.key(), Value: record{
		Job:    dataset.Job{ID: ref.ID, Kind: kind, Status: dataset.JobRunning, CreatedAt: now},
		Caller: caller, Groups: access.Groups(ctx), IfMatch: t.IfMatch, Input: stored, Due: now.Add(startPatience),
	}}
	if err = s.save(ctx, &doc); errors.Is(err, store.ErrConflict) {
		doc, err = store.Get[record](ctx, s.Store, ref.key())
		if err == nil && (doc.Value.Job.Kind != kind || doc.Value.Input.Sum != stored.Sum) {
			err = catalog.ErrKeyReused
		}
	}
	if err == nil && !doc.Value.Claimed {
		err = s.Start(ctx, ref)
	}
	if err != nil {
		return dataset.Job{}, err
	}
	return s.show(ctx, doc.Value)
}

// Get returns one of the caller's own jobs. It fails a job whose worker is gone, so every job ends.
func (s *Service) Get(ctx context.Context, t catalog.Target, id string) (dataset.Job, error) {
	if err := s.Catalog.Admit(ctx, t); err != nil {
		return dataset.Job{}, err
	}
	doc, err := store.GetOrZero[record](ctx, s.Store, Ref{t.Project, t.Name, id}.key())
	if err != nil {
		return dataset.Job{}, err
	}
	r := &doc.Value
	if doc.Tag == "" || r.Caller.Principal() != access.From(ctx).Principal() {
		return dataset.Job{}, fault.New(fault.NotFound, "you have no job %s on dataset %q; jobs are kept for 12 hours", id, t.Name)
	}
	if ended, ok := s.unrecorded.Load(Ref{t.Project, t.Name, id}); ok && r.Job.Status == dataset.JobRunning {
		return ended.(dataset.Job), nil
	}
	if r.Job.Status == dataset.JobRunning && s.Now().After(r.Due) {
		r.Job.Status = dataset.JobFailed
		r.Job.Error = fault.New(fault.Unavailable, "the %s job's worker stopped. It wrote everything or nothing:", r.Job.Kind).
			Advise("see %s, then try again", fault.Action("dataset log", t.Name))
		if err := s.save(ctx, &doc); errors.Is(err, store.ErrConflict) {
			return s.Get(ctx, t, id)
		} else if err != nil {
			return dataset.Job{}, err
		}
	}
	return s.show(ctx, *r)
}

func (s *Service) show(ctx context.Context, r record) (_ dataset.Job, err error) {
	if r.Result != nil {
		r.Job.Result, err = store.GetObject[json.RawMessage](ctx, s.Store, *r.Result)
	}
	return r.Job, err
}
