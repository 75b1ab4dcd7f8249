package cloud

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/awslabs/aws-lambda-go-api-proxy/httpadapter"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/front/api"
	"evalgate/pkg/internal/kit/jsonval"
)

// answerTime is kept back from an invocation, so that the caller gets our error instead of the gateway's.
const answerTime = time.Second

// API serves the proxy events of a REST API with IAM authorisation.
func API(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	routes := api.New(w.Services)
	return lambda.NewHandler(func(ctx context.Context, event events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
		began, caller := time.Now(), event.RequestContext.Identity.UserArn
		response := inBase64(serve(access.With(ctx, access.Caller(caller)), routes, event))
		slog.InfoContext(ctx, "request", "method", event.HTTPMethod, "path", event.Path, "caller", caller,
			"status", response.StatusCode, "ms", time.Since(began).Milliseconds())
		return response, nil
	}), nil
}

// inBase64 bounds an answer's size. As text, every quote and backslash would be escaped again.
func inBase64(response events.APIGatewayProxyResponse) events.APIGatewayProxyResponse {
	if !response.IsBase64Encoded {
		response.Body, response.IsBase64Encoded = base64.StdEncoding.EncodeToString([]byte(response.Body)), true
	}
	return response
}

func serve(ctx context.Context, routes http.Handler, event events.APIGatewayProxyRequest) events.APIGatewayProxyResponse {
	if access.From(ctx) == "" {
		return refusal(fault.Forbidden, "the request has no IAM caller; sign it for the service execute-api")
	}
	// The adapter parses the path as part of a URL, and would cut it here.
	if strings.ContainsAny(event.Path, "?#") {
		return refusal(fault.Invalid, "the request's path is malformed")
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerTime))
		defer cancel()
	}
	routed := false
	response, err := httpadapter.New(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		routed = true
		routes.ServeHTTP(w, r)
	})).ProxyWithContext(ctx, event)
	switch {
	case !routed:
		return refusal(fault.Invalid, "the request's path or body is malformed")
	case ctx.Err() != nil && response.StatusCode >= http.StatusInternalServerError:
		return refusal(fault.Unavailable, "the request ran out of time; try again")
	case err != nil: // the route wrote nothing, which net/http takes for success
		return events.APIGatewayProxyResponse{StatusCode: http.StatusOK}
	}
	return response
}

func refusal(code fault.Code, message string) events.APIGatewayProxyResponse {
	return events.APIGatewayProxyResponse{
		StatusCode: code.Status(), Headers: map[string]string{"Content-Type": "application/json"},
		Body: string(jsonval.Encode(fault.Error{Code: code, Message: message})),
	}
}
