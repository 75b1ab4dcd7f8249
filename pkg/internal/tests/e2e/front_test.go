//go:build e2e

package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/cost"
)

// endpoint is the stack's EVALGATE_ENDPOINT.
func (s *emulated) endpoint() string { return s.front.URL + "/" + deployment.Stage }

// serveFront does what a REST API with IAM authorisation, a proxy resource and binary bodies is documented to do.
func (s *emulated) serveFront(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	key, _ := signer(r)
	path, staged := strings.CutPrefix(r.URL.EscapedPath(), "/"+deployment.Stage+"/")
	s.mutex.Lock()
	who, known := s.identities[key]
	s.mutex.Unlock()
	request := iamtest.Request{Action: "execute-api:Invoke", Resource: s.Outputs["ApiArn"] + "/" + r.Method + "/" + path, Context: map[string]string{}}
	for name, value := range who.tags {
		request.Context["aws:PrincipalTag/"+name] = value
	}
	switch {
	case !known || !staged:
		refuseAtGateway(w, http.StatusForbidden, "Missing Authentication Token")
		return
	case !wellSigned(r, key, body):
		refuseAtGateway(w, http.StatusForbidden, "The request signature we calculated does not match the signature you provided.")
		return
	case who.policy != nil && !s.allows(who, request):
		refuseAtGateway(w, http.StatusForbidden, fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", who.name, request.Action, request.Resource))
		return
	}

	event := proxyEvent(r, deployment.Stage, path, body)
	event.RequestContext.Identity = events.APIGatewayRequestIdentity{AccountID: account, UserArn: who.name}
	if who.watch != nil {
		who.watch.count(func(u *cost.Usage) { u.Requests++ })
	}
	s.proxy(w, s.function("Api"), event)
}

func refuseAtGateway(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(jsonval.Encode(map[string]string{"message": message}))
}

// proxyEvent takes the path after the stage's name and its slash.
func proxyEvent(r *http.Request, stage, path string, body []byte) events.APIGatewayProxyRequest {
	return events.APIGatewayProxyRequest{
		Resource: "/{proxy+}", Path: "/" + path, HTTPMethod: r.Method, PathParameters: map[string]string{"proxy": path},
		MultiValueHeaders: r.Header, MultiValueQueryStringParameters: r.URL.Query(),
		Body: base64.StdEncoding.EncodeToString(body), IsBase64Encoded: len(body) > 0,
		RequestContext: events.APIGatewayProxyRequestContext{AccountID: account, Stage: stage, Path: r.URL.EscapedPath(), DomainName: r.Host},
	}
}

// proxy answers with what a function makes of an event.
func (s *emulated) proxy(w http.ResponseWriter, f *function, event events.APIGatewayProxyRequest) {
	answer := s.invoke(f, jsonval.Encode(event))
	var response events.APIGatewayProxyResponse
	if answer.failed || json.Unmarshal(answer.body, &response) != nil {
		refuseAtGateway(w, http.StatusBadGateway, "Internal server error")
		return
	}
	maps.Copy(w.Header(), response.MultiValueHeaders)
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	content := []byte(response.Body)
	if response.IsBase64Encoded {
		content, _ = base64.StdEncoding.DecodeString(response.Body)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(content)
}

// wellSigned signs what arrived again, for execute-api, and compares.
func wellSigned(r *http.Request, key string, body []byte) bool {
	signed := regexp.MustCompile(`SignedHeaders=([^,]+)`).FindStringSubmatch(r.Header.Get("Authorization"))
	at, timeErr := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	again, err := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
	if signed == nil || timeErr != nil || err != nil {
		return false
	}
	for name := range strings.SplitSeq(signed[1], ";") {
		for _, value := range r.Header.Values(name) {
			again.Header.Add(name, value)
		}
	}
	credentials := aws.Credentials{AccessKeyID: key, SecretAccessKey: "testing"}
	err = v4.NewSigner().SignHTTP(r.Context(), credentials, again, fmt.Sprintf("%x", sha256.Sum256(body)), "execute-api", "us-east-1", at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}
