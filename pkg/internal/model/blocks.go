package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
)

// Blank stands for a message without visible text, which providers refuse.
const Blank = "[empty reply]"

// Block is a piece of a message: a file if it has one, and otherwise text.
type Block struct {
	Text string
	File *File
}

// Kind is what a file is shown as.
type Kind string

// The kinds.
const (
	Image Kind = "image"
	Audio Kind = "audio"
	Video Kind = "video"
)

// File is media with its content.
type File struct {
	Kind    Kind
	Name    string
	Content []byte
}

// Format returns the one of a provider's formats that the file is in. aliases gives the provider's names for the
// extensions and MIME subtypes that it spells otherwise. An image is known by its content alone.
func (f File) Format(formats []string, aliases map[string]string) (string, bool) {
	_, sniffed, _ := strings.Cut(http.DetectContentType(f.Content), "/")
	names := []string{strings.TrimPrefix(strings.ToLower(path.Ext(f.Name)), "."), sniffed}
	if f.Kind == Image {
		names = names[1:]
	}
	for _, name := range names {
		if alias, ok := aliases[name]; ok {
			name = alias
		}
		if slices.Contains(formats, name) {
			return name, true
		}
	}
	return "", false
}

// Loader returns the content behind a dataset.MediaScheme URL.
type Loader = func(ctx context.Context, url string) ([]byte, error)

// Text returns a block of text, or of Blank if none of it is visible.
func Text(text string) Block {
	if strings.TrimSpace(text) == "" {
		text = Blank
	}
	return Block{Text: text}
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

// Media returns the block for a part's image, audio or video. A link is an error, since none is ever fetched.
func Media(ctx context.Context, part dataset.Part, load Loader) (Block, error) {
	media := part.Media()
	if _, stored := dataset.MediaSum(media.URL); !stored {
		return Block{}, fmt.Errorf("a model cannot be shown the media at %.200s, since links are never fetched; "+
			"import the file itself in a zip", media.URL)
	}
	content, err := load(ctx, media.URL)
	if err != nil { // not wrapped: a missing file is this conversation's trouble, and a NotFound fault would stop the run
		return Block{}, fmt.Errorf("read media %s: %s", media.URL, err.Error())
	}
	file := &File{Kind: Video, Name: media.Name, Content: content}
	switch {
	case part.Image != nil:
		file.Kind = Image
	case part.Audio != nil:
		file.Kind = Audio
	}
	return Block{File: file}, nil
}
