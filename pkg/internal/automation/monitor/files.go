package monitor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/trace"
)

// FromFiles scores the conversations in uploaded files.
func (s *Service) FromFiles(ctx context.Context, task *job.Task, request eval.FileMonitor) (eval.Run, error) {
	if n := len(request.Uploads); n == 0 || n > dataset.MaxSpanFiles {
		return eval.Run{}, fault.New(fault.Invalid, "monitor 1 to %d files, not %d", dataset.MaxSpanFiles, n)
	}
	m, err := s.begin(ctx, task, request.Monitor)
	if err != nil {
		return eval.Run{}, err
	}
	var names []string
	for _, upload := range request.Uploads {
		names = append(names, m.collector.Name(upload.Name))
	}
	m.report.Source = text.Clip(strings.Join(names, ", "), 500)
	return m.once(ctx, func() ([]trace.Session, error) { return m.readFiles(ctx, request.Uploads) })
}

func (m *monitor) readFiles(ctx context.Context, uploads []dataset.Upload) ([]trace.Session, error) {
	var files trace.Files
	var total int64
	for i, upload := range uploads {
		m.task.Report("reading files", int64(i), int64(len(uploads)))
		body, size, err := m.Captures.Jobs.Read(ctx, m.task.Target, upload.File)
		if err != nil {
			return nil, err
		}
		total += size
		if err = dataset.CheckSpanBytes(total); err == nil {
			err = files.Read(upload.Name, body)
		}
		if body.Close(); err != nil {
			return nil, err
		}
	}
	if len(files.Attempts) > 0 {
		return nil, errors.New("a file has a run's attempts, which are not real conversations; give only spans")
	}
	sessions := slices.DeleteFunc(files.Sessions(), func(s trace.Session) bool { return !slices.ContainsFunc(s.Turns, m.inWindow) })
	m.report.Found = len(sessions)
	slices.SortStableFunc(sessions, func(a, b trace.Session) int { return strings.Compare(rank(a.ID), rank(b.ID)) })
	return sessions[:min(len(sessions), m.sample)], nil
}

func (m *monitor) inWindow(turn trace.Turn) bool {
	return !turn.Start.Before(m.report.From) && (m.report.To.IsZero() || turn.Start.Before(m.report.To))
}
