package runner

import (
	"context"
	"hash/crc32"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// shuffle fixes the order of a run that may stop early. A child run keeps its parent's, so that what ran is still a random sample.
type shuffle struct {
	Seed uint32 `json:"seed"`
	// First has the indexes of the scenarios that go first.
	First []int `json:"first,omitempty"`
	// Inherited is the place past the parent's last result. A child does not stop before it, so it forgets none.
	Inherited int `json:"inherited,omitempty"`
	// ParentStoppedEarly tells a rescore that the attempts without a transcript were left out on purpose.
	ParentStoppedEarly bool `json:"parent_stopped_early,omitempty"`
}

// sequence returns nil, which is the dataset's order, for a run that has no shuffle.
func (s *shuffle) sequence(run eval.Run) *verdict.Sequence {
	if s == nil {
		return nil
	}
	return verdict.NewSequence(s.Seed, run.Scenarios, run.Trials, s.First)
}

// planShuffle returns nil for a run that does not stop early. Each run has a seed of its own: with one for all, the same
// scenarios would go untested every time.
func (r *Runner) planShuffle(ctx context.Context, rec record, suite eval.Suite, scenarios []eval.ScenarioResult) (*shuffle, error) {
	if suite.Stop != eval.StopEarly {
		return nil, nil
	}
	if rec.Run.Parent == "" {
		return &shuffle{Seed: crc32.ChecksumIEEE([]byte(rec.Run.ID)), First: verdict.RunFirst(scenarios)}, nil
	}
	doc, err := r.load(ctx, Ref{rec.Pin.UID, rec.Run.Parent})
	if err != nil {
		return nil, err
	}
	parent := doc.Value
	p, err := store.GetObject[plan](ctx, r.Store, *parent.Plan)
	if err != nil || p.Shuffle == nil {
		return nil, err
	}
	kept := &shuffle{Seed: p.Shuffle.Seed, First: p.Shuffle.First, ParentStoppedEarly: parent.Run.NotRun > 0}
	sequence, number := kept.sequence(parent.Run), 0
	for _, object := range parent.Parts {
		stretch, err := store.GetObject[part](ctx, r.Store, object)
		if err != nil {
			return nil, err
		}
		for _, letter := range stretch.Outcomes {
			if letter != missing {
				kept.Inherited = max(kept.Inherited, sequence.Place(number)+1)
			}
			number++
		}
	}
	return kept, nil
}

func (r *Runner) newStopper(ctx context.Context, rec record, suite eval.Suite, sequence *verdict.Sequence) (*verdict.Stopper, error) {
	scenarios, err := r.scenarios(ctx, rec)
	if err != nil {
		return nil, err
	}
	baseline, err := r.baselineSide(ctx, rec)
	if err != nil {
		return nil, err
	}
	return verdict.NewStopper(suite, rec.Run, scenarios, baseline, sequence), nil
}

// settledRules returns what lets a run finish without some of its attempts, or nil. x then shows those as missing.
func (r *Runner) settledRules(ctx context.Context, rec record, o order, x *index) (verdict.Settled, error) {
	if o.Suite.Stop != eval.StopEarly || rec.Plan == nil || rec.Halt != nil {
		return nil, nil
	}
	if !o.Rescore {
		doc, err := store.GetOrZero[horizon](ctx, r.Store, rec.ref().horizonKey())
		return doc.Value.Settled, err
	}
	p, err := store.GetObject[plan](ctx, r.Store, *rec.Plan)
	if err != nil || p.Shuffle == nil || !p.Shuffle.ParentStoppedEarly {
		return nil, err
	}
	stopper, err := r.newStopper(ctx, rec, o.Suite, p.Shuffle.sequence(rec.Run))
	if err != nil {
		return nil, err
	}
	err = r.eachResult(ctx, x.segments, func(a eval.Attempt) {
		if a.Reason != noResult {
			stopper.Add(a)
		}
	})
	if stopper.Look(); err != nil || stopper.Settled() == nil {
		return nil, err
	}
	for number := range x.outcomes {
		if !stopper.Has(number) {
			x.outcomes[number] = missing
		}
	}
	return stopper.Settled(), nil
}
