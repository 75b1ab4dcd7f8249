package agent

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// openEnvelope decodes the body in the result of a handler that was written for API Gateway, and finds a failure that
// it reports. Any other document is returned as it is.
func openEnvelope(document json.RawMessage) (json.RawMessage, error) {
	members, _ := jsonval.Members(document)
	if err := wire.ReportedError(members); err != nil {
		return nil, err
	}
	body := members.Get("body")
	encoded := string(members.Get("isBase64Encoded")) == "true"
	if body == nil || members.Get("statusCode") == nil && !encoded {
		return document, nil
	}
	if encoded {
		decoded, err := decodeBody(members)
		if err != nil {
			return nil, fmt.Errorf("read the base64 body inside the reply: %w", err)
		}
		body = jsonval.Quote(string(decoded))
		document = members.Set("body", body).Without("isBase64Encoded").JSON()
	}
	inner, _ := jsonval.Members(wire.Expand(body))
	return document, wire.ReportedError(inner)
}

func decodeBody(envelope jsonval.Object) ([]byte, error) {
	header := http.Header{}
	headers, _ := jsonval.Members(envelope.Get("headers"))
	for _, h := range headers {
		header.Set(h.Name, jsonval.Text(h.Value))
	}
	body := base64.NewDecoder(base64.StdEncoding, strings.NewReader(jsonval.Text(envelope.Get("body"))))
	response, err := wire.NewResponse(header, io.NopCloser(body))
	if err != nil {
		return nil, err
	}
	return response.Bytes()
}

// checkPlainText refuses a body that is not JSON, and is not an answer in words either.
func checkPlainText(contentType string, raw []byte) error {
	start := strings.ToLower(strings.TrimSpace(string(raw[:min(len(raw), 200)])))
	isPage := strings.HasPrefix(start, "<!doctype html") || strings.HasPrefix(start, "<html")
	switch {
	case isPage && contentType == "text/html": // Flask labels any string so, which is why the label alone says nothing
		return fmt.Errorf("the reply is a web page, such as a proxy's or a sign-in form; check agent.url, "+
			"or have the agent send its HTML as text/plain or in JSON: %s", wire.Excerpt(raw))
	case strings.HasPrefix(contentType, "multipart/"):
		return errors.New("the reply is in several MIME parts, which evalgate cannot decode; have the agent send text, JSON or events")
	}
	return nil
}
