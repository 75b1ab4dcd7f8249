package trace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// Searcher is met by Logs in which one query can find the records of any number of sessions.
type Searcher interface {
	// Containing calls each with every record whose text holds one of fragments, perhaps more than once.
	Containing(ctx context.Context, in Window, fragments []string, each func(json.RawMessage)) error
}

// heldBytes is how much of a look is in memory at once.
const heldBytes = 32 << 20

// LooksFolder has what the looks of a dataset's runs found. It is under the folder whose objects expire.
func LooksFolder(uid string) string { return "tmp/spans/" + uid + "/" }

// index has the objects of each lane's entries, by the lane's number.
type index map[int][]store.Object

// entry is a record, with the ids that find it. The first is its trace's.
type entry struct {
	IDs    []string        `json:"ids"`
	Start  int64           `json:"start,omitempty"`
	Record json.RawMessage `json:"record"`
}

// search fills in a look. It returns an error only if another look would meet it too, or if ctx has ended.
func (c *Collector) search(ctx context.Context, l *look) error {
	s := sorter{lane: *c.lane, stamp: c.lane.runStamp(), index: index{}, held: map[int][]entry{}, traces: map[string]*traceLanes{}}
	logs, in := c.logs.(Searcher), Window{LogGroups: c.groups, From: l.From, To: l.At.Add(clockSkew)}
	add := func(record json.RawMessage) { s.add(ctx, record) }
	err := logs.Containing(ctx, in, []string{s.stamp}, add)
	if rest := s.partialTraces(); err == nil && rest != nil {
		err = logs.Containing(ctx, in, rest, add)
	}
	switch code := fault.CodeOf(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case code == fault.NotFound || code == fault.Unavailable:
		l.Failure = &fault.Error{Code: code, Message: err.Error()}
		return nil
	case err != nil:
		return err
	}
	if s.flush(ctx); s.err != nil {
		return s.err
	}
	l.Index, err = store.PutObject(ctx, s.lane.Store, LooksFolder(s.lane.Key.Partition), s.index)
	return err
}

// sorter hands the records of a look to the lanes whose stamps they or their traces have.
type sorter struct {
	lane   Lane
	stamp  string
	index  index
	held   map[int][]entry
	bytes  int
	traces map[string]*traceLanes
	err    error
}

type traceLanes struct {
	lanes []int
	// whole means that every span of the trace has a stamp: in the trace's id, or in the session's on a model's span too.
	whole bool
}

func (s *sorter) add(ctx context.Context, record json.RawMessage) {
	span := parseRecord(fields(record))
	if span == nil || s.err != nil {
		return
	}
	ids, lanes := s.stampedIn(record)
	known := s.traces[span.TraceID]
	if known == nil && lanes == nil {
		return
	}
	if known == nil {
		known = &traceLanes{whole: strings.Contains(span.TraceID, s.stamp)}
		s.traces[span.TraceID] = known
	}
	known.lanes = slices.Compact(slices.Sorted(slices.Values(append(known.lanes, lanes...))))
	known.whole = known.whole || span.arrived && span.attr(sessionKey) != "" && span.classify() == Model
	for _, lane := range known.lanes {
		s.held[lane] = append(s.held[lane], entry{append([]string{span.TraceID}, ids...), span.Start, record})
		s.bytes += len(record)
	}
	if s.bytes > heldBytes {
		s.flush(ctx)
	}
}

// stampedIn returns the JSON strings of a record that are ids of the run, and their lanes.
func (s *sorter) stampedIn(record []byte) (ids []string, lanes []int) {
	const longestID = 100
	for piece := range bytes.SplitSeq(record, []byte(`"`)) {
		_, after, stamped := bytes.Cut(piece, []byte(s.stamp))
		if !stamped || len(piece) > longestID || len(after) < 2 {
			continue
		}
		if lane, err := strconv.ParseUint(string(after[:2]), 16, 8); err == nil {
			ids, lanes = append(ids, string(piece)), append(lanes, int(lane))
		}
	}
	return ids, lanes
}

// partialTraces returns the ends of the ids of traces that may have more spans. A query holds four times as many as of whole ids.
func (s *sorter) partialTraces() (ends []string) {
	for _, id := range slices.Sorted(maps.Keys(s.traces)) {
		if !s.traces[id].whole {
			ends = append(ends, id[max(0, len(id)-8):])
		}
	}
	return ends
}

func (s *sorter) flush(ctx context.Context) {
	lanes := slices.Collect(maps.Keys(s.held))
	objects := make([]store.Object, len(lanes))
	var writes errgroup.Group
	writes.SetLimit(16)
	for i, lane := range lanes {
		writes.Go(func() (err error) {
			objects[i], err = store.PutObject(ctx, s.lane.Store, LooksFolder(s.lane.Key.Partition), s.held[lane])
			return err
		})
	}
	s.err = cmp.Or(s.err, writes.Wait())
	for i, lane := range lanes {
		s.index[lane] = append(s.index[lane], objects[i])
	}
	s.held, s.bytes = map[int][]entry{}, 0
}

// findings is Logs over what a look found, or over its failure.
type findings struct {
	byID    map[string][]entry
	failure *fault.Error
}

// read returns what a look found for some of the lane's sessions and traces, with the rest of those traces.
func (l Lane) read(ctx context.Context, from look, ids []string) (findings, error) {
	found := findings{byID: map[string][]entry{}, failure: from.Failure}
	if from.Failure != nil {
		return found, nil
	}
	objects, err := store.GetObject[index](ctx, l.Store, from.Index)
	if err != nil {
		return found, err
	}
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	// A record that has only its trace's id was stored after one that has the session's.
	for _, object := range objects[l.Number] {
		entries, err := store.GetObject[[]entry](ctx, l.Store, object)
		if err != nil {
			return found, err
		}
		for _, e := range entries {
			if slices.ContainsFunc(e.IDs, func(id string) bool { return wanted[id] }) {
				wanted[e.IDs[0]] = true
				for _, id := range e.IDs {
					found.byID[id] = append(found.byID[id], e)
				}
			}
		}
	}
	return found, nil
}

// Records implements Logs.
func (f findings) Records(_ context.Context, _ Window, ids []string, each func(json.RawMessage)) error {
	if f.failure != nil {
		return f.failure
	}
	for _, id := range ids {
		for _, e := range f.byID[id] {
			each(e.Record)
		}
	}
	return nil
}

func (f findings) beginsBefore(ids []string, t time.Time) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		return slices.ContainsFunc(f.byID[id], func(e entry) bool { return e.Start > 0 && e.Start < t.UnixNano() })
	})
}
