package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// MaxReplyBytes bounds a plain reply, one event of a stream, and what is kept from a whole stream.
const MaxReplyBytes = 16 << 20

// ErrTooLong refuses a reply past MaxReplyBytes.
var ErrTooLong = fmt.Errorf("the reply is longer than the limit of %d MB", MaxReplyBytes>>20)

// StatusError is an answer with a status other than 2xx.
type StatusError struct {
	Status int
	Header http.Header
	// Body is what came with it, unless Partial reports that it was cut or not decoded.
	Body    []byte
	Partial bool
	// Enveloped reports that the status came inside a successful response, so the agent's own code has run.
	Enveloped bool
	// Preparatory reports that the request did not deliver the turn.
	Preparatory bool
}

// HTTPStatusCode returns Status.
func (e *StatusError) HTTPStatusCode() int { return e.Status }

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the agent answered %d %s", e.Status, http.StatusText(e.Status)))
	switch {
	case e.Enveloped:
		text += " inside its reply"
	case e.Status/100 == 3:
		return text + "; redirects are not followed, so give the final address"
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		text += " (check agent.secret or agent.oauth)"
	}
	return strings.TrimSuffix(text+": "+Excerpt(e.Body), ": ")
}

// ReportedError finds a failure that the agent reported inside a successful response.
func ReportedError(members jsonval.Object) error {
	if err := envelopedStatus(members); err != nil {
		return err
	}
	is := func(key, word string) bool { return strings.EqualFold(jsonval.Text(members.Get(key)), word) }
	marked := is("type", "error") || is("status", "error") || is("event", "error") || is("type", "RUN_ERROR") // the last is AG-UI's
	exception := jsonval.Text(First(members, "errorType")) != "" && members.Get("errorMessage") != nil        // a Lambda runtime's
	// Beside an answer, a list of errors can be part of it, as a validator's is.
	onlyErrors := !empty(members.Get("errors")) && !slices.ContainsFunc(members, func(m jsonval.Member) bool {
		return m.Name != "errors" && m.Name != "extensions" && !jsonval.Absent(m.Value)
	})
	if marked || exception || passedOn(members) || onlyErrors || !empty(members.Get("error")) {
		return fmt.Errorf("the agent reported an error: %s", Excerpt(members.JSON()))
	}
	return nil
}

// passedOn finds the failure of another service that the agent handed on as it came: MCP's, OpenAI's or AWS's.
func passedOn(members jsonval.Object) bool {
	boto, _ := jsonval.Members(members.Get("Error"))
	return string(members.Get("isError")) == "true" || jsonval.Text(members.Get("type")) == "response.failed" ||
		strings.HasSuffix(jsonval.Text(members.Get("__type")), "Exception") || !empty(boto.Get("Code"))
}

// envelopedStatus reads the status of a handler that was written for API Gateway, or that imitates one.
func envelopedStatus(members jsonval.Object) error {
	for _, m := range members {
		lowest := http.StatusMultipleChoices
		switch strings.ToLower(strings.ReplaceAll(m.Name, "_", "")) {
		case "statuscode":
		case "status":
			lowest = http.StatusBadRequest
		default:
			continue
		}
		status, err := strconv.ParseFloat(jsonval.Text(m.Value), 64)
		if err != nil || !(status >= float64(lowest) && status < 600) {
			continue
		}
		failure := &StatusError{Status: int(status), Header: http.Header{}, Body: members.JSON(), Enveloped: true}
		if body := First(members, "body"); body != nil {
			failure.Body = []byte(jsonval.Text(body))
		}
		headers, _ := jsonval.Members(members.Get("headers"))
		for _, header := range headers {
			failure.Header.Set(header.Name, jsonval.Text(header.Value))
		}
		return failure
	}
	return nil
}

func empty(value json.RawMessage) bool {
	return jsonval.Absent(value) || slices.Contains([]string{`""`, "false", "0", "{}", "[]"}, string(value))
}

// excerptBytes is how much of a body a message quotes.
const excerptBytes = 500

// Excerpt returns the start of a body, for a message.
func Excerpt(body []byte) string {
	text := strings.ToValidUTF8(string(body[:min(len(body), excerptBytes)]), "")
	if len(body) > excerptBytes {
		text += "…"
	}
	return strings.TrimSpace(text)
}
