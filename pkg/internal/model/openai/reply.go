package openai

import (
	"cmp"
	"encoding/json"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
)

type completion struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      struct {
			// Content is a text, null, or a list of part.
			Content json.RawMessage `json:"content"`
			Refusal string          `json:"refusal"`
			// vLLM and Ollama use the first name, and llama.cpp the second.
			Reasoning        string `json:"reasoning"`
			ReasoningContent string `json:"reasoning_content"`
		} `json:"message"`
	} `json:"choices"`
	Usage struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
	} `json:"usage"`
}

var endings = map[string]model.Ending{"stop": model.Finished, "length": model.Truncated, "content_filter": model.Filtered}

func read(request model.Request, body []byte) (model.Reply, error) {
	answer, err := jsonval.DecodeObject[completion](body)
	if err != nil || len(answer.Choices) != 1 {
		return model.Reply{}, fault.New(fault.Invalid, "what the url of model %s answered is not one chat completion; "+
			"give the base address of an OpenAI-compatible API, which usually ends in /v1", request.Model.Model)
	}
	choice := answer.Choices[0]
	reply := model.Reply{
		Text:      textOf(choice.Message.Content),
		Reasoning: cmp.Or(choice.Message.Reasoning, choice.Message.ReasoningContent),
		Tokens:    eval.Tokens{Input: answer.Usage.Prompt, Output: answer.Usage.Completion},
	}
	if reply.Tokens.Input <= 0 || reply.Tokens.Output < 0 { // without a count, a budget would never be reached
		reply.Tokens = eval.Tokens{Input: model.TokensIn(textBytes(request)), Output: model.TokensIn(len(reply.Text) + len(reply.Reasoning))}
	}
	if reply.Text == "" && choice.Message.Refusal != "" { // where OpenAI puts the text when the model declines
		reply.Text = choice.Message.Refusal
	}
	return reply, reply.Check(endings[choice.FinishReason], cmp.Or(choice.FinishReason, "no finish_reason"))
}

func textOf(content json.RawMessage) string {
	if jsonval.Kind(content) == '"' {
		return jsonval.Text(content)
	}
	var text string
	parts, _ := jsonval.Elements(content)
	for _, raw := range parts {
		if p, err := jsonval.DecodeObject[part](raw); err == nil && p.Type == "text" {
			text += p.Text
		}
	}
	return text
}

func textBytes(request model.Request) int {
	size := len(request.System)
	for _, message := range request.Messages {
		for _, block := range message.Blocks {
			size += len(block.Text)
		}
	}
	return size
}
