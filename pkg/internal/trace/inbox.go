package trace

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"evalgate/pkg/internal/kit/jsonval"
)

// MaxInboxBytes is how much an Inbox holds before it drops its oldest traces.
const MaxInboxBytes = 256 << 20

// Listen starts filling an inbox with the spans that are sent to a local address, until stop is called.
type Listen func(address string, inbox *Inbox) (stop func(), err error)

// Inbox holds the spans that were sent to this process. The zero value is empty, and it is safe for concurrent use.
type Inbox struct {
	// Limit is in bytes. Zero means MaxInboxBytes.
	Limit int

	mutex  sync.Mutex
	traces map[string]*held
	// sessions has the ids of each session's traces, and order those of all, oldest first.
	sessions map[string]map[string]bool
	order    []string
	size     int
	// hint is the last sign of a sender that is set up wrongly, and lost the last export that was refused.
	hint string
	lost loss
}

// held is one trace. A dropped one stays for a while without records, so that its later spans are not taken for all of it.
type held struct {
	records  []json.RawMessage
	sessions []string
	size     int
	last     time.Time
	dropped  bool
}

type loss struct {
	why  string
	when time.Time
}

// entryBytes is what a trace is counted as besides its records.
const entryBytes = 256

// Add takes an OTLP export request of spans or log records, as valid JSON. It takes none of a request that it refuses.
func (in *Inbox) Add(export json.RawMessage) error {
	var records []jsonval.Object
	var spans []*Span
	object := fields(export)
	resources := pick(object, resourceKeys...)
	if object == nil || len(object) > 0 && jsonval.Kind(resources) != '[' {
		return errors.New("it has no list of resourceSpans")
	}
	for record := range otlpRecords(resources) {
		s := parseRecord(record)
		if s != nil {
			records, spans = append(records, record), append(spans, s)
		} else if record.Get("name") != nil {
			return errors.New("a span has no traceId or no spanId")
		}
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for i, s := range spans {
		in.keep(s, records[i].JSON())
	}
	in.trim()
	return nil
}

func (in *Inbox) keep(s *Span, record json.RawMessage) {
	if in.traces == nil {
		in.traces, in.sessions = map[string]*held{}, map[string]map[string]bool{}
	}
	t := in.traces[s.TraceID]
	if t == nil {
		t = &held{}
		in.traces[s.TraceID], in.order, in.size = t, append(in.order, s.TraceID), in.size+entryBytes
	}
	if t.dropped {
		return
	}
	t.records, t.last = append(t.records, record), time.Now()
	t.size += len(record)
	in.size += len(record)
	if id := s.session(); id != "" && !in.sessions[id][s.TraceID] {
		if in.sessions[id] == nil {
			in.sessions[id] = map[string]bool{}
		}
		in.sessions[id][s.TraceID], t.sessions = true, append(t.sessions, id)
	}
}

// trim drops the oldest traces until the rest fit. Each goes to the back of the line empty, and is forgotten at its next turn.
func (in *Inbox) trim() {
	limit := in.Limit
	if limit == 0 {
		limit = MaxInboxBytes
	}
	for in.size > limit {
		id := in.order[0]
		in.order = in.order[1:]
		t := in.traces[id]
		if t.dropped {
			delete(in.traces, id)
			in.size -= entryBytes
			continue
		}
		if t.size > 0 {
			in.hint = "more spans were waiting than fit in memory, and the oldest were dropped"
		}
		in.drop(t, id)
		in.order = append(in.order, id)
	}
}

func (in *Inbox) drop(t *held, id string) {
	for _, session := range t.sessions {
		if delete(in.sessions[session], id); len(in.sessions[session]) == 0 {
			delete(in.sessions, session)
		}
	}
	in.size -= t.size
	*t = held{dropped: true}
}

// Lose records that an export was refused. Whose spans it held cannot be known.
func (in *Inbox) Lose(why string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.hint, in.lost = why, loss{why, time.Now()}
}

// Hint records what may explain spans that do not come, such as a sender that speaks another protocol.
func (in *Inbox) Hint(hint string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.hint = hint
}

func (in *Inbox) trouble() (hint string, lost loss) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.hint, in.lost
}

// each calls f, under the lock, with the traces that have one of ids as their own or as a session's.
func (in *Inbox) each(ids []string, f func(t *held, id string)) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
		for traceID := range in.sessions[id] {
			wanted[traceID] = true
		}
	}
	for id := range wanted {
		if t := in.traces[id]; t != nil {
			f(t, id)
		}
	}
}

// Records implements Logs. It gives whole traces, whatever the window.
func (in *Inbox) Records(_ context.Context, _ Window, ids []string, each func(json.RawMessage)) error {
	var records []json.RawMessage
	in.each(ids, func(t *held, _ string) { records = append(records, t.records...) })
	for _, record := range records {
		each(record)
	}
	return nil
}

// lastArrival returns when the latest record of these sessions or traces came.
func (in *Inbox) lastArrival(ids []string) (last time.Time) {
	in.each(ids, func(t *held, _ string) {
		if t.last.After(last) {
			last = t.last
		}
	})
	return last
}

// forget frees the records of traces that have been read.
func (in *Inbox) forget(ids []string) { in.each(ids, in.drop) }
