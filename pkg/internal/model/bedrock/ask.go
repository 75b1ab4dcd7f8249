package bedrock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// Mode names how AskJSON gets structure out of a model: asked for in the prompt and validated here.
const Mode = "json_text"

// AskJSON reads the model's answer as one JSON object of type T, whose shape the request's prompt must describe.
// An answer that is unusable, or that validate refuses, is asked for once more with the reason, and is then an
// *Unusable. Other errors are those of Converse. The tokens count even with an error.
func AskJSON[T any](ctx context.Context, c *Client, request Request, validate func(T) error) (T, eval.Tokens, error) {
	var tokens eval.Tokens
	for again := false; ; again = true {
		var answer T
		reply, err := c.Converse(ctx, request)
		tokens = tokens.Plus(reply.Tokens)
		if err == nil {
			if answer, err = decode(reply.Text, validate); err != nil {
				err = &Unusable{Reason: "was malformed: " + err.Error(), Raw: reply.Text}
			}
		}
		unusable, ok := errors.AsType[*Unusable](err)
		if !ok || again {
			return answer, tokens, err
		}
		request.Messages = append(slices.Clip(request.Messages), Assistant(reply.Text),
			User("That answer "+unusable.Reason+". Answer again, briefly, with the JSON object alone and no text around it."))
	}
}

// decode takes nothing less than the whole answer, bare or in a code fence: an object picked out of prose could be a quotation.
func decode[T any](text string, validate func(T) error) (T, error) {
	var answer, none T
	text = strings.TrimSpace(text)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	object, err := jsonval.Compact([]byte(text))
	if err != nil || jsonval.Kind(object) != '{' {
		return none, errors.New("it is not one JSON object")
	}
	if err := json.Unmarshal(object, &answer); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%q cannot be of type %s", wrong.Field, wrong.Value)
		}
		return none, err
	}
	if err := validate(answer); err != nil {
		return none, err
	}
	return answer, nil
}
