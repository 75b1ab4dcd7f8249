package agent

import (
	"encoding/json"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/agent/protocol"
	"evalgate/pkg/internal/runs/agent/wire"
)

// protocolOf returns the protocol that the agent speaks, or refuses its settings. It makes no call.
func protocolOf(spec eval.Agent) (wire.Protocol, error) {
	if spec.Protocol == "" {
		plain, err := newTemplated(spec)
		if err != nil {
			return nil, err
		}
		return &protocol.Untold{Protocol: plain, HasPath: spec.Response != ""}, nil
	}
	kind, known := protocol.Named(spec.Protocol)
	request := json.RawMessage(spec.Request)
	members, isObject := jsonval.Members(request)
	switch {
	case !known:
		return nil, fault.New(fault.Invalid, "agent.protocol %.60q is not one of %s%s",
			spec.Protocol, strings.Join(protocol.Names(), ", "), text.Hint(spec.Protocol, protocol.Names()))
	case kind.NeedsURL && spec.Kind() != eval.AgentURL:
		return nil, fault.New(fault.Invalid, "agent.protocol %s uses several addresses, and a %s has one; give the agent by url", kind.Name, spec.Kind())
	case spec.Response != "":
		return nil, fault.New(fault.Invalid, "agent.protocol says where the text is, so agent.response would not be read; remove one")
	case spec.Tools != "" && spec.Tools != ToolsFromStream:
		return nil, fault.New(fault.Invalid, "agent.protocol says where the tool calls are, so agent.tools would not be read; remove one")
	case !isObject && !jsonval.Absent(request):
		return nil, fault.New(fault.Invalid, "with agent.protocol, agent.request must be an object, whose keys are added to the protocol's request")
	}
	return kind.New(), checkMessageIsSent(kind, members)
}

// checkMessageIsSent refuses a request that puts a constant where the user's message goes, such as a system message
// alone. The agent would see no scenario, and every check that something is absent would pass.
func checkMessageIsSent(kind protocol.Kind, request jsonval.Object) error {
	for _, key := range kind.MessageKeys {
		if request.Get(key) != nil && placeholder.Names(string(request.Get(key))) == nil {
			return fault.New(fault.Invalid, `agent.request replaces %q, where %s sends the user's message, so every scenario would send the same; `+
				`leave it out, or write "{{input}}" where the message goes`, key, kind.Name)
		}
	}
	return nil
}

// showsTools reports whether the agent's replies are read for tool calls.
func showsTools(spec eval.Agent) bool {
	if kind, known := protocol.Named(spec.Protocol); known {
		return !kind.HidesTools
	}
	return spec.Tools != ""
}
