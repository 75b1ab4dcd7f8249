package web

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// sides is two values with the words that differ marked.
type sides struct{ From, To []text.Span }

// compareValues shows two texts as they read, and anything else as JSON, so that "1" and 1 do not look alike.
func compareValues(from, to json.RawMessage) sides {
	if allOfKind('"', from, to) && string(from) != `""` && string(to) != `""` {
		return compareTexts(jsonval.Text(from), jsonval.Text(to))
	}
	return compareTexts(indented(from), indented(to))
}

func compareTexts(from, to string) (s sides) {
	const context, longest = 160, 4000
	s.From, s.To = text.Changes(from, to, context)
	for _, spans := range [][]text.Span{s.From, s.To} {
		for i := range spans {
			spans[i].Text = text.Clip(spans[i].Text, longest)
		}
	}
	return s
}

var numberedPath = regexp.MustCompile(`^(\w+)\[(\d+)\](?:\.(\w+))?$`)

// pathLabel names a scenario's value as its form does, or returns "".
func pathLabel(path string) string {
	match := numberedPath.FindStringSubmatch(path)
	if match == nil {
		return map[string]string{
			"scenario_description": "Description", "actor_profile.goal": "Goal", "actor_profile.context": "Context", "max_turns": "Most turns",
		}[path]
	}
	format := map[string]string{
		"turns.": "Turn %d", "turns.input": "Message %d", "turns.expected_response": "Expected response %d",
		"turns.expectedResponse": "Expected response %d", "assertions.": "Assertion %d", "assertions.text": "Assertion %d",
		"expected_trajectory.": "Tool %d", "expected_trajectory.name": "Tool %d",
	}[match[1]+"."+match[3]]
	index, err := strconv.Atoi(match[2])
	if format == "" || err != nil {
		return ""
	}
	return fmt.Sprintf(format, index+1)
}
