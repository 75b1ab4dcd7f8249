package attempttest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// The usage that every answer reports.
const (
	InputTokens  = 1000
	OutputTokens = 100
)

// Model answers a prompt. It may be called from several goroutines.
type Model func(Prompt) Answer

// Prompt is a Converse request.
type Prompt struct {
	System          []Block
	Messages        []Message
	InferenceConfig struct {
		MaxTokens         int
		Temperature, TopP *float64
	}
	ToolConfig                   json.RawMessage
	AdditionalModelRequestFields json.RawMessage
}

// Message is what one side said.
type Message struct {
	Role    string
	Content []Block
}

// Block is a piece of a message.
type Block struct {
	Text                *string
	Image, Audio, Video *Media
}

// Media is the content of a Block.
type Media struct {
	Format string
	Source struct{ Bytes []byte }
}

// Answer is a model's reply, or with a Status its refusal.
type Answer struct {
	// Reasoning and Text become blocks, in that order, unless they are empty.
	Reasoning, Text string
	// Stop is the stop reason; the default is end_turn.
	Stop   string
	Status int
}

// Bedrock's refusals that share their status and code with milder ones.
var (
	DailyQuotaSpent = Answer{Status: http.StatusTooManyRequests, Text: "Too many tokens per day, please wait before trying again."}
	NotSubscribed   = Answer{Status: http.StatusForbidden, Text: "Model access is denied due to IAM user or service role is not " +
		"authorized to perform the required AWS Marketplace actions (aws-marketplace:ViewSubscriptions, aws-marketplace:Subscribe)"}
)

var errorCodes = map[int]string{
	http.StatusBadRequest: "ValidationException", http.StatusForbidden: "AccessDeniedException",
	http.StatusNotFound: "ResourceNotFoundException", http.StatusRequestTimeout: "ModelTimeoutException",
	http.StatusFailedDependency: "ModelErrorException", http.StatusTooManyRequests: "ThrottlingException",
	http.StatusInternalServerError: "InternalServerException", http.StatusServiceUnavailable: "ServiceUnavailableException",
}

// AddModel makes a model answer under an id.
func (a *AWS) AddModel(id string, model Model) { put(a, a.models, id, model) }

// Prompts returns the valid requests that a model has had, probes aside.
func (a *AWS) Prompts(id string) []Prompt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.prompts[id]), Prompt.IsProbe)
}

// IsProbe reports the call with which a run tries a model before it starts.
func (p Prompt) IsProbe() bool { return strings.HasPrefix(p.Text(), "Answer with the single word") }

// Text returns all of the prompt's text, a block on each line.
func (p Prompt) Text() string {
	blocks := slices.Clone(p.System)
	for _, message := range p.Messages {
		blocks = append(blocks, message.Content...)
	}
	var text strings.Builder
	for _, block := range blocks {
		if block.Text != nil {
			text.WriteString(*block.Text + "\n")
		}
	}
	return text.String()
}

func (p Prompt) validate() error {
	if len(p.Messages)%2 == 0 {
		return errors.New("a conversation must start and end with a user message")
	}
	blocks := slices.Clone(p.System)
	for i, message := range p.Messages {
		if message.Role != []string{"user", "assistant"}[i%2] || len(message.Content) == 0 {
			return errors.New("messages must alternate between user and assistant, and none may be empty")
		}
		blocks = append(blocks, message.Content...)
	}
	for _, block := range blocks {
		switch media := cmp.Or(block.Image, block.Audio, block.Video); {
		case media == nil && (block.Text == nil || strings.TrimSpace(*block.Text) == ""):
			return errors.New("a text block is blank")
		case media != nil && (len(media.Source.Bytes) == 0 || media.Format == ""):
			return errors.New("media needs a format and bytes")
		case block.Image != nil && !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, media.Format):
			return errors.New("the image format is not supported")
		}
	}
	return nil
}

func (a *AWS) converse(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if !a.allowed(w, r, "bedrock", id) {
		return
	}
	model, known := get(a, a.models, id)
	var prompt Prompt
	err := json.NewDecoder(r.Body).Decode(&prompt)
	if err == nil {
		err = prompt.validate()
	}
	if !known {
		err = errors.New("the model identifier is invalid")
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, "ValidationException", err.Error())
		return
	}
	a.mu.Lock()
	a.prompts[id] = append(a.prompts[id], prompt)
	a.mu.Unlock()
	answer := model(prompt)
	if answer.Status != 0 {
		refuse(w, answer.Status, errorCodes[answer.Status], answer.Text)
		return
	}
	type object = map[string]any
	content := []object{}
	if answer.Reasoning != "" {
		content = append(content, object{"reasoningContent": object{"reasoningText": object{"text": answer.Reasoning}}})
	}
	if answer.Text != "" {
		content = append(content, object{"text": answer.Text})
	}
	respond(w, http.StatusOK, object{
		"output":     object{"message": object{"role": "assistant", "content": content}},
		"stopReason": cmp.Or(answer.Stop, "end_turn"),
		"usage":      object{"inputTokens": InputTokens, "outputTokens": OutputTokens, "totalTokens": InputTokens + OutputTokens},
		"metrics":    object{"latencyMs": 1},
	})
}
