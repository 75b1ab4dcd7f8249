package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

const (
	// quiet is how long a conversation must have been silent before a schedule scores it.
	quiet = 10 * time.Minute
	// lookBack is how far before its start a window looks for spans that came late.
	lookBack = 2 * time.Hour
)

// Firing asks for the next window of a series, which is all those of one schedule.
type Firing struct {
	eval.LogMonitor
	Series  string    `json:"series"`
	Due     time.Time `json:"due"`
	Trigger string    `json:"trigger"`
}

// cursor is how far a series has got. It is committed with each run, so a window is scored once or not at all.
type cursor struct {
	Due time.Time `json:"due"`
	// To is where the next window starts, and Run has the ledger.
	To  time.Time `json:"to"`
	Run string    `json:"run"`
}

// ledger has the sessions that a later window may meet again, by rank. It holds only hashes and times.
type ledger map[string]entry

type entry struct {
	// Seen is when the session was last listed.
	Seen time.Time `json:"seen"`
	// Turns are those that were scored. A session with none was left out of its window's sample.
	Turns []string `json:"turns,omitempty"`
}

// turnKey does not change when more of a turn's spans arrive. Turns that share a trace are told apart by their order.
func turnKey(turns []trace.Turn, i int) string {
	earlier := 0
	for _, turn := range turns[:i] {
		if turn.TraceID == turns[i].TraceID {
			earlier++
		}
	}
	return rank(turns[i].TraceID + string(jsonval.Encode(earlier)))
}

// Last returns the id of a series' latest run, or "".
func (s *Service) Last(ctx context.Context, t catalog.Target, series string) (string, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return "", err
	}
	doc, err := store.GetOrZero[cursor](ctx, s.Store, recordKey(d.UID, series))
	return doc.Value.Run, err
}

// Next scores what has ended since the series' last window. A firing that is doubled or overtaken returns the latest run.
func (s *Service) Next(ctx context.Context, task *job.Task, logs capture.Logs, f Firing) (run eval.Run, _ error) {
	err := s.Catalog.InTurn(ctx, task.Target, "monitor "+f.Series, func() error {
		m, err := s.beginWithLogs(ctx, task, f.LogMonitor)
		if err == nil {
			run, err = m.next(ctx, logs, f)
		}
		return err
	})
	return run, err
}

func (m *monitor) next(ctx context.Context, logs capture.Logs, f Firing) (eval.Run, error) {
	doc, err := store.GetOrZero[cursor](ctx, m.Store, recordKey(m.dataset.UID, f.Series))
	if err != nil {
		return eval.Run{}, err
	}
	last := doc.Value
	if !f.Due.After(last.Due) {
		return m.Runner.Get(ctx, m.task.Target, last.Run)
	}
	m.result.Run.Trigger, m.report.To = f.Trigger, f.Due.UTC().Add(-quiet)
	m.report.From = cmp.Or(last.To, m.report.To.Add(-defaultWindow))
	w := &window{monitor: m, ledger: ledger{}, in: trace.Window{LogGroups: f.LogGroups, From: m.report.From, To: m.report.To}, fresh: map[string][]string{}}
	if err := w.recall(ctx, last.Run); err != nil {
		return eval.Run{}, err
	}
	unread := w.read(ctx, logs)
	talks, err := m.measure(ctx, w.chosen, unread)
	if err != nil {
		return eval.Run{}, err
	}
	doc.Value = cursor{Due: f.Due, To: m.report.To}
	if m.unsettled {
		doc.Value.To = m.report.From
		m.note(true, "the schedule's next window starts where this one did")
	}
	m.note(m.report.Deferred > 0, "conversations that were still going on, or whose spans were incomplete, are left for the next window: %d", m.report.Deferred)
	m.result.Ledger = w.close(talks, doc.Value.To)
	return m.finish(ctx, talks, func(run string) store.Write {
		doc.Value.Run = run
		return doc.Put()
	})
}

// window is one of a series, while it is read.
type window struct {
	*monitor
	in     trace.Window
	ledger ledger
	chosen []trace.Session
	// fresh has the keys of the turns in the sample by session, and leftOut the sessions that it had no room for.
	fresh   map[string][]string
	leftOut []string
}

// recall reads the last run's ledger, without which looking back would score sessions again.
func (w *window) recall(ctx context.Context, run string) error {
	if run == "" {
		return nil
	}
	stored, err := w.Runner.Ledger(ctx, runner.Ref{UID: w.dataset.UID, Run: run})
	if err != nil || stored == nil {
		w.note(true, "the schedule's previous run is gone, so conversations around this window's start may be missed or scored again")
		return err
	}
	w.in.From = w.in.From.Add(-lookBack)
	return json.Unmarshal(stored, &w.ledger)
}

func (w *window) read(ctx context.Context, logs capture.Logs) error {
	ids, err := w.list(ctx, logs, w.in)
	if err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		e, known := w.ledger[rank(id)]
		if known {
			w.ledger[rank(id)] = entry{w.in.To, e.Turns}
		}
		return known && e.Turns == nil
	})
	rest, err := w.fetch(ctx, logs, w.in, ids, w.take)
	w.leftOut = slices.DeleteFunc(rest, func(id string) bool { return w.ledger[rank(id)].Turns != nil })
	w.report.Found = len(w.chosen) + len(w.leftOut)
	return err
}

// take adds to the sample the turns of a session that no window has scored, unless they should wait.
func (w *window) take(session trace.Session) (more bool) {
	var turns []trace.Turn
	var keys []string
	var ended time.Time
	whole := true
	for i, turn := range session.Turns {
		if key := turnKey(session.Turns, i); !slices.Contains(w.ledger[rank(session.ID)].Turns, key) {
			turns, keys = append(turns, turn), append(keys, key)
			whole = whole && turn.Gap() == "" && turn.Input != "" && turn.Output != ""
			if end := turn.Start.Add(turn.Latency); end.After(ended) {
				ended = end
			}
		}
	}
	// A span's timestamp may be that of its start, so the next window is sure to list only a turn that began within its reach.
	listedNext := turns != nil && turns[len(turns)-1].Start.After(w.in.To.Add(-lookBack))
	switch {
	case turns == nil:
	case ended.After(w.in.To) || !whole && listedNext:
		w.report.Deferred++
	default:
		session.Turns = turns
		w.chosen, w.fresh[session.ID] = append(w.chosen, session), keys
	}
	return len(w.chosen) < w.sample
}

// close returns the ledger for the window that starts at next. After trouble, only what was scored is struck off.
func (w *window) close(talks []*conversation, next time.Time) json.RawMessage {
	for _, talk := range talks {
		if id := talk.session.ID; talk.attempt.Outcome != "" || !w.unsettled {
			w.ledger[rank(id)] = entry{w.in.To, append(w.ledger[rank(id)].Turns, w.fresh[id]...)}
		}
	}
	if !w.unsettled {
		for _, id := range w.leftOut {
			w.ledger[rank(id)] = entry{Seen: w.in.To}
		}
	}
	outOfReach := next.Add(-lookBack - capture.SessionLife)
	maps.DeleteFunc(w.ledger, func(_ string, e entry) bool { return e.Seen.Before(outOfReach) })
	return jsonval.Encode(w.ledger)
}
