package attempttest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"evalgate/pkg/internal/kit/jsonval"
)

// Chat is an OpenAI-compatible server with one model. Its Model gets the request's texts as a Prompt.
type Chat struct {
	Model Model
	// Key, if set, must come as a bearer token or, as Azure takes it, in the header api-key.
	Key string
	// Reasoning refuses max_tokens, as OpenAI's reasoning models do.
	Reasoning bool
	// Lacks are the types of response_format that it refuses.
	Lacks []string
	// URL is the API's base, and is set by Start.
	URL string

	mu     sync.Mutex
	bodies []string
}

// Start serves until the test ends.
func (c *Chat) Start(t testing.TB) *Chat {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", c.complete)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.URL = server.URL + "/v1"
	return c
}

// Bodies returns every request's body, the refused ones included.
func (c *Chat) Bodies() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.bodies)
}

type chatRequest struct {
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
	MaxTokens           int                   `json:"max_tokens"`
	MaxCompletionTokens int                   `json:"max_completion_tokens"`
	ResponseFormat      struct{ Type string } `json:"response_format"`
}

func (r chatRequest) prompt() Prompt {
	var p Prompt
	p.InferenceConfig.MaxTokens = cmp.Or(r.MaxCompletionTokens, r.MaxTokens)
	for _, message := range r.Messages {
		blocks := []Block{{Text: new(jsonval.Text(message.Content))}}
		if message.Role == "system" {
			p.System = blocks
		} else {
			p.Messages = append(p.Messages, Message{message.Role, blocks})
		}
	}
	return p
}

var finishReasons = map[string]string{"": "stop", "max_tokens": "length", "content_filtered": "content_filter"}

func (c *Chat) complete(w http.ResponseWriter, r *http.Request) {
	type object = map[string]any
	fail := func(status int, param any, message string) {
		respond(w, status, object{"error": object{"message": message, "param": param, "code": nil}})
	}
	body, _ := io.ReadAll(r.Body) // a cut body is not JSON
	c.mu.Lock()
	c.bodies = append(c.bodies, string(body))
	c.mu.Unlock()
	var request chatRequest
	switch err := json.Unmarshal(body, &request); {
	case c.Key != "" && r.Header.Get("Authorization") != "Bearer "+c.Key && r.Header.Get("Api-Key") != c.Key:
		fail(http.StatusUnauthorized, nil, "Incorrect API key provided: "+r.Header.Get("Authorization"))
	case err != nil || request.prompt().validate() != nil:
		fail(http.StatusBadRequest, "messages", "the messages are malformed")
	case c.Reasoning && request.MaxTokens != 0:
		fail(http.StatusBadRequest, "max_tokens", "Unsupported parameter; use max_completion_tokens instead")
	case slices.Contains(c.Lacks, request.ResponseFormat.Type):
		fail(http.StatusBadRequest, nil, "this response_format is not available")
	default:
		answer := c.Model(request.prompt())
		if answer.Status != 0 {
			fail(answer.Status, nil, answer.Text)
			return
		}
		message := object{"role": "assistant", "content": answer.Text, "reasoning_content": answer.Reasoning}
		respond(w, http.StatusOK, object{
			"choices": []object{{"message": message, "finish_reason": cmp.Or(finishReasons[answer.Stop], answer.Stop)}},
			"usage":   object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens},
		})
	}
}
