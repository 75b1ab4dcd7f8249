package agent

import (
	"context"
	"errors"
	"fmt"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model/bedrock"
)

// model is a plain Bedrock model under a system prompt. It has no tools, and is sent the whole conversation each turn.
type model struct {
	spec eval.Agent
	Options
	client *bedrock.Client
}

// ModelOf returns the model and settings of a plain-model agent.
func ModelOf(spec eval.Agent) eval.Model {
	return eval.Model{Model: spec.Model, Sampling: spec.Sampling}
}

func newModel(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
	config, err := options.AWS(ctx)
	if err != nil {
		return nil, err
	}
	return &model{spec, options, bedrock.New(config)}, nil
}

func (m *model) Send(ctx context.Context, call Call) (Reply, error) {
	system, err := placeholder.Values{Scenario: call.Scenario}.Text(m.spec.System, nil)
	if err != nil {
		return Reply{}, fmt.Errorf("fill agent.system: %w", err)
	}
	request := bedrock.Request{Model: ModelOf(m.spec), System: system}
	for turn := range len(call.Earlier) + 1 {
		input, multimodal := call.input(turn)
		message := bedrock.User(jsonval.Text(input))
		if multimodal {
			if message.Blocks, err = bedrock.Parts(ctx, input, m.Media); err != nil {
				return Reply{}, err
			}
		}
		request.Messages = append(request.Messages, message)
		if turn < len(call.Earlier) {
			request.Messages = append(request.Messages, bedrock.Assistant(call.Earlier[turn].Output))
		}
	}
	answer, err := m.client.Try(ctx, request)
	if m.Requests != nil && m.Replies != nil {
		fmt.Fprintf(m.Requests, "system: %s\nuser: %s", system, jsonval.Text(call.Input))
		fmt.Fprint(m.Replies, answer.Text)
	}
	if errors.Is(err, bedrock.ErrThrottled) {
		err = ErrBusy
	}
	return Reply{Text: answer.Text, Tokens: answer.Tokens, ToolsNote: "a plain model has no tools"}, err
}
