package agent

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// function carries requests to a Lambda function, as its event.
type function struct {
	name   string
	invoke awscall.Operation[lambda.InvokeInput, lambda.InvokeOutput, lambda.Options]
}

func newFunction(ctx context.Context, spec eval.Agent, options Options) (carrier, error) {
	config, err := sendOnce(ctx, spec, options)
	if err != nil {
		return nil, err
	}
	return &function{spec.Lambda, lambda.NewFromConfig(config).Invoke}, nil
}

func (f *function) address() *url.URL { return nil }

func (f *function) carry(ctx context.Context, call *Call, request wire.Request) (http.Header, io.ReadCloser, error) {
	// A function sees no headers, so W3C's goes where OpenTelemetry's Lambda instrumentation can be pointed at it.
	custom := map[string]string{"session_id": call.SessionID, "user_id": call.UserID, "traceparent": request.Header.Get(traceParentHeader)}
	clientContext := base64.StdEncoding.EncodeToString(jsonval.Encode(map[string]map[string]string{"custom": custom}))
	header := http.Header{}
	for _, name := range []string{traceParentHeader, xRayHeader} {
		header[name] = request.Header[name]
	}
	keepLineage(header)
	out, err := f.invoke(ctx, &lambda.InvokeInput{FunctionName: &f.name, Payload: request.Body, ClientContext: &clientContext},
		lambda.WithAPIOptions(setHeaders(header)))
	if err != nil {
		return nil, nil, refusal(err, f.name, "allow lambda:InvokeFunction on it")
	}
	if out.FunctionError != nil {
		return nil, nil, fmt.Errorf("the function failed: %s", wire.Excerpt(out.Payload))
	}
	return http.Header{"Content-Type": {jsonType}}, io.NopCloser(bytes.NewReader(out.Payload)), nil
}
