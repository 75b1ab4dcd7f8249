package agent

import (
	"cmp"
	"fmt"
	"slices"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/agent/wire"
)

// stopReason returns why a model stopped, from a reply or event that passes on a model API's own word for it.
func stopReason(members jsonval.Object) string {
	own := func(of jsonval.Object) string {
		if reason := wire.First(of, "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"); jsonval.Kind(reason) == '"' {
			return jsonval.Text(reason)
		}
		return ""
	}
	holder := wire.First(members, "choices", "candidates", "delta", "messageStop", "response_metadata")
	if alternatives, _ := jsonval.Elements(holder); len(alternatives) > 0 {
		holder = alternatives[0]
	}
	inner, _ := jsonval.Members(holder)
	return cmp.Or(own(members), own(inner))
}

// checkStop refuses an answer that was cut short, since what a check looks for may be in the part that never came.
func checkStop(reason string) error {
	if slices.Contains([]string{"length", "maxtokens", "modelcontextwindowexceeded", "contentfilter", "contentfiltered", "safety"}, text.Fold(reason)) {
		return fmt.Errorf("the agent stopped before it had answered, with the reason %q", reason)
	}
	return nil
}
