package capture

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// Logs is where production's spans are.
type Logs interface {
	trace.Logs
	// Sessions returns the ids of up to limit sessions with a span in the window, the latest first.
	Sessions(ctx context.Context, in trace.Window, limit int) ([]string, error)
}

// OfRuntime keeps only the records that name an AgentCore runtime, as each one's resource does.
// Every agent of an account writes to aws/spans, so that log group alone does not tell them apart.
func OfRuntime(logs Logs, arn string) Logs {
	_, id, _ := strings.Cut(arn, ":runtime/")
	id, _, _ = strings.Cut(id, "/")
	return runtimeLogs{logs, []byte(":runtime/" + id + "/")}
}

type runtimeLogs struct {
	Logs
	resource []byte
}

func (l runtimeLogs) Records(ctx context.Context, in trace.Window, ids []string, each func(json.RawMessage)) error {
	return l.Logs.Records(ctx, in, ids, func(record json.RawMessage) {
		if bytes.Contains(record, l.resource) {
			each(record)
		}
	})
}

const (
	maxSessions = 2000
	// SessionsPerQuery is how many are read at once.
	SessionsPerQuery = 200
	// SessionLife is the longest that an AgentCore session lasts, and so how far outside a window its turns can be.
	SessionLife = 8 * time.Hour
)

// FromLogs captures from request.LogGroups.
func (s *Service) FromLogs(ctx context.Context, task *job.Task, logs Logs, request dataset.LogCapture) (dataset.Staging, error) {
	in := trace.Window{LogGroups: request.LogGroups, To: cmp.Or(request.To, s.Jobs.Now())}
	if in.From = cmp.Or(request.From, in.To.Add(-24*time.Hour)); !in.From.Before(in.To) {
		return dataset.Staging{}, fault.New(fault.Invalid, "the time window ends (%s) before it starts (%s); swap them", in.To.Format(time.RFC3339), in.From.Format(time.RFC3339))
	}
	if n := len(request.Sessions) + len(request.Traces); n > maxSessions {
		return dataset.Staging{}, fault.New(fault.Invalid, "name up to %d sessions and traces, not %d; capture again for more", maxSessions, n)
	}
	c, err := s.begin(ctx, task, request.Capture)
	if err != nil {
		return dataset.Staging{}, err
	}
	task.Report("finding sessions", 0, 0)
	ids, err := c.findSessions(ctx, logs, in, request)
	if err != nil {
		return dataset.Staging{}, err
	}
	around := trace.Window{LogGroups: in.LogGroups, From: in.From.Add(-SessionLife), To: in.To.Add(SessionLife)}
	idle := 0
	for done := 0; done < len(ids) && !c.more; done += SessionsPerQuery {
		task.Report("reading sessions", int64(done), int64(len(ids)))
		some := ids[done:min(done+SessionsPerQuery, len(ids))]
		sessions, err := trace.Fetch(ctx, logs, around, some)
		if err != nil {
			return dataset.Staging{}, err
		}
		for _, id := range some {
			if i := slices.IndexFunc(sessions, func(s trace.Session) bool { return s.ID == id && len(s.Turns) > 0 }); i >= 0 {
				c.take(conversation{Session: sessions[i], provenance: dataset.Provenance{Source: strings.Join(in.LogGroups, ", ")}})
			} else if slices.Contains(request.Sessions, id) {
				c.notFound(id, in)
			} else {
				idle++
			}
		}
	}
	c.noteIdle(idle)
	return c.finish(ctx)
}

// findSessions returns the sessions that the request names or that hold its traces, or else those of the window.
func (c *capture) findSessions(ctx context.Context, logs Logs, in trace.Window, request dataset.LogCapture) ([]string, error) {
	if len(request.Sessions)+len(request.Traces) == 0 {
		ids, err := logs.Sessions(ctx, in, maxSessions)
		if report := &c.intake.Report; len(ids) == maxSessions {
			report.Notes = append(report.Notes, fmt.Sprintf("only the window's latest %d sessions were looked at; use a shorter window for earlier ones", maxSessions))
		} else if len(ids) == 0 {
			report.Notes = append(report.Notes, "no session has a span in that time; spans take a few minutes to arrive")
		}
		return ids, err
	}
	var ids []string
	add := func(id string) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, id := range request.Sessions {
		add(id)
	}
	traces := make([]string, len(request.Traces))
	for i, id := range request.Traces {
		if traces[i] = id; len(id) == 35 && strings.HasPrefix(id, "1-") { // as X-Ray writes it
			traces[i] = strings.ReplaceAll(id[2:], "-", "")
		}
	}
	sessions, err := trace.Fetch(ctx, logs, in, traces)
	if err != nil {
		return nil, err
	}
	for _, id := range traces {
		found := false
		for _, session := range sessions {
			if slices.ContainsFunc(session.Turns, func(t trace.Turn) bool { return t.TraceID == id }) {
				found = true
				add(session.ID)
			}
		}
		if !found {
			c.notFound(id, in)
		}
	}
	return ids, nil
}

