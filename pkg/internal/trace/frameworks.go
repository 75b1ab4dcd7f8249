package trace

import (
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// dialect reads the spans of a framework that has attributes of its own.
type dialect struct {
	// kind returns the span's part, or nothing for a span that is not the framework's or that the conventions describe.
	kind func(*Span) Kind
	// content returns the span's input and output. Nil leaves either to the conventions.
	content func(*Span) (in, out json.RawMessage)
}

var dialects = []dialect{
	{vercelKind, vercelContent},
	{adkKind, adkContent},
	{pydanticKind, pydanticContent},
	{func(*Span) Kind { return "" }, smolagentsContent},
}

// vercelKind is for the AI SDK up to version 6. Version 7 follows the GenAI conventions.
func vercelKind(s *Span) Kind {
	switch operation := s.attr("ai.operationId"); {
	case strings.HasSuffix(operation, ".doGenerate") || strings.HasSuffix(operation, ".doStream"):
		return Model
	case slices.Contains([]string{"ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject"}, operation):
		return Agent
	}
	return ""
}

func vercelContent(s *Span) (in, out json.RawMessage) {
	if s.attr("ai.toolCall.name") != "" {
		return pick(s.Attributes, "ai.toolCall.args"), pick(s.Attributes, "ai.toolCall.result")
	}
	in = pick(s.Attributes, "ai.prompt.messages")
	if prompt := fields(Expand(s.Attributes.Get("ai.prompt"))); prompt != nil {
		in = pick(prompt, "messages", "prompt")
	}
	if pick(s.Attributes, "ai.response.text", "ai.response.object", "ai.response.toolCalls") == nil {
		return in, nil
	}
	answer := jsonval.Object{
		{Name: "role", Value: jsonval.Quote(assistant)},
		{Name: "content", Value: jsonval.Quote(s.attr("ai.response.text", "ai.response.object"))},
		{Name: "tool_calls", Value: jsonval.Quote(s.attr("ai.response.toolCalls"))},
	}
	return in, jsonval.Array([]json.RawMessage{answer.JSON()})
}

// adkPrefix starts the attributes of ADK's first telemetry schema. The second follows the GenAI conventions.
const adkPrefix = "gcp.vertex.agent."

func adkKind(s *Span) Kind {
	switch {
	case s.attr("gen_ai.tool.name") == "(merged tools)": // the results of calls that have their own spans
		return Other
	case s.Name == "call_llm" && s.attr(adkPrefix+"invocation_id") != "":
		return Model
	}
	return ""
}

func adkContent(s *Span) (in, out json.RawMessage) {
	if arguments := pick(s.Attributes, adkPrefix+"tool_call_args"); arguments != nil {
		return arguments, pick(s.Attributes, adkPrefix+"tool_response")
	}
	in = pick(fields(Expand(s.Attributes.Get(adkPrefix+"llm_request"))), "contents")
	response := pick(s.Attributes, adkPrefix+"llm_response")
	if content := pick(fields(Expand(response)), "content"); content != nil {
		return in, jsonval.Array([]json.RawMessage{content})
	} else if garbled(response) {
		return in, response
	}
	return in, nil
}

const pydanticMessages = "pydantic_ai.all_messages"

// pydanticKind is for pydantic-ai's second format, which names no operation.
func pydanticKind(s *Span) Kind {
	if s.attr(pydanticMessages) != "" || s.Name == "agent run" {
		return Agent
	}
	return ""
}

func pydanticContent(s *Span) (in, out json.RawMessage) {
	messages := list(Expand(s.Attributes.Get(pydanticMessages)))
	first := integer(s.Attributes, "pydantic_ai.new_message_index")
	if first < 0 || first >= int64(len(messages)) {
		return pick(s.Attributes, "tool_arguments"), pick(s.Attributes, "tool_response")
	}
	messages = messages[first:]
	in = jsonval.Array(messages)
	if result := s.attr("final_result"); result != "" {
		messages = append(messages, jsonval.Encode(map[string]string{"role": assistant, "content": result}))
	}
	return in, jsonval.Array(messages)
}

// isOutputTool reports whether a request in this span is how pydantic-ai has a model give a structured answer.
func (s *Span) isOutputTool(name string) bool {
	return s.scope == "pydantic-ai" && strings.HasPrefix(name, "final_result")
}

// smolagentsContent unwraps the arguments of Python calls, which OpenInference records whole.
func smolagentsContent(s *Span) (in, out json.RawMessage) {
	if s.attr("smolagents.max_steps") != "" {
		return pick(fields(Expand(s.Attributes.Get("input.value"))), "task"), nil
	}
	if s.attr("tool.name") == "" {
		return nil, nil
	}
	call := fields(Expand(s.Attributes.Get("input.value")))
	if call.Get("sanitize_inputs_outputs") == nil {
		return nil, nil
	}
	parameters, positional := fields(Expand(s.Attributes.Get("tool.parameters"))), list(call.Get("args"))
	if len(positional) > len(parameters) {
		return nil, nil
	}
	var arguments jsonval.Object
	for i, value := range positional {
		arguments = append(arguments, jsonval.Member{Name: parameters[i].Name, Value: value})
	}
	return append(arguments, fields(call.Get("kwargs"))...).JSON(), nil
}
