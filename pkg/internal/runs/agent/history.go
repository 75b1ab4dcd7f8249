package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonpath"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// emptied stands for a part of a reply that is not this turn's answer.
var emptied = json.RawMessage(`{"omitted":true}`)

func isEmptied(value json.RawMessage) bool { return bytes.Equal(value, emptied) }

// withoutHistory empties the messages that come before this turn's in any list of messages. The list keeps its length,
// so that a path with an index still finds what it did.
func withoutHistory(document json.RawMessage, turn wire.Turn) json.RawMessage {
	if len(turn.Earlier) == 0 {
		return document
	}
	return jsonval.Rewrite(document, func(_ string, value json.RawMessage) json.RawMessage {
		messages, _ := jsonval.Elements(value)
		start := turnStart(messages, turn.Input)
		if start <= 0 {
			return nil
		}
		for i := range start {
			messages[i] = emptied
		}
		return jsonval.Array(messages)
	})
}

// turnStart finds the last user message that holds the input, or else the last that is not a tool's result, or -1.
func turnStart(messages []json.RawMessage, input json.RawMessage) int {
	said, last := bytes.Trim(input, `"`), -1
	for i, message := range slices.Backward(messages) {
		members, _ := jsonval.Members(message)
		role := strings.ToLower(jsonval.Text(wire.First(members, "role", "type", "author")))
		fromUser := role == "user" || role == "human" || bytes.Contains(members.Get("id"), []byte(`"HumanMessage"`))
		isResult := slices.ContainsFunc([]string{`"toolResult"`, `"tool_result"`, `"functionResponse"`}, func(mark string) bool {
			return bytes.Contains(message, []byte(mark))
		})
		switch {
		case !fromUser || isResult:
		case bytes.Contains(message, said):
			return i
		case last < 0:
			last = i
		}
	}
	return last
}

// callReader gathers one turn's tool calls from a reply, or from its events, each call once. It leaves a call out only
// if the same one has been counted, so nothing that it gets wrong can hide a forbidden call.
type callReader struct {
	path *jsonpath.Path
	// earlier counts the calls of earlier turns, and earlierIDs has those that came with an id.
	earlier    map[string]int
	earlierIDs map[string]bool
	// ids maps this turn's calls that have an id to their place in calls.
	ids   map[string]int
	calls []eval.ToolCall
	// present reports that the path fitted the reply, or one of its events.
	present bool
	size    int
}

func newCallReader(path *jsonpath.Path, turn wire.Turn) *callReader {
	if path == nil {
		return &callReader{}
	}
	r := &callReader{path: path, earlier: map[string]int{}, earlierIDs: map[string]bool{}, ids: map[string]int{}}
	for _, exchange := range turn.Earlier {
		for _, call := range exchange.Tools {
			r.earlier[callKey(call)]++
		}
	}
	_ = json.Unmarshal(turn.Memory, &r.earlierIDs) // a first turn has none
	return r
}

func callKey(call eval.ToolCall) string {
	return call.Name + " " + string(jsonval.Sorted(call.Arguments))
}

// read takes a document or event, and the same without its history.
func (r *callReader) read(whole, own json.RawMessage) error {
	if r.path == nil {
		return nil
	}
	matches, present := r.path.Select(whole)
	all, err := wire.IdentifiedCalls(matches)
	if err != nil {
		return fmt.Errorf("read the tool calls at %s: %w", r.path, err)
	}
	r.present = r.present || present
	matches, _ = r.path.Select(own)
	recent, err := wire.IdentifiedCalls(slices.DeleteFunc(matches, isEmptied))
	if err != nil {
		recent = all
	}
	inHistory, before, repeated := len(all)-len(recent), len(r.calls), map[string]int{}
	for i, call := range all {
		key, id := callKey(call.ToolCall), call.ID+" "+call.Name
		old := i < inHistory || inHistory == 0 && r.earlierIDs[id]
		at, again := r.ids[id]
		switch {
		case old && repeated[key] < r.earlier[key]:
			repeated[key]++
		case again && callKey(r.calls[at]) == key && at < before: // an earlier event had it
			if call.Result != nil {
				r.calls[at] = call.ToolCall
			}
		default:
			if call.ID != "" {
				r.ids[id] = len(r.calls)
			}
			r.calls, r.size = append(r.calls, call.ToolCall), r.size+len(key)+len(call.Result)
		}
	}
	return nil
}

// memory is what the next turn needs in order to know this conversation's calls by their ids.
func (r *callReader) memory() json.RawMessage {
	for id := range r.ids {
		r.earlierIDs[id] = true
	}
	if len(r.earlierIDs) == 0 {
		return nil
	}
	return jsonval.Encode(r.earlierIDs)
}
