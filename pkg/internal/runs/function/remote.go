package function

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/function/process"
)

func excerpt(body []byte) string { return text.Clip(strings.ToValidUTF8(string(body), "\uFFFD"), 2000) }

// withoutQuery is for messages, since a query can hold a key.
func withoutQuery(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address
}

// webClient follows no redirect, which could lead away from the addresses that a stack lists.
var webClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 100
	transport.IdleConnTimeout = time.Second // shorter than any server's, so that no call meets a connection as it closes
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}()

// web is a function that is posted its argument.
type web struct{ url, token string }

func newWeb(ctx context.Context, setting string, spec eval.Function, load func(context.Context) (aws.Config, error)) (web, error) {
	token, err := secret.Read(ctx, setting+".secret", spec.Secret, load)
	return web{spec.URL, token}, err
}

func (web) prepare(context.Context, string) error { return nil }
func (web) probe(context.Context, string) error   { return nil }

func (w web) call(ctx context.Context, _ string, argument json.RawMessage) ([]byte, error) {
	label := withoutQuery(w.url)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(argument))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if w.token != "" {
		request.Header.Set("Authorization", "Bearer "+w.token)
	}
	response, err := webClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s could not be called: %w", label, failure.Err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, process.MaxResultBytes+1))
	if len(body) > process.MaxResultBytes {
		return nil, fmt.Errorf("%s returned more than the limit of %d MB", label, process.MaxResultBytes>>20)
	}
	if w.token != "" {
		body = bytes.ReplaceAll(body, []byte(w.token), []byte("[secret]"))
	}
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%s %w", label, errBusy)
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("%s answered %s: %s", label, response.Status, excerpt(body))
	case err != nil:
		return nil, fmt.Errorf("%s broke off its answer: %w", label, err)
	case len(bytes.TrimSpace(body)) == 0:
		return []byte("null"), nil
	}
	return body, failedInside(label, body)
}

// failedInside finds the failure that a function written for API Gateway reports as a status in its result.
func failedInside(label string, result []byte) error {
	var proxied struct {
		StatusCode int `json:"statusCode"`
	}
	if json.Unmarshal(result, &proxied) == nil && proxied.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s failed: %s", label, excerpt(result))
	}
	return nil
}

// lambdaFunction gets its argument as its event.
type lambdaFunction struct {
	name string
	send awscall.Operation[lambda.InvokeInput, lambda.InvokeOutput, lambda.Options]
}

func newLambda(ctx context.Context, name string, load func(context.Context) (aws.Config, error)) (lambdaFunction, error) {
	config, err := load(ctx)
	if err != nil {
		return lambdaFunction{}, err
	}
	return lambdaFunction{name, lambda.NewFromConfig(config, func(o *lambda.Options) {
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		if parsed, err := arn.Parse(name); err == nil {
			o.Region = parsed.Region
		}
	}).Invoke}, nil
}

func (lambdaFunction) prepare(context.Context, string) error { return nil }

func (l lambdaFunction) probe(ctx context.Context, _ string) error {
	_, err := l.invoke(ctx, &lambda.InvokeInput{FunctionName: &l.name, InvocationType: types.InvocationTypeDryRun})
	return err
}

func (l lambdaFunction) call(ctx context.Context, _ string, argument json.RawMessage) ([]byte, error) {
	out, err := l.invoke(ctx, &lambda.InvokeInput{FunctionName: &l.name, Payload: argument})
	switch {
	case err != nil:
		return nil, err
	case out.FunctionError != nil:
		return nil, fmt.Errorf("%s failed: %s", l.name, excerpt(out.Payload))
	case len(out.Payload) == 0:
		return []byte("null"), nil
	}
	return out.Payload, failedInside(l.name, out.Payload)
}

func (l lambdaFunction) invoke(ctx context.Context, input *lambda.InvokeInput) (*lambda.InvokeOutput, error) {
	out, err := l.send(ctx, input)
	if err == nil {
		return out, nil
	}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		switch response.HTTPStatusCode() {
		case http.StatusTooManyRequests:
			return nil, fmt.Errorf("%s %w", l.name, errBusy)
		case http.StatusForbidden:
			return nil, fault.New(fault.Forbidden, "%s denied access; allow lambda:InvokeFunction on it (%w)", l.name, response.Err)
		case http.StatusNotFound:
			return nil, fault.New(fault.NotFound, "%s was not found; check its name and region (%w)", l.name, response.Err)
		}
	}
	return nil, fault.New(fault.Unavailable, "%s could not be called: %w", l.name, err)
}