// noteIdle mentions the sessions and traces that never reached an agent, such as health checks.
func (c *capture) noteIdle(n int) {
	if report := &c.intake.Report; n > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%d of the sessions or traces had no span of an agent, a model or a tool", n))
	}
}

func (c *capture) notFound(id string, in trace.Window) {
	c.intake.Report.Refuse(fault.Problem{Item: id, Message: fmt.Sprintf("has no agent span from %s to %s; check the id and the log groups, or look further back",
		in.From.UTC().Format(time.RFC3339), in.To.UTC().Format(time.RFC3339))})
}

// FromFiles captures from uploaded spans, trajectories and attempts.
func (s *Service) FromFiles(ctx context.Context, task *job.Task, request dataset.FileCapture) (dataset.Staging, error) {
	if n := len(request.Files); n == 0 || n > dataset.MaxSpanFiles {
		return dataset.Staging{}, fault.New(fault.Invalid, "capture from 1 to %d files, not %d", dataset.MaxSpanFiles, n)
	}
	c, err := s.begin(ctx, task, request.Capture)
	if err != nil {
		return dataset.Staging{}, err
	}
	var files trace.Files
	var names []string
	var total int64
	for i, upload := range request.Files {
		task.Report("reading files", int64(i), int64(len(request.Files)))
		body, size, err := s.Jobs.Read(ctx, task.Target, upload.File)
		if err != nil {
			return dataset.Staging{}, err
		}
		total += size
		if err = dataset.CheckSpanBytes(total); err == nil {
			err = files.Read(upload.Name, body)
		}
		if body.Close(); err != nil {
			return dataset.Staging{}, err
		}
		names = append(names, upload.Name)
	}
	sessions := files.Sessions()
	all := len(sessions)
	if sessions = slices.DeleteFunc(sessions, func(s trace.Session) bool { return len(s.Turns) == 0 }); len(sessions)+len(files.Attempts) == 0 {
		return dataset.Staging{}, fault.New(fault.Invalid, "no span in %s is of an agent, a model or a tool; instrument the agent with Strands, "+
			"OpenInference, Traceloop or the GenAI conventions", strings.Join(names, ", "))
	}
	c.noteIdle(all - len(sessions))
	for _, session := range sessions {
		c.take(conversation{Session: session, provenance: dataset.Provenance{Source: fmt.Sprintf("%.500s", strings.Join(names, ", "))}})
	}
	for _, attempt := range files.Attempts {
		c.take(fromAttempt(attempt))
	}
	return c.finish(ctx)
}

func fromAttempt(a trace.Attempt) conversation {
	transcript := a.Attempt.Transcript
	talk := conversation{
		Session:    trace.Session{ID: cmp.Or(transcript.SessionID, fmt.Sprint(a.Run, "/", a.Attempt.Number))},
		provenance: dataset.Provenance{Source: a.Run, Scenario: a.Attempt.Scenario, Trial: a.Attempt.Trial, Reason: a.Attempt.Reason},
		attempt:    &a,
	}
	for i, exchange := range transcript.Turns {
		turn := trace.Turn{
			Input: jsonval.Text(exchange.Input), Output: exchange.Output, Tools: exchange.Tools,
			Start: exchange.StartedAt, Latency: time.Duration(exchange.LatencyMS) * time.Millisecond,
			Failed: transcript.Stop == eval.StopError || slices.ContainsFunc(exchange.Tools, func(c eval.ToolCall) bool { return c.Failed }),
		}
		if i == 0 {
			turn.Tokens = transcript.Spend.Agent
		}
		talk.Turns = append(talk.Turns, turn)
	}
	return talk
}
