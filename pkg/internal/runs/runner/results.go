package runner

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// result is a stored attempt. Its transcript is in another object, which child runs share.
type result struct {
	eval.Attempt
	// Transcripts is a transcripts, or nil if there was no conversation.
	Transcripts *store.Object `json:"transcripts,omitempty"`
	// Expected replaces the expected responses in a shared transcript, by turn, after a rescore against other ones.
	Expected []string `json:"expected,omitempty"`
}

// noResult is the reason of an attempt that never ran to its end. A rescore stores it, so it must not change.
const noResult = "no result: the attempt had not finished when the run ended"

// transcripts holds encoded transcripts by the attempt's number in its family's first run.
type transcripts map[int]json.RawMessage

// segment is the record of one group of results.
type segment struct {
	// Results is a list of results. Numbers and Outcomes have an entry for each.
	Results  store.Object `json:"results"`
	Numbers  []int        `json:"numbers"`
	Outcomes string       `json:"outcomes"`
}

// An outcome is stored as its first letter. An attempt that has no result is marked missing.
const missing = '-'

// part is a stretch of a run's scenarios, and where their attempts' results are.
type part struct {
	Scenarios []eval.ScenarioResult `json:"scenarios"`
	Segments  []store.Object        `json:"segments,omitempty"`
	// Segment, an index into Segments, and Outcomes have an entry for each attempt.
	Segment  []int  `json:"segment,omitempty"`
	Outcomes string `json:"outcomes,omitempty"`
}

// partScenarios is how many scenarios make a part, so that any page of results is a small read.
func partScenarios(trials int) int { return min(2000, 20_000/trials) }

func split(scenarios []eval.ScenarioResult, trials int) []part {
	var parts []part
	for stretch := range slices.Chunk(scenarios, partScenarios(trials)) {
		parts = append(parts, part{Scenarios: stretch})
	}
	return parts
}

func (r *Runner) putParts(ctx context.Context, ref Ref, parts []part) ([]store.Object, error) {
	objects := make([]store.Object, len(parts))
	var group errgroup.Group
	group.SetLimit(4)
	for i, p := range parts {
		group.Go(func() (err error) {
			objects[i], err = store.PutObject(ctx, r.Store, ref.folder(), p)
			return err
		})
	}
	return objects, group.Wait()
}

func (r *Runner) scenarios(ctx context.Context, rec record) ([]eval.ScenarioResult, error) {
	scenarios := make([]eval.ScenarioResult, 0, rec.Run.Scenarios)
	for _, object := range rec.Parts {
		p, err := store.GetObject[part](ctx, r.Store, object)
		if err != nil {
			return nil, err
		}
		scenarios = append(scenarios, p.Scenarios...)
	}
	return scenarios, nil
}

// index says which segment holds each attempt of an unfinished run.
type index struct {
	segments []store.Object
	segment  []int32
	outcomes []byte
}

func (r *Runner) index(ctx context.Context, rec record) (*index, error) {
	x := &index{segment: make([]int32, rec.Run.Attempts), outcomes: slices.Repeat([]byte{missing}, rec.Run.Attempts)}
	for doc, err := range store.Scan[segment](ctx, r.Store, rec.ref().query(rec.ref().work("segment#"))) {
		if err != nil {
			return nil, err
		}
		for i, number := range doc.Value.Numbers {
			x.segment[number], x.outcomes[number] = int32(len(x.segments)), doc.Value.Outcomes[i]
		}
		x.segments = append(x.segments, doc.Value.Results)
	}
	return x, nil
}

// locate fills in where the results of the run's nth part are.
func (x *index) locate(p *part, n, trials int) {
	from := n * partScenarios(trials) * trials
	to := from + len(p.Scenarios)*trials
	p.Outcomes, p.Segment = string(x.outcomes[from:to]), make([]int, to-from)
	places := map[int32]int{}
	for i, s := range x.segment[from:to] {
		if p.Outcomes[i] == missing {
			continue
		}
		if _, ok := places[s]; !ok {
			places[s], p.Segments = len(p.Segments), append(p.Segments, x.segments[s])
		}
		p.Segment[i] = places[s]
	}
}

