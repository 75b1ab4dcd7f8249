package agent

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"evalgate/pkg/internal/kit/jsonval"
)

type invoker interface {
	Invoke(context.Context, *lambda.InvokeInput, ...func(*lambda.Options)) (*lambda.InvokeOutput, error)
}

// function is an agent in a Lambda function. The request is its event.
type function struct {
	*codec
	api invoker
}

func newFunction(ctx context.Context, c *codec) (Agent, error) {
	config, err := sendOnce(ctx, c)
	if err != nil {
		return nil, err
	}
	return &function{c, lambda.NewFromConfig(config)}, nil
}

func (f *function) Send(ctx context.Context, call Call) (Reply, error) {
	body, _, err := f.request(ctx, call)
	if err != nil {
		return Reply{}, err
	}
	clientContext := base64.StdEncoding.EncodeToString(jsonval.Encode(map[string]map[string]string{
		"custom": {"session_id": call.SessionID, "user_id": call.UserID},
	}))
	out, err := f.api.Invoke(ctx, &lambda.InvokeInput{FunctionName: &f.spec.Lambda, Payload: body, ClientContext: &clientContext})
	if err != nil {
		return Reply{}, refusal(err, f.spec.Lambda, "allow lambda:InvokeFunction on it")
	}
	// A function written for API Gateway reports failure as a status in its result.
	var proxied struct{ StatusCode int }
	if out.FunctionError != nil || json.Unmarshal(out.Payload, &proxied) == nil && proxied.StatusCode >= http.StatusBadRequest {
		return Reply{}, fmt.Errorf("the function failed: %s", excerpt(out.Payload))
	}
	return f.reply(jsonType, bytes.NewReader(out.Payload))
}
