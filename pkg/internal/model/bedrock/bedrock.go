// Package bedrock talks to any Converse model using only what all of them accept: alternating messages, no tools,
// and no sampling setting that the user did not choose.
package bedrock

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
)

const (
	// DefaultMaxTokens is sent when none is chosen, since Bedrock otherwise reserves the model's maximum from the quota.
	DefaultMaxTokens = 4096
	// Blank stands for a message without visible text, which Converse refuses.
	Blank = "[empty reply]"

	tries        = 6
	firstBackoff = 100 * time.Millisecond
	callTimeout  = 5 * time.Minute
)

type converser interface {
	Converse(context.Context, *bedrockruntime.ConverseInput, ...func(*bedrockruntime.Options)) (*bedrockruntime.ConverseOutput, error)
}

// Client is safe for concurrent use.
type Client struct {
	api converser
	// Watch, if set before the first call, sees the text of every answer.
	Watch func(answer string)
}

// New returns a client in config's region.
func New(config aws.Config) *Client {
	return &Client{api: bedrockruntime.NewFromConfig(config, func(o *bedrockruntime.Options) { o.Retryer = aws.NopRetryer{} })}
}

// Request is one call. Its messages alternate, and the first and last are the user's.
type Request struct {
	Model    eval.Model
	System   string
	Messages []Message
}

// Message is what one side said.
type Message struct {
	Assistant bool
	Blocks    []Block
}

// User returns a user's message of plain text.
func User(text string) Message { return Message{Blocks: []Block{Text(text)}} }

// Assistant returns a model's message of plain text.
func Assistant(text string) Message { return Message{Assistant: true, Blocks: []Block{Text(text)}} }

// Reply is a model's answer without its reasoning. Tokens counts even when the call gave an error.
type Reply struct {
	Text   string
	Tokens eval.Tokens
}

// Converse calls the model, backing off for a few seconds from throttling and passing failures.
//
// An error is ctx's, ErrThrottled, an *Unusable, or a fault: Forbidden or NotFound when no call to this model
// can work, Invalid when this request cannot, and Unavailable otherwise.
func (c *Client) Converse(ctx context.Context, request Request) (Reply, error) {
	for try := 0; ; try++ {
		bounded, cancel := context.WithTimeoutCause(ctx, callTimeout,
			fault.New(fault.Unavailable, "model %s gave no answer in %s", request.Model.Model, callTimeout))
		reply, err := c.Try(bounded, request)
		expired := bounded.Err() != nil
		cancel()
		if expired || try == tries-1 || !errors.Is(err, ErrThrottled) && fault.CodeOf(err) != fault.Unavailable {
			return reply, err
		}
		pause := firstBackoff << try
		if err := retry.Sleep(ctx, pause/2+rand.N(pause/2)); err != nil {
			return reply, err
		}
	}
}

// Try is Converse with one call and no backing off.
func (c *Client) Try(ctx context.Context, request Request) (Reply, error) {
	out, err := c.api.Converse(ctx, request.input())
	if err != nil {
		if ctx.Err() != nil {
			return Reply{}, context.Cause(ctx)
		}
		return Reply{}, classify(request.Model.Model, err)
	}
	reply, err := read(out)
	if c.Watch != nil {
		c.Watch(reply.Text)
	}
	return reply, err
}

// Probe finds out, with one short call, whether the model can be used with these settings.
func (c *Client) Probe(ctx context.Context, model eval.Model) error {
	quiet := Client{api: c.api}
	_, err := quiet.Converse(ctx, Request{Model: model, Messages: []Message{User("Answer with the single word: ready")}})
	if _, answered := errors.AsType[*Unusable](err); answered || errors.Is(err, ErrThrottled) {
		return nil
	}
	return err
}

func (r Request) input() *bedrockruntime.ConverseInput {
	input := &bedrockruntime.ConverseInput{
		ModelId: &r.Model.Model,
		InferenceConfig: &types.InferenceConfiguration{
			MaxTokens:   aws.Int32(cmp.Or(r.Model.MaxTokens, DefaultMaxTokens)),
			Temperature: r.Model.Temperature,
			TopP:        r.Model.TopP,
		},
	}
	if strings.TrimSpace(r.System) != "" {
		input.System = []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: r.System}}
	}
	for _, message := range r.Messages {
		role := types.ConversationRoleUser
		if message.Assistant {
			role = types.ConversationRoleAssistant
		}
		input.Messages = append(input.Messages, types.Message{Role: role, Content: message.Blocks})
	}
	return input
}

func read(out *bedrockruntime.ConverseOutput) (Reply, error) {
	var reply Reply
	if usage := out.Usage; usage != nil {
		reply.Tokens = eval.Tokens{Input: int64(aws.ToInt32(usage.InputTokens)), Output: int64(aws.ToInt32(usage.OutputTokens))}
	}
	var spoke, reasoned bool
	if message, ok := out.Output.(*types.ConverseOutputMemberMessage); ok {
		for _, block := range message.Value.Content {
			switch block := block.(type) {
			case *types.ContentBlockMemberText:
				reply.Text += block.Value
				spoke = true
			case *types.ContentBlockMemberReasoningContent:
				reasoned = true
			}
		}
	}
	var reason string
	switch stop := out.StopReason; {
	case stop == types.StopReasonMaxTokens:
		reason = "was truncated at the token limit; raise max_tokens"
	case stop == types.StopReasonGuardrailIntervened || stop == types.StopReasonContentFiltered:
		reason = "was filtered (" + string(stop) + ")"
	case stop != types.StopReasonEndTurn && stop != types.StopReasonStopSequence:
		reason = "ended early (" + string(stop) + ")"
	case !spoke && reasoned:
		reason = "held reasoning and no text"
	case !spoke:
		reason = "was empty"
	default:
		return reply, nil
	}
	return reply, &Unusable{Reason: reason, Raw: reply.Text}
}
