package agent

import (
	"context"
	"errors"
	"fmt"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model"
)

// plainModel is a model under a system prompt. It has no tools, and is sent the whole conversation each turn.
type plainModel struct {
	spec eval.Agent
	Options
	client *model.Client
}

func newModel(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
	client, err := options.Models(ctx, spec.PlainModel())
	if err != nil {
		return nil, err
	}
	return &plainModel{spec, options, client}, nil
}

func (m *plainModel) Send(ctx context.Context, call *Call) (Reply, error) {
	system, err := placeholder.Values{Scenario: call.Scenario}.Text(m.spec.System, nil)
	if err != nil {
		return Reply{}, fmt.Errorf("fill agent.system: %w", err)
	}
	request := model.Request{Model: m.spec.PlainModel(), System: system}
	for turn := range len(call.Earlier) + 1 {
		input, multimodal := call.input(turn)
		message := model.User(jsonval.Text(input))
		if multimodal {
			if message.Blocks, err = model.Parts(ctx, input, m.Media); err != nil {
				return Reply{}, err
			}
		}
		request.Messages = append(request.Messages, message)
		if turn < len(call.Earlier) {
			request.Messages = append(request.Messages, model.Assistant(call.Earlier[turn].Output))
		}
	}
	answer, err := m.client.Try(ctx, request)
	if m.Requests != nil && m.Replies != nil {
		fmt.Fprintf(m.Requests, "system: %s\nuser: %s", system, jsonval.Text(call.Input))
		fmt.Fprint(m.Replies, answer.Text)
	}
	if errors.Is(err, model.ErrThrottled) {
		err = fmt.Errorf("%w (%s)", ErrBusy, err.Error())
	}
	return Reply{Text: answer.Text, Tokens: answer.Tokens, ToolsNote: "a plain model has no tools"}, err
}
