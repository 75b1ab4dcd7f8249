package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// Attempts are dealt round-robin into lanes, each of which is one worker with up to laneSlots conversations.
const laneSlots = 64

// plan is what the lanes need to know.
type plan struct {
	// Positions has each selected scenario's place in the dataset.
	Positions []int           `json:"positions"`
	State     json.RawMessage `json:"state,omitempty"`
	// Shuffle is nil unless the run may stop early.
	Shuffle *shuffle `json:"shuffle,omitempty"`
	// planOf sets snapshot, which is the dataset, and sequence, which is Shuffle's.
	snapshot *catalog.Snapshot
	sequence *verdict.Sequence
}

// survey is one pass over a run's dataset.
type survey struct {
	positions []int
	scenarios []eval.ScenarioResult
	// unseen has the filter's ids that the dataset has not shown yet.
	unseen map[string]bool
	// storeErr is a failure to read, which is worth another try.
	storeErr error
}

// Plan selects the scenarios, checks that the suite can run them, and returns the number of lanes.
// That is 0 for a run that goes straight to Finish.
func (r *Runner) Plan(ctx context.Context, ref Ref) (lanes int, err error) {
	doc, err := r.load(ctx, ref)
	rec := doc.Value
	if err != nil || !rec.running() || rec.Halt != nil {
		return 0, err
	}
	if rec.Plan != nil {
		return rec.Lanes, nil
	}
	o, err := r.order(ctx, rec)
	if err != nil {
		return 0, err
	}
	if o.Offered != nil {
		rec, o, err = r.takeOffer(ctx, rec, o)
		switch {
		case errors.Is(err, errSettled):
			return r.Plan(ctx, ref)
		case fault.CodeOf(err) == fault.Invalid:
			return 0, r.halt(ctx, ref, eval.Refused, err.Error())
		case err != nil:
			return 0, err
		}
	}
	snapshot, err := r.Catalog.Open(ctx, rec.Pin)
	if err != nil {
		return 0, err
	}
	var s survey
	prepared, err := s.prepare(ctx, r.Harnesses, r.job(rec, o, snapshot.Version.Layout), snapshot)
	switch code := fault.CodeOf(err); {
	case s.storeErr != nil || ctx.Err() != nil:
		return 0, errors.Join(s.storeErr, ctx.Err())
	case code == fault.Invalid:
		return 0, r.halt(ctx, ref, eval.Refused, err.Error())
	case err != nil:
		return 0, r.Abort(ctx, ref, err.Error())
	}

	shuffled, err := r.planShuffle(ctx, rec, o.Suite, s.scenarios)
	if err != nil {
		return 0, err
	}
	stored, err := store.PutObject(ctx, r.Store, ref.folder(), plan{Positions: s.positions, State: prepared.State, Shuffle: shuffled})
	if err != nil {
		return 0, err
	}
	parts, err := r.putParts(ctx, ref, split(s.scenarios, o.Suite.Trials))
	if err != nil {
		return 0, err
	}
	rec, err = store.Update(ctx, r.Store, ref.key(), func(rec *record) error {
		if rec.Plan != nil || !rec.running() {
			return errSettled
		}
		run := &rec.Run
		run.Scenarios, run.Attempts, run.Setup = len(s.positions), len(s.positions)*run.Trials, prepared.Setup
		rec.Plan, rec.Parts, rec.Lanes = &stored, parts, min((o.Suite.Concurrency+laneSlots-1)/laneSlots, run.Attempts)
		rec.Detailed = true
		return nil
	})
	if errors.Is(err, errSettled) {
		err = nil
	}
	return rec.Lanes, err
}

func (s *survey) prepare(ctx context.Context, harnesses Harnesses, job Job, snapshot *catalog.Snapshot) (Preparation, error) {
	read, err := dataset.NewScenarioReader(job.Layout, job.Suite.Columns)
	if err != nil {
		return Preparation{}, err
	}
	s.unseen = map[string]bool{}
	for _, id := range job.Suite.Filter.IDs {
		s.unseen[id] = true
	}
	selects := job.Suite.Filter.Selector()
	selected, described := describeAside(job.Suite, snapshot.Version.Items)
	prepared, err := harnesses.Prepare(ctx, job, func(yield func(Candidate, error) bool) {
		position := 0
		for item, err := range snapshot.Items(ctx, 0) {
			var c Candidate
			if s.storeErr = err; err == nil {
				c.Scenario, err = read(item)
			}
			delete(s.unseen, item.ID)
			if c.Selected = err == nil && selects(c.Scenario); c.Selected {
				s.positions = append(s.positions, position)
				selected <- c.Scenario
			}
			if position++; !yield(c, err) || err != nil {
				return
			}
		}
	})
	if s.scenarios = described(); err != nil {
		return prepared, err
	}
	if ids := slices.Sorted(maps.Keys(s.unseen)); len(ids) > 0 {
		return prepared, fmt.Errorf("the filter names scenarios that %s does not have, such as %q; correct or remove them", job.Suite.Dataset, ids[:min(len(ids), 5)])
	}
	return prepared, checkAttempts(len(s.positions), job.Suite.Trials)
}

// describeAside describes up to most scenarios on another core as they are sent. described ends that, and returns them in order.
func describeAside(suite eval.Suite, most int) (_ chan<- dataset.Scenario, described func() []eval.ScenarioResult) {
	scenarios, results := make(chan dataset.Scenario, 32), make([]eval.ScenarioResult, 0, most)
	var describing sync.WaitGroup
	describing.Go(func() {
		for s := range scenarios {
			results = append(results, verdict.Describe(suite, s))
		}
	})
	return scenarios, func() []eval.ScenarioResult {
		close(scenarios)
		describing.Wait()
		return results
	}
}
