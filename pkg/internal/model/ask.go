package model

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/kit/text"
)

const (
	// moreRoom multiplies the limit on tokens for the second try at an answer that ran into it.
	moreRoom = 4
	// maxEchoed is how much of an unusable answer is shown back to the model.
	maxEchoed = 4000
)

// AskJSON reads the model's answer as one JSON object of type T, whose shape the request's prompt must describe.
// An answer that is unusable, or that validate refuses, is asked for once more with the reason, and is then an
// *Unusable. Other errors are those of Converse. The tokens count even with an error.
func AskJSON[T any](ctx context.Context, c *Client, request Request, validate func(T) error) (T, eval.Tokens, error) {
	var tokens eval.Tokens
	ask := func(request Request) (answer T, err error) {
		reply, err := c.Converse(ctx, request)
		if tokens = tokens.Plus(reply.Tokens); err != nil {
			return answer, err
		}
		decoded, err := jsonval.DecodeObject[T]([]byte(unfenced(afterThinking(reply.Text, request))))
		if err == nil {
			err = validate(decoded)
		}
		if err != nil {
			return answer, &Unusable{Reason: "was malformed: " + err.Error(), Raw: reply.Text}
		}
		return decoded, nil
	}
	answer, err := ask(request)
	unusable, ok := errors.AsType[*Unusable](err)
	if !ok {
		return answer, tokens, err
	}
	request.Messages = append(slices.Clip(request.Messages), Assistant(text.Clip(unusable.Raw, maxEchoed)),
		User("That answer "+unusable.Reason+". Answer again, briefly, with the JSON object alone and no text around it."))
	if unusable.Truncated && request.Model.MaxTokens == 0 {
		roomier := request
		roomier.Room = moreRoom * request.MaxTokens()
		// A model refuses a limit above its own, and no provider tells what that is.
		if answer, err = ask(roomier); fault.CodeOf(err) != fault.Invalid {
			return answer, tokens, err
		}
	}
	answer, err = ask(request)
	return answer, tokens, err
}

// AskPatiently is AskJSON for a job that cannot be put off and taken up again, as a run can: it waits out throttling
// for as long as ctx lasts, up to some minutes.
func AskPatiently[T any](ctx context.Context, c *Client, request Request, validate func(T) error) (T, eval.Tokens, error) {
	var answer T
	var tokens eval.Tokens
	err := patience.Do(ctx, func() (again bool, err error) {
		var used eval.Tokens
		answer, used, err = AskJSON(ctx, c, request, validate)
		tokens = tokens.Plus(used)
		return errors.Is(err, ErrThrottled), err
	})
	return answer, tokens, err
}

var patience = retry.Policy{First: time.Second, Longest: 30 * time.Second, Growth: 2, Tries: 15}

var (
	thinkingStart = regexp.MustCompile(`^<(think|thinking|reasoning)>`)
	fence         = regexp.MustCompile("(?is)^```(?:json)?(.*?)(?:```)?$")
)

// afterThinking drops a leading block of reasoning, and nothing else: an object picked out of prose could be a quotation.
func afterThinking(answer string, request Request) string {
	answer = strings.TrimSpace(answer)
	end := "</think>"
	if start := thinkingStart.FindStringSubmatch(answer); start != nil {
		end = "</" + start[1] + ">"
	} else if strings.HasPrefix(unfenced(answer), "{") || strings.Contains(answer, "<think>") || request.mentions(end) {
		// Some servers put the opening tag in the prompt, so that only the closing one comes back.
		// That one counts only where it cannot have been copied from the question.
		return answer
	}
	if _, rest, closed := strings.Cut(answer, end); closed {
		return strings.TrimSpace(rest)
	}
	return answer
}

func unfenced(answer string) string {
	if inside := fence.FindStringSubmatch(answer); inside != nil {
		return strings.TrimSpace(inside[1])
	}
	return answer
}

// mentions reports whether some text is in what the model was asked, its own earlier answers aside.
func (r Request) mentions(part string) bool {
	has := func(b Block) bool { return strings.Contains(b.Text, part) }
	return strings.Contains(r.System, part) ||
		slices.ContainsFunc(r.Messages, func(m Message) bool { return !m.Assistant && slices.ContainsFunc(m.Blocks, has) })
}
