// Package bedrock is the model.Provider for Amazon Bedrock's Converse API.
package bedrock

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/model"
)

// Provider implements model.Provider.
type Provider struct {
	converse awscall.Operation[bedrockruntime.ConverseInput, bedrockruntime.ConverseOutput, bedrockruntime.Options]
}

// New returns a provider in config's region.
func New(config aws.Config) *Provider {
	return &Provider{bedrockruntime.NewFromConfig(config, func(o *bedrockruntime.Options) { o.Retryer = aws.NopRetryer{} }).Converse}
}

// Mode implements model.Provider. JSON is asked for in the prompt alone, since only some Converse models take a schema.
func (*Provider) Mode() string { return "json_text" }

// Call implements model.Provider.
func (p *Provider) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	input, err := inputOf(request)
	if err != nil {
		return model.Reply{}, err
	}
	out, err := p.converse(ctx, input)
	if err != nil {
		return model.Reply{}, classify(request.Model.Model, err)
	}
	return read(out)
}

func inputOf(r model.Request) (*bedrockruntime.ConverseInput, error) {
	input := &bedrockruntime.ConverseInput{
		ModelId: &r.Model.Model,
		InferenceConfig: &types.InferenceConfiguration{
			MaxTokens:   aws.Int32(r.MaxTokens()),
			Temperature: r.Model.Temperature,
			TopP:        r.Model.TopP,
		},
	}
	if fields := r.Fields(); fields != nil {
		input.AdditionalModelRequestFields = document.NewLazyDocument(awscall.Document(fields))
	}
	if strings.TrimSpace(r.System) != "" {
		input.System = []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: r.System}}
	}
	for _, message := range r.Messages {
		converted := types.Message{Role: types.ConversationRoleUser}
		if message.Assistant {
			converted.Role = types.ConversationRoleAssistant
		}
		for _, block := range message.Blocks {
			content, err := contentOf(block)
			if err != nil {
				return nil, err
			}
			converted.Content = append(converted.Content, content)
		}
		input.Messages = append(input.Messages, converted)
	}
	return input, nil
}

var endings = map[types.StopReason]model.Ending{
	types.StopReasonEndTurn:             model.Finished,
	types.StopReasonStopSequence:        model.Finished,
	types.StopReasonMaxTokens:           model.Truncated,
	types.StopReasonGuardrailIntervened: model.Filtered,
	types.StopReasonContentFiltered:     model.Filtered,
}

func read(out *bedrockruntime.ConverseOutput) (model.Reply, error) {
	var reply model.Reply
	if usage := out.Usage; usage != nil {
		reply.Tokens = eval.Tokens{Input: int64(aws.ToInt32(usage.InputTokens)), Output: int64(aws.ToInt32(usage.OutputTokens))}
	}
	if message, ok := out.Output.(*types.ConverseOutputMemberMessage); ok {
		for _, block := range message.Value.Content {
			switch block := block.(type) {
			case *types.ContentBlockMemberText:
				reply.Text += block.Value
			case *types.ContentBlockMemberReasoningContent:
				reply.Reasoning += cmp.Or(reasoningOf(block.Value), "[redacted]")
			}
		}
	}
	return reply, reply.Check(endings[out.StopReason], string(out.StopReason))
}

func reasoningOf(block types.ReasoningContentBlock) string {
	if text, ok := block.(*types.ReasoningContentBlockMemberReasoningText); ok {
		return aws.ToString(text.Value.Text)
	}
	return ""
}
