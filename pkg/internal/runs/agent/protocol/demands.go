package protocol

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// demandsOf returns the part of a refusal that names what the server wants. Pydantic's problems also quote the request,
// and name its keys that are not wanted. Neither says what the server speaks.
func demandsOf(refusal jsonval.Object) string {
	if place := refusal.Get("loc"); place != nil {
		if strings.Contains(textAt(refusal, "type"), "extra") {
			return ""
		}
		return string(place)
	}
	said := wire.First(refusal, "detail", "error")
	problems, isList := jsonval.Elements(said)
	if !isList {
		return string(said)
	}
	var demands strings.Builder
	for _, problem := range problems {
		if members, _ := jsonval.Members(problem); members.Get("loc") != nil {
			demands.WriteString(demandsOf(members))
		} else {
			demands.Write(problem)
		}
	}
	return demands.String()
}

// The keys under which agents of no protocol usually take the message, the session and the user.
var (
	usualMessageKeys = []string{"message", "input", "query", "question", "text", "user_input", "input_text", "content"}
	usualSessionKeys = []string{"session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "chat_id"}
	usualUserKeys    = []string{"user_id", "userId", "actor_id"}
)

// demandedRequest returns a request with the usual keys that FastAPI's refusal of {prompt} asks for, both with placeholders
// and filled from turn. They are nil if it asks for none.
func demandedRequest(err error, turn wire.Turn) (template, filled jsonval.Object) {
	refused, isStatus := errors.AsType[*wire.StatusError](err)
	if !isStatus || refused.Status != http.StatusUnprocessableEntity {
		return nil, nil
	}
	refusal, _ := decode[struct {
		Detail []struct{ Loc []json.RawMessage }
	}](refused.Body)
	add := func(usual []string, placeholder string, value json.RawMessage) bool {
		for _, problem := range refusal.Detail {
			if path := problem.Loc; len(path) == 2 && slices.Contains(usual, jsonval.Text(path[1])) {
				key := jsonval.Text(path[1])
				template, filled = template.Set(key, jsonval.Quote(placeholder)), filled.Set(key, value)
				return true
			}
		}
		return false
	}
	hasMessage := add(usualMessageKeys, "{{input}}", turn.Input)
	add(usualSessionKeys, "{{session_id}}", jsonval.Quote(turn.SessionID))
	add(usualUserKeys, "{{user_id}}", jsonval.Quote(turn.UserID))
	if template != nil && !hasMessage {
		return template.Set("prompt", jsonval.Quote("{{input}}")), filled.Set("prompt", turn.Input)
	}
	return template, filled
}
