package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/trace"
)

const (
	defaultWindow = 24 * time.Hour
	// sessionsPerListing is how many ids one query is asked for. A window with more is asked for in halves.
	sessionsPerListing = 10_000
)

// FromLogs scores the conversations that have a span in the window, each as a whole.
func (s *Service) FromLogs(ctx context.Context, task *job.Task, logs capture.Logs, request eval.LogMonitor) (eval.Run, error) {
	request.To = cmp.Or(request.To, s.Now())
	request.From = cmp.Or(request.From, request.To.Add(-defaultWindow))
	m, err := s.beginWithLogs(ctx, task, request)
	if err != nil {
		return eval.Run{}, err
	}
	return m.once(ctx, func() (sample []trace.Session, _ error) {
		in := trace.Window{LogGroups: request.LogGroups, From: request.From, To: request.To}
		ids, err := m.list(ctx, logs, in)
		if err != nil {
			return nil, err
		}
		rest, err := m.fetch(ctx, logs, in, ids, func(session trace.Session) bool {
			sample = append(sample, session)
			return len(sample) < m.sample
		})
		m.report.Found = len(sample) + len(rest)
		return sample, err
	})
}

func (s *Service) beginWithLogs(ctx context.Context, task *job.Task, request eval.LogMonitor) (*monitor, error) {
	m, err := s.begin(ctx, task, request.Monitor)
	if err == nil {
		m.report.Source = text.Clip(strings.Join(request.LogGroups, ", "), 500)
	}
	return m, err
}

// list returns every session with a span in the window, by rank.
func (m *monitor) list(ctx context.Context, logs capture.Logs, in trace.Window) ([]string, error) {
	m.task.Report("finding sessions", 0, 0)
	ranks := map[string]string{}
	for windows := []trace.Window{in}; len(windows) > 0; windows = windows[1:] {
		w := windows[0]
		ids, err := logs.Sessions(ctx, w, sessionsPerListing)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			ranks[id] = rank(id)
		}
		// An id that cannot be searched for is left out of an answer, so one that was cut off may be a little short.
		if length := w.To.Sub(w.From); len(ids) >= sessionsPerListing*9/10 && length > time.Second {
			middle := w.From.Add(length / 2)
			windows = append(windows, trace.Window{LogGroups: w.LogGroups, From: w.From, To: middle}, trace.Window{LogGroups: w.LogGroups, From: middle, To: w.To})
		}
	}
	return slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return strings.Compare(ranks[a], ranks[b]) }), nil
}

// fetch passes on the sessions that reached an agent, in order, until take wants no more. It returns the ids after that.
func (m *monitor) fetch(ctx context.Context, logs capture.Logs, in trace.Window, ids []string, take func(trace.Session) (more bool)) ([]string, error) {
	in.From, in.To = in.From.Add(-capture.SessionLife), in.To.Add(capture.SessionLife)
	done := 0
	for some := range slices.Chunk(ids, capture.SessionsPerQuery) {
		m.task.Report("reading sessions", int64(done), int64(len(ids)))
		sessions, err := trace.Fetch(ctx, logs, in, some)
		if err != nil {
			return nil, err
		}
		for _, id := range some {
			done++
			i := slices.IndexFunc(sessions, func(s trace.Session) bool { return s.ID == id && len(s.Turns) > 0 })
			if i >= 0 && !take(sessions[i]) {
				return ids[done:], nil
			}
		}
	}
	return nil, nil
}
