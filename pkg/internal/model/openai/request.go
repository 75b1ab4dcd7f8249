package openai

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
)

type completionRequest struct {
	Model               string          `json:"model"`
	Messages            []message       `json:"messages"`
	MaxTokens           int32           `json:"max_tokens,omitempty"`
	MaxCompletionTokens int32           `json:"max_completion_tokens,omitempty"`
	Temperature         *float32        `json:"temperature,omitempty"`
	TopP                *float32        `json:"top_p,omitempty"`
	ResponseFormat      *responseFormat `json:"response_format,omitempty"`
}

type message struct {
	Role string `json:"role"`
	// Content is a text, or a list of part.
	Content json.RawMessage `json:"content"`
}

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image *link  `json:"image_url,omitempty"`
	Video *link  `json:"video_url,omitempty"`
	Audio *audio `json:"input_audio,omitempty"`
}

type link struct {
	URL string `json:"url"`
}

type audio struct {
	Data   string `json:"data"`
	Format string `json:"format"`
}

type responseFormat struct {
	Type   string       `json:"type"`
	Schema *namedSchema `json:"json_schema,omitempty"`
}

type namedSchema struct {
	Name   string          `json:"name"`
	Strict bool            `json:"strict"`
	Schema json.RawMessage `json:"schema"`
}

func bodyOf(r model.Request, d dialect) ([]byte, error) {
	request := completionRequest{Model: r.Model.Model, MaxTokens: r.MaxTokens(), Temperature: r.Model.Temperature, TopP: r.Model.TopP}
	if d.completionLimit {
		request.MaxTokens, request.MaxCompletionTokens = 0, r.MaxTokens()
	}
	switch {
	case r.Schema.JSON == nil:
	case d.structure == bySchema:
		request.ResponseFormat = &responseFormat{"json_schema", &namedSchema{"answer", !r.Schema.Open, r.Schema.JSON}}
	case d.structure == byJSONMode:
		request.ResponseFormat = &responseFormat{Type: "json_object"}
	}
	if strings.TrimSpace(r.System) != "" {
		request.Messages = append(request.Messages, message{"system", jsonval.Quote(r.System)})
	}
	for _, m := range r.Messages {
		content, err := contentOf(m.Blocks)
		if err != nil {
			return nil, err
		}
		role := "user"
		if m.Assistant {
			role = "assistant"
		}
		request.Messages = append(request.Messages, message{role, content})
	}
	body, _ := jsonval.Members(jsonval.Encode(request))
	own, _ := jsonval.Members(r.Fields())
	for _, field := range own {
		if body = body.Set(field.Name, field.Value); jsonval.Absent(field.Value) {
			body = body.Without(field.Name)
		}
	}
	return body.JSON(), nil
}

// contentOf writes a message without media as plain text, which is all that some servers take.
func contentOf(blocks []model.Block) (json.RawMessage, error) {
	if !slices.ContainsFunc(blocks, func(b model.Block) bool { return b.File != nil }) {
		var texts []string
		for _, block := range blocks {
			texts = append(texts, block.Text)
		}
		return jsonval.Quote(strings.Join(texts, "\n\n")), nil
	}
	parts := make([]part, len(blocks))
	for i, block := range blocks {
		var err error
		if parts[i], err = partOf(block); err != nil {
			return nil, err
		}
	}
	return jsonval.Encode(parts), nil
}

var (
	formats = map[model.Kind][]string{
		model.Image: {"png", "jpeg", "gif", "webp"},
		model.Audio: {"wav", "mp3"},
		model.Video: {"mp4", "webm", "quicktime"}, // vLLM takes video, and OpenAI refuses it
	}
	formatAliases = map[string]string{"wave": "wav", "mpeg": "mp3", "mov": "quicktime"}
)

func partOf(block model.Block) (part, error) {
	file := block.File
	if file == nil {
		return part{Type: "text", Text: block.Text}, nil
	}
	format, ok := file.Format(formats[file.Kind], formatAliases)
	if !ok {
		return part{}, fault.New(fault.Invalid, "media %q is in a format that chat completions do not take as %s; convert it to %s",
			file.Name, file.Kind, strings.Join(formats[file.Kind], " or "))
	}
	data := base64.StdEncoding.EncodeToString(file.Content)
	switch file.Kind {
	case model.Image:
		return part{Type: "image_url", Image: &link{"data:image/" + format + ";base64," + data}}, nil
	case model.Audio:
		return part{Type: "input_audio", Audio: &audio{data, format}}, nil
	}
	return part{Type: "video_url", Video: &link{"data:video/" + format + ";base64," + data}}, nil
}