// reader finds a run's results by attempt number, keeping the objects that it read last. It is safe for concurrent use.
type reader struct {
	store store.Store
	rec   record
	// live is nil once the run has finished.
	live *index

	parts       recent[part]
	results     recent[[]result]
	transcripts recent[transcripts]
}

func (r *Runner) reader(ctx context.Context, rec record) (_ *reader, err error) {
	rd := &reader{store: r.Store, rec: rec}
	rd.parts.room, rd.results.room, rd.transcripts.room = 2, 8+2*rec.Lanes, 8+min(rec.Lanes, 24)
	if rec.running() {
		rd.live, err = r.index(ctx, rec)
	}
	return rd, err
}

func (rd *reader) part(ctx context.Context, n int) (part, error) {
	return rd.parts.get(ctx, rd.store, rd.rec.Parts[n], func(p *part) {
		if rd.live == nil {
			return
		}
		trials := rd.rec.Run.Trials
		rd.live.locate(p, n, trials)
		for i, letter := range p.Outcomes {
			if letter != missing {
				p.Scenarios[i/trials].Add(outcomeOf(byte(letter)))
			}
		}
	})
}

func outcomeOf(letter byte) eval.Outcome {
	for _, o := range []eval.Outcome{eval.Pass, eval.Fail} {
		if o[0] == letter {
			return o
		}
	}
	return eval.Error
}

// place returns the part that has an attempt, and the attempt's index in it.
func (rd *reader) place(ctx context.Context, number int) (part, int, error) {
	size := partScenarios(rd.rec.Run.Trials) * rd.rec.Run.Trials
	p, err := rd.part(ctx, number/size)
	return p, number % size, err
}

// result returns an attempt. One with no stored result is an error that says so.
func (rd *reader) result(ctx context.Context, number int) (result, error) {
	p, i, err := rd.place(ctx, number)
	if err != nil {
		return result{}, err
	}
	if p.Outcomes[i] != missing {
		results, err := rd.results.get(ctx, rd.store, p.Segments[p.Segment[i]], nil)
		if err != nil {
			return result{}, err
		}
		if at := slices.IndexFunc(results, func(r result) bool { return r.Number == number }); at >= 0 {
			return results[at], nil
		}
	}
	trials := rd.rec.Run.Trials
	return result{Attempt: eval.Attempt{
		Number: number, Scenario: p.Scenarios[i/trials].ID, Trial: number%trials + 1,
		Outcome: eval.Error, Reason: noResult,
	}}, nil
}

// transcript returns a result's transcript, or nil if it has none.
func (rd *reader) transcript(ctx context.Context, r result) (*eval.Transcript, error) {
	if r.Transcripts == nil {
		return nil, nil
	}
	all, err := rd.transcripts.get(ctx, rd.store, *r.Transcripts, nil)
	if err != nil {
		return nil, err
	}
	var t eval.Transcript
	err = json.Unmarshal(all[rd.rec.familyNumber(r.Number)], &t)
	expect(&t, r.Expected)
	return &t, err
}

// expect puts these expected responses in a transcript, and reports whether that changed it.
func expect(t *eval.Transcript, responses []string) (changed bool) {
	for i := range min(len(t.Turns), len(responses)) {
		changed = changed || t.Turns[i].Expected != responses[i]
		t.Turns[i].Expected = responses[i]
	}
	return changed
}

// recent keeps the last few objects that were asked for.
type recent[T any] struct {
	mutex  sync.Mutex
	room   int
	keys   []string
	values map[string]T
}

// get reads an object unless it is kept. prepare, if not nil, is applied once to what is read.
func (c *recent[T]) get(ctx context.Context, s store.Store, object store.Object, prepare func(*T)) (T, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if value, ok := c.values[object.Key]; ok {
		return value, nil
	}
	value, err := store.GetObject[T](ctx, s, object)
	if err != nil {
		return value, err
	}
	if prepare != nil {
		prepare(&value)
	}
	if c.values == nil {
		c.values = map[string]T{}
	}
	if len(c.keys) == c.room {
		delete(c.values, c.keys[0])
		c.keys = c.keys[1:]
	}
	c.keys, c.values[object.Key] = append(c.keys, object.Key), value
	return value, nil
}
