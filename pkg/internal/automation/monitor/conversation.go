package monitor

import (
	"cmp"
	"fmt"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// conversation is a session on its way to being an attempt.
type conversation struct {
	// session, scenario and transcript are not masked.
	session    trace.Session
	scenario   dataset.Scenario
	transcript eval.Transcript
	// attempt has no outcome until it is scored, and its reasons are unsafe until it is masked. stored is set then.
	attempt eval.Attempt
	stored  dataset.Scenario
}

// notRecorded stands for a message that the spans do not have.
const notRecorded = "(not recorded)"

func (m *monitor) conversations(sessions []trace.Session) []*conversation {
	talks, taken := make([]*conversation, len(sessions)), map[string]int{}
	for i, session := range sessions {
		id := m.collector.ID(session)
		if taken[id]++; taken[id] > 1 { // a table's key is mapped to something that is not unique
			id = fmt.Sprintf("%s~%d", id, taken[id])
		}
		t := transcriptOf(session)
		talks[i] = &conversation{session: session, transcript: t, scenario: scenarioOf(id, t), attempt: eval.Attempt{Scenario: id}}
	}
	return talks
}

// transcriptOf has the turns that were answered. If anything is missing it has broken off, so it can fail but not pass.
func transcriptOf(session trace.Session) eval.Transcript {
	t := eval.Transcript{SessionID: session.ID, StartedAt: session.Turns[0].Start, Stop: eval.StopScript, ToolsKnown: true, Turns: []eval.Exchange{}}
	breakOff := func(format string, turn int) {
		t.Stop, t.Error = eval.StopError, cmp.Or(t.Error, fmt.Sprintf(format, turn+1))
	}
	size := 0
	for i, turn := range session.Turns {
		t.EndedAt, t.Spend.Agent = turn.Start.Add(turn.Latency), t.Spend.Agent.Plus(turn.Tokens)
		if gap := turn.Gap(); gap != "" && t.ToolsKnown {
			t.ToolsKnown, t.ToolsNote = false, fmt.Sprintf("turn %d has %s", i+1, gap)
		}
		if strings.TrimSpace(turn.Input) == "" {
			turn.Input = notRecorded
			breakOff("the spans have no user message for turn %d; add the log group or file with the content, and check that the agent records it", i)
		}
		if strings.TrimSpace(turn.Output) == "" {
			breakOff("the spans have no reply for turn %d: the agent failed, had not finished, or does not record content", i)
			continue
		}
		exchange := eval.Exchange{
			Input: jsonval.Quote(turn.Input), Output: turn.Output, Tools: turn.Tools,
			StartedAt: turn.Start, LatencyMS: turn.Latency.Milliseconds(), TraceID: turn.TraceID,
		}
		if size += len(jsonval.Encode(exchange)); size > eval.MaxTranscriptBytes {
			breakOff("turn %d took the transcript past the limit of 3 MB", i)
			break
		}
		t.Turns = append(t.Turns, exchange)
	}
	return t
}

// scenarioOf scripts what the user said, with nothing to expect.
func scenarioOf(id string, t eval.Transcript) dataset.Scenario {
	s := dataset.Scenario{ID: id}
	for _, turn := range t.Turns {
		s.Turns = append(s.Turns, dataset.Turn{Input: turn.Input})
	}
	if s.Turns == nil {
		s.Turns = []dataset.Turn{{Input: jsonval.Quote(notRecorded)}}
	}
	s.Data = jsonval.Object{{Name: "scenario_id", Value: jsonval.Quote(id)}, {Name: "turns", Value: jsonval.Encode(s.Turns)}}.JSON()
	return s
}
