package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// Attempt is a run's attempt as a line of a file, with the item that it was a trial of, if that is known.
type Attempt struct {
	Run     string          `json:"evalgate_run"`
	Attempt eval.Attempt    `json:"attempt"`
	Item    json.RawMessage `json:"item,omitempty"`
}

// Files gathers what several files hold, since a span and its content may be in different ones.
type Files struct {
	Attempts []Attempt

	spans        Set
	trajectories []Session
	found        int
}

// Sessions returns those of the spans, then one for each Coze Loop trajectory.
func (f *Files) Sessions() []Session { return append(f.spans.Sessions(), f.trajectories...) }

// Read takes one JSON value or a series of them, in UTF-8 or, after a byte order mark, UTF-16.
// It refuses a file that is malformed or holds nothing that it knows.
func (f *Files) Read(name string, r io.Reader) error {
	content, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	refuse := func(offset int64, format string, args ...any) error {
		line := 1 + bytes.Count(content[:min(int(offset), len(content))], []byte("\n"))
		return fault.New(fault.Invalid, "%s, line %d: "+format, append([]any{name, line}, args...)...)
	}
	before := f.found
	decoder := jsontext.NewDecoder(bytes.NewBuffer(content), jsontext.AllowDuplicateNames(true))
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return refuse(syntax.ByteOffset, "not valid JSON: %v; correct it there, or export the spans again as UTF-8 JSON", syntax.Err)
		} else if err != nil {
			return err
		}
		end := decoder.InputOffset()
		start := end - int64(len(value))
		if err := f.take(content[start:end:end], 0); err != nil {
			return refuse(start, "%v", err)
		}
	}
	if f.found == before {
		return fault.New(fault.Invalid, "%s has no spans; give CloudWatch Logs records, OTLP JSON or Coze Loop trajectories", name)
	}
	return nil
}

// maxWrappers is how deep in lists and wrappers a record is looked for.
const maxWrappers = 8

// take finds the records in a value, however the tool that exported them wrapped them.
func (f *Files) take(value json.RawMessage, depth int) error {
	if depth > maxWrappers {
		return nil
	}
	value = Expand(value)
	object, inner := fields(value), list(value)
	switch span := parseRecord(object); {
	case span != nil:
		f.spans.add(span)
	case pick(object, resourceKeys...) != nil:
		for _, member := range object {
			for record := range otlpRecords(member.Value) {
				f.spans.add(parseRecord(record))
			}
		}
	case pick(object, "root_step", "agent_steps") != nil:
		session, err := readTrajectory(value)
		if err != nil {
			return err
		}
		f.trajectories = append(f.trajectories, session)
	case object.Get("evalgate_run") != nil:
		var attempt Attempt
		if err := json.Unmarshal(value, &attempt); err != nil || attempt.Attempt.Transcript == nil {
			return errors.New("not an attempt with its transcript; capture it with --run")
		}
		f.Attempts = append(f.Attempts, attempt)
	default:
		if text(object, "field") == "@message" {
			inner = append(inner, object.Get("value"))
		} else if wrapped := pick(object, "raw_otel_json", "@message", "events", "logEvents", "results", "spans", "sessionSpans", "trajectory", "message"); wrapped != nil {
			inner = append(inner, wrapped)
		}
		for _, element := range inner {
			if err := f.take(element, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	f.found++
	return nil
}

// readTrajectory makes a session of one turn.
func readTrajectory(value json.RawMessage) (Session, error) {
	recording, err := dataset.ReadTrajectory(value)
	if err != nil {
		return Session{}, fault.New(fault.Invalid, "this value %w", err)
	}
	top := fields(value)
	root := fields(top.Get("root_step"))
	info, metrics := fields(root.Get("basic_info")), fields(root.Get("metrics_info"))
	turn := Turn{
		TraceID: text(top, "id"),
		Input:   said([]payload{{role: user, value: pick(root, "input")}}, user),
		Output:  said([]payload{{role: assistant, value: jsonval.Quote(recording.Output)}}, assistant),
		Latency: time.Duration(integer(info, "duration")) * time.Millisecond,
		Tokens:  eval.Tokens{Input: integer(metrics, "input_tokens"), Output: integer(metrics, "output_tokens")},
	}
	if started := time.UnixMilli(integer(info, "started_at")).UTC(); started.Unix() > 0 && started.Year() < 10000 {
		turn.Start = started
	}
	failure := fields(info.Get("error"))
	turn.Failed = integer(failure, "code") != 0 || text(failure, "msg") != ""
	for _, step := range recording.Tools {
		turn.Tools = append(turn.Tools, eval.ToolCall{Name: step.Name, Arguments: step.Input, Result: step.Output, Failed: step.Failed})
		turn.Failed = turn.Failed || step.Failed
	}
	if turn.TraceID == "" {
		turn.TraceID = store.Sum(jsonval.Sorted(value))[:32]
	}
	turn.Spans = []*Span{{TraceID: turn.TraceID, ID: text(root, "id"), Name: text(root, "name"), Kind: Agent, Attributes: fields(root.Get("metadata")), arrived: true}}
	turn.Trajectory, turn.account = value, &account{}
	return Session{ID: turn.TraceID, Turns: []Turn{turn}}, nil
}
