package runner

import (
	"context"
	"sync"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// TranscriptBytes is about how much memory a transcript takes. Its JSON is at most six times that.
func TranscriptBytes(t *eval.Transcript) int {
	const perRecord = 200
	size := len(t.Setup) + len(t.State)
	for _, turn := range t.Turns {
		size += perRecord + len(turn.Input) + len(turn.ActorReasoning) + len(turn.Expected) + len(turn.Output) + len(turn.Reasoning)
		for _, reading := range turn.Readings {
			size += perRecord + len(reading)
		}
		for _, passage := range turn.Context {
			size += perRecord + len(passage.ID) + len(passage.Text)
		}
		for _, call := range turn.Tools {
			size += perRecord + len(call.Name) + len(call.Arguments) + len(call.Result)
		}
	}
	return size
}

// sharedPlan is the one copy of the plan for the lanes that Drive runs, none of which changes it.
type sharedPlan struct {
	mutex sync.Mutex
	plan  *plan
}

type sharedPlanKey struct{}

func sharingPlan(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedPlanKey{}, &sharedPlan{})
}

func (r *Runner) planOf(ctx context.Context, rec record) (*plan, error) {
	shared, ok := ctx.Value(sharedPlanKey{}).(*sharedPlan)
	if !ok {
		shared = &sharedPlan{}
	}
	shared.mutex.Lock()
	defer shared.mutex.Unlock()
	if shared.plan == nil {
		p, err := store.GetObject[plan](ctx, r.Store, *rec.Plan)
		if err != nil {
			return nil, err
		}
		if p.snapshot, err = r.Catalog.Open(ctx, rec.Pin); err != nil {
			return nil, err
		}
		p.sequence = p.Shuffle.sequence(rec.Run)
		shared.plan = &p
	}
	return shared.plan, nil
}

// checkpointBytes is the size of a checkpoint's parts. Encoding takes several times the memory of what is encoded.
const checkpointBytes = 8 << 20

// putCheckpoint stores conversations that are between turns.
func (l *lane) putCheckpoint(ctx context.Context, all []*parked) (first *store.Object, rest []store.Object, _ error) {
	for len(all) > 0 {
		n := 0
		for size := 0; n < len(all) && size < checkpointBytes; n++ {
			size += TranscriptBytes(&all[n].Transcript)
		}
		object, err := putPersistently(ctx, l, all[:n])
		if err != nil {
			return nil, nil, err
		}
		if all = all[n:]; first == nil {
			first = &object
		} else {
			rest = append(rest, object)
		}
	}
	return first, rest, nil
}

func (l *lane) getCheckpoint(ctx context.Context) (all []*parked, _ error) {
	s := l.doc.Value
	if s.Checkpoint == nil {
		return nil, nil
	}
	for _, object := range append([]store.Object{*s.Checkpoint}, s.CheckpointRest...) {
		part, err := store.GetObject[[]*parked](ctx, l.runner.Store, object)
		if err != nil {
			return nil, err
		}
		all = append(all, part...)
	}
	return all, nil
}
