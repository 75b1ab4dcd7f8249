package runner

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/store"
)

// erasedReason is that of an erased attempt which did not pass.
const erasedReason = "the reason was erased with the item"

// erasedID is what a run calls the erased scenario with an index.
func erasedID(index int) string { return fmt.Sprintf("(erased %d)", index+1) }

// transcriptsID is the same for an object of transcripts and for the copies that erasures make of it.
func transcriptsID(key string) string {
	id, _, _ := strings.Cut(key, ".")
	return id
}

// fromParts leaves only the outcomes of the scenarios with these indexes.
func (e *eraser) fromParts(ctx context.Context, rec *record, gone []int) error {
	s, size := e.runner.Store, partScenarios(rec.Run.Trials)
	segments := map[string]store.Object{}
	for n, object := range rec.Parts {
		p, err := store.GetObject[part](ctx, s, object)
		if err != nil {
			return err
		}
		changed := false
		for i := range p.Scenarios {
			if _, erased := slices.BinarySearch(gone, n*size+i); erased {
				scenario := &p.Scenarios[i]
				scenario.ID, scenario.Erased, changed = erasedID(n*size+i), true, true
				scenario.Hash, scenario.Reads, scenario.Slices = "", nil, nil
			}
		}
		for i, segment := range p.Segments {
			if _, done := segments[segment.Key]; !done {
				if segments[segment.Key], err = e.fromSegment(ctx, *rec, segment, gone); err != nil {
					return err
				}
			}
			p.Segments[i], changed = segments[segment.Key], changed || segments[segment.Key] != segment
		}
		if changed {
			if rec.Parts[n], err = store.PutObject(ctx, s, rec.ref().folder(), p); err != nil {
				return err
			}
		}
	}
	return e.fromClasses(ctx, rec.Run, slices.Collect(maps.Values(segments)))
}

// fromClasses takes the segments as they are after the erasure.
func (e *eraser) fromClasses(ctx context.Context, run eval.Run, segments []store.Object) error {
	if !slices.ContainsFunc(run.Evaluators, func(s eval.Slice) bool { return s.Classes != nil }) {
		return nil
	}
	remaining := map[string]bool{}
	err := e.runner.eachResult(ctx, segments, func(a eval.Attempt) {
		for _, score := range a.Scores {
			for _, c := range score.Classes {
				remaining[c.Expected], remaining[c.Predicted] = true, true
			}
		}
	})
	verdict.UnnameClasses(run.Evaluators, remaining)
	return err
}

// fromSegment returns what takes the place of a list of results, which may be itself.
func (e *eraser) fromSegment(ctx context.Context, rec record, segment store.Object, gone []int) (store.Object, error) {
	erased := func(r result) bool {
		_, found := slices.BinarySearch(gone, r.Number/rec.Run.Trials)
		return found
	}
	results, err := store.GetObject[[]result](ctx, e.runner.Store, segment)
	changed := slices.ContainsFunc(results, erased)
	// A first run stores results and their transcripts in the same groups. A child's may point anywhere in its family.
	if err != nil || !changed && rec.Run.Parent == "" {
		return segment, err
	}
	for i, r := range results {
		if erased(r) {
			results[i] = result{Attempt: outcomesOf(r.Attempt, erasedID(r.Number/rec.Run.Trials))}
		} else if r.Transcripts != nil {
			kept, err := e.fromTranscripts(ctx, rec, *r.Transcripts, gone)
			if err != nil {
				return segment, err
			}
			results[i].Transcripts, changed = &kept, changed || kept != *r.Transcripts
		}
	}
	if !changed {
		return segment, nil
	}
	return store.PutObject(ctx, e.runner.Store, rec.ref().folder(), results)
}

// outcomesOf names what is kept, so that a field which is added later is erased unless someone decides otherwise.
func outcomesOf(a eval.Attempt, id string) eval.Attempt {
	kept := eval.Attempt{
		Number: a.Number, Scenario: id, Trial: a.Trial, Outcome: a.Outcome, Erased: true, LatencyMS: a.LatencyMS, Spend: a.Spend,
		Retries: a.Retries, Restarts: a.Restarts, TimedOut: a.TimedOut, EarlierTimeoutsMS: a.EarlierTimeoutsMS,
	}
	if a.Outcome != eval.Pass {
		kept.Reason = erasedReason
	}
	for _, s := range a.Scores {
		score := eval.Score{Evaluator: s.Evaluator, Type: s.Type, Outcome: s.Outcome, Value: s.Value, Judged: s.Judged, Advisory: s.Advisory}
		score.ReciprocalRank, score.Cached, score.Skipped = s.ReciprocalRank, s.Cached, s.Skipped
		if s.Overruled != nil {
			score.Overruled = new(*s.Overruled)
			score.Overruled.Note = ""
		}
		kept.Scores = append(kept.Scores, score)
	}
	return kept
}

// fromTranscripts returns what takes the place of an object of transcripts, which may be itself.
func (e *eraser) fromTranscripts(ctx context.Context, rec record, object store.Object, gone []int) (store.Object, error) {
	if kept, done := e.transcripts[object.Key]; done {
		return kept, nil
	}
	all, err := store.GetObject[transcripts](ctx, e.runner.Store, object)
	if err != nil {
		return object, err
	}
	had := len(all)
	for number := range all {
		own, has := rec.ownNumber(number)
		if _, erased := slices.BinarySearch(gone, own/rec.Run.Trials); has && erased {
			delete(all, number)
		}
	}
	kept := object
	if len(all) < had {
		// In the folder of the run that held the conversations, which outlives those that share them.
		folder, name := path.Split(object.Key)
		if kept, err = store.PutObject(ctx, e.runner.Store, folder+transcriptsID(name)+".", all); err != nil {
			return object, err
		}
	}
	e.transcripts[object.Key] = kept
	return kept, nil
}
