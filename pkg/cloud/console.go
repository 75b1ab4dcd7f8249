package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/awslabs/aws-lambda-go-api-proxy/httpadapter"
	"github.com/klauspost/compress/gzhttp"

	"evalgate/pkg/internal/front/hosted"
	"evalgate/pkg/internal/front/signin"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/store/s3"
)

const (
	// consolePatience is within the 29 seconds for which the gateway waits.
	consolePatience = 22 * time.Second
	// maxAnswerBytes is within Lambda's 6 MB, once it is base64.
	maxAnswerBytes = 4 << 20
	// secretLife is how long a changed secret may go unnoticed.
	secretLife = 5 * time.Minute
)

// Console serves the web pages, behind sign-in, from the proxy events of a REST API without authorisation.
func Console(ctx context.Context) (lambda.Handler, error) {
	w, err := wire(ctx)
	if err != nil {
		return nil, err
	}
	settings := w.settings.Console
	if settings == nil {
		return nil, errors.New("the stack's settings have no console")
	}
	origin, err := w.storeOrigin(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the bucket's address: %w", err)
	}
	pages := httpadapter.New(gzhttp.GzipHandler(hosted.New(w.Services, hosted.Config{
		Provider: signin.Provider{
			Issuer: settings.Issuer, ClientID: settings.ClientID, Secret: w.secret(settings.Secret),
			Scopes: settings.Scopes, GroupsClaim: settings.GroupsClaim, SignOutURL: settings.SignOutURL,
		},
		Groups: settings.Groups, Key: w.secret(w.settings.SessionKey),
		Store: origin, Patience: consolePatience, MaxAnswerBytes: maxAnswerBytes, Now: time.Now,
	})))
	return lambda.NewHandler(func(ctx context.Context, event events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
		// The event's own path has the stage's name only behind a custom domain.
		event.Path = event.RequestContext.Path
		response, err := pages.ProxyWithContext(ctx, event)
		if err != nil {
			return plainAnswer(http.StatusBadRequest, "The address or the request is malformed."), nil //nolint:nilerr // the caller's mistake
		}
		if response = inBase64(response); len(response.Body) > maxAnswerBytes/3*4+4 {
			return plainAnswer(http.StatusUnprocessableEntity, "This page is over 4 MB. Go back, and export what it would show."), nil
		}
		return response, nil
	}), nil
}

func plainAnswer(status int, text string) events.APIGatewayProxyResponse {
	return events.APIGatewayProxyResponse{StatusCode: status, Headers: map[string]string{"Content-Type": "text/plain"}, Body: text}
}

// storeOrigin returns that of the bucket's presigned addresses. Signing one makes no call.
func (w *wiring) storeOrigin(ctx context.Context) (string, error) {
	address, err := s3.New(w.aws, w.settings.Bucket).DownloadURL(ctx, "tmp/origin")
	if err != nil {
		return "", err
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	return u.Scheme + "://" + u.Host, nil
}

// secret returns a function that reads a secret, or nothing for no ARN, at most once in secretLife.
func (w *wiring) secret(arn string) func(context.Context) (string, error) {
	var mutex sync.Mutex
	var value string
	var read time.Time
	return func(ctx context.Context) (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Since(read) < secretLife {
			return value, nil
		}
		fresh, err := secret.Read(ctx, "console", arn, func(context.Context) (aws.Config, error) { return w.aws, nil })
		if err == nil {
			value, read = fresh, time.Now()
		}
		return fresh, err
	}
}
