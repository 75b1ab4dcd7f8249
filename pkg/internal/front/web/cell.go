package web

import (
	"bytes"
	"encoding/json"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// How many characters of a value are shown in a list, and on an item's own page. Past longestMarkdown it is shown as typed.
const brief, whole, longestMarkdown = 400, dataset.MaxItemBytes, 20_000

// cell is a value ready to show. Whichever fields are set are shown.
type cell struct {
	Label     string
	Text      string
	Code      string
	Markdown  template.HTML
	Parts     []part
	Recording *dataset.Recording
	// List is shown as lines, and Tags as chips.
	List []string
	Tags []string
}

// length is roughly how many characters the cell shows.
func (c cell) length() int {
	n := len(c.Text) + len(c.Code) + len(c.Markdown) + len(strings.Join(c.List, "")) + len(strings.Join(c.Tags, ""))/2
	for _, p := range c.Parts {
		n += len(p.Text)
	}
	return n
}

// part is a piece of a multimodal cell. Kind is text, link, image, audio or video.
type part struct {
	Kind, Text, Link string
	Source           template.URL
}

// cell shows a value in its column's display format, cut after most characters.
func (v *visit) cell(column dataset.Column, value json.RawMessage, most int) cell {
	c := cell{Label: column.Heading()}
	if jsonval.Absent(value) {
		return c
	}
	if column.Type == dataset.Multimodal {
		c.Parts = v.parts(value, most)
		return c
	}
	if column.Type == dataset.Trajectory {
		if recording, err := dataset.ReadTrajectory(value); err == nil {
			recording.Output = shorten(most, recording.Output)
			if most == brief {
				for _, tool := range recording.Tools[:min(len(recording.Tools), 20)] {
					c.Tags = append(c.Tags, tool.Name)
				}
				c.Text = recording.Output
			} else {
				c.Recording = &recording
			}
			return c
		}
	}
	kind, content := jsonval.Kind(value), jsonval.Text(value)
	switch {
	case column.Display == "markdown" && kind == '"' && min(len(content), most) <= longestMarkdown:
		c.Markdown = markdown(shorten(most, content))
	case column.Display == "json" || (kind == '{' || kind == '[') && most != brief:
		c.Code = shorten(most, indented([]byte(content)))
	case column.Display == "code" || column.Display == "yaml" || kind == '{' || kind == '[':
		c.Code = shorten(most, content)
	default:
		c.Text = shorten(most, content)
	}
	return c
}

// parts embeds only what is stored or inline. Anything on another host is a link.
func (v *visit) parts(value json.RawMessage, most int) []part {
	var stored []dataset.Part
	_ = json.Unmarshal(value, &stored) // checked when it was written
	parts := make([]part, len(stored))
	for i, p := range stored {
		media, kind := p.Media(), strings.TrimSuffix(p.Type, "_url")
		if media == nil {
			parts[i] = part{Kind: "text", Text: shorten(most, p.Text)}
		} else if sum, ok := dataset.MediaSum(media.URL); ok {
			parts[i] = part{Kind: kind, Text: media.Name, Source: template.URL(v.Base() + "/media/" + sum)}
		} else if strings.HasPrefix(media.URL, "data:"+kind+"/") {
			parts[i] = part{Kind: kind, Text: media.Name, Source: template.URL(media.URL)}
		} else if strings.HasPrefix(media.URL, "http") {
			parts[i] = part{Kind: "link", Text: shorten(80, media.URL), Link: media.URL}
		} else {
			parts[i] = part{Kind: "text", Text: shorten(80, media.URL)}
		}
	}
	return parts
}

// markdownEngine has no parser for HTML, so tags stay visible as text.
var markdownEngine = sync.OnceValue(func() goldmark.Markdown {
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() })
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithASTTransformers(util.Prioritized(imagesAsLinks{}, 0)),
		)),
		goldmark.WithExtensions(extension.Strikethrough, extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
	)
})

func markdown(source string) template.HTML {
	var out bytes.Buffer
	_ = markdownEngine().Convert([]byte(source), &out) // a buffer takes every write
	return template.HTML(out.String())
}

// imagesAsLinks keeps Markdown from making the browser fetch anything.
type imagesAsLinks struct{}

func (imagesAsLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	var images []*ast.Image
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if image, ok := node.(*ast.Image); ok && entering {
			images = append(images, image)
		}
		return ast.WalkContinue, nil
	})
	for _, image := range images {
		anchor := ast.NewLink()
		anchor.Destination = image.Destination
		anchor.AppendChild(anchor, ast.NewString([]byte("[image] ")))
		for image.HasChildren() {
			anchor.AppendChild(anchor, image.FirstChild())
		}
		image.Parent().ReplaceChild(image.Parent(), image, anchor)
	}
}
