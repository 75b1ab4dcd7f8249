package protocol

import (
	"encoding/json"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// readContent reads a message's content as OpenAI and LangChain write it: a string, or a list of the blocks of any
// provider. It returns the blocks that are about tools.
func (g *gathered) readContent(content json.RawMessage) (aboutTools []jsonval.Object) {
	blocks, isList := jsonval.Elements(content)
	if !isList {
		blocks = []json.RawMessage{content}
	}
	for _, block := range blocks {
		members, isObject := jsonval.Members(block)
		switch kind := textAt(members, "type"); {
		case !isObject:
			g.text.add("", deltaText(block))
		case strings.Contains(kind, "reasoning"), strings.Contains(kind, "thinking"), string(members.Get("thought")) == "true":
			g.aside.addWhole(reasoningIn(block))
		case kind == "text", kind == "output_text", kind == "refusal":
			g.text.add("", textAt(members, "text")+textAt(members, "refusal"))
		case strings.Contains(kind, "tool"), strings.HasSuffix(kind, "_call"):
			aboutTools = append(aboutTools, members)
		default:
			g.aside.addWhole(string(block))
		}
	}
	return aboutTools
}

// reasoningIn returns the text of a block of reasoning, wherever its provider nests it, without signatures.
func reasoningIn(value json.RawMessage) string {
	var text prose
	if list, isList := jsonval.Elements(value); isList {
		for _, element := range list {
			text.addWhole(reasoningIn(element))
		}
	} else if members, isObject := jsonval.Members(value); isObject {
		for _, key := range []string{"text", "reasoning", "thinking", "reasoning_content", "summary", "content"} {
			text.addWhole(reasoningIn(wire.First(members, key)))
		}
	} else {
		return deltaText(value)
	}
	return text.String()
}

// deltaText returns a string's content or any other value's JSON, and nothing for null.
func deltaText(value json.RawMessage) string {
	if jsonval.Absent(value) {
		return ""
	}
	return jsonval.Text(value)
}

// afterLast returns the index after the last element that matches, or 0 if none does.
func afterLast[T any](list []T, matches func(T) bool) int {
	for i := len(list); i > 0; i-- {
		if matches(list[i-1]) {
			return i
		}
	}
	return 0
}
