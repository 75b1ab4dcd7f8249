package bedrock

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"evalgate/pkg/dataset"
)

// Block is a piece of a message.
type Block = types.ContentBlock

// Loader returns the content behind a dataset.MediaScheme URL.
type Loader = func(ctx context.Context, url string) ([]byte, error)

// Text returns a block of text, or of Blank if none of it is visible.
func Text(text string) Block {
	if strings.TrimSpace(text) == "" {
		text = Blank
	}
	return &types.ContentBlockMemberText{Value: text}
}

// Parts turns a list of dataset.Part into blocks, in order.
func Parts(ctx context.Context, list json.RawMessage, load Loader) ([]Block, error) {
	var parts []dataset.Part
	if err := json.Unmarshal(list, &parts); err != nil {
		return nil, fmt.Errorf("read the input's parts: %w", err)
	}
	var blocks []Block
	for _, part := range parts {
		if part.Media() != nil {
			block, err := Media(ctx, part, load)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, block)
		} else if strings.TrimSpace(part.Text) != "" {
			blocks = append(blocks, Text(part.Text))
		}
	}
	return blocks, nil
}

// Media returns the block for a part's image, audio or video. A link is an error: Converse takes none, and none is fetched.
func Media(ctx context.Context, part dataset.Part, load Loader) (Block, error) {
	media := part.Media()
	if _, stored := dataset.MediaSum(media.URL); !stored {
		return nil, fmt.Errorf("a model cannot be shown the media at %.200s, since links are never fetched; import the file itself in a zip", media.URL)
	}
	content, err := load(ctx, media.URL)
	if err != nil {
		return nil, fmt.Errorf("read media %s: %s", media.URL, err.Error())
	}
	_, sniffed, _ := strings.Cut(http.DetectContentType(content), "/")
	names := []string{strings.TrimPrefix(strings.ToLower(path.Ext(media.Name)), "."), sniffed}
	switch {
	case part.Image != nil:
		if format, ok := formatOf(types.ImageFormat("").Values(), sniffed); ok {
			return &types.ContentBlockMemberImage{Value: types.ImageBlock{Format: format, Source: &types.ImageSourceMemberBytes{Value: content}}}, nil
		}
	case part.Audio != nil:
		if format, ok := formatOf(types.AudioFormat("").Values(), names...); ok {
			return &types.ContentBlockMemberAudio{Value: types.AudioBlock{Format: format, Source: &types.AudioSourceMemberBytes{Value: content}}}, nil
		}
	default:
		if format, ok := formatOf(types.VideoFormat("").Values(), names...); ok {
			return &types.ContentBlockMemberVideo{Value: types.VideoBlock{Format: format, Source: &types.VideoSourceMemberBytes{Value: content}}}, nil
		}
	}
	return nil, fmt.Errorf("media %q is in a format that Bedrock does not take as %s", media.Name, strings.TrimSuffix(part.Type, "_url"))
}

// formatAliases gives Converse's names for the subtypes and extensions that it spells otherwise.
var formatAliases = map[string]string{"wave": "wav", "3gp": "three_gp"}

func formatOf[Format ~string](formats []Format, names ...string) (Format, bool) {
	for _, name := range names {
		if alias, ok := formatAliases[name]; ok {
			name = alias
		}
		if slices.Contains(formats, Format(name)) {
			return Format(name), true
		}
	}
	return "", false
}

// TokensIn guesses how many tokens a text of this many bytes has.
func TokensIn(bytes int) int64 { return int64(bytes+3) / 4 }
