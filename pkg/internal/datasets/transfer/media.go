package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
)

// mediaFolder is where a zip export has each file, in a folder named for its hash.
const mediaFolder = "media/"

// tag matches Coze Loop's reference to media within a cell's text, and captures its kind, its form and its target.
var tag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<ref_(image|audio|video)_(url|path):([^<>\n]+)>`)
})

func hasTag(text string) bool { return strings.Contains(text, "<ref_") && tag().MatchString(text) }

// fileResolver returns the URL for a file that a tag names. kind is image, audio or video.
type fileResolver func(kind, path string) (string, error)

// parseTags turns text with tags into parts. Space that only separates media is dropped.
func parseTags(text string, files fileResolver) (json.RawMessage, error) {
	var parts []dataset.Part
	addText := func(text string) {
		if strings.TrimSpace(text) != "" {
			parts = append(parts, dataset.Part{Type: "text", Text: text})
		}
	}
	at := 0
	for _, m := range tag().FindAllStringSubmatchIndex(text, dataset.MaxParts+1) {
		addText(text[at:m[0]])
		at = m[1]
		kind, content := text[m[2]:m[3]], &dataset.Media{URL: strings.TrimSpace(text[m[6]:m[7]])}
		if target := content.URL; text[m[4]:m[5]] == "path" || !strings.Contains(target, ":") {
			if files == nil {
				return nil, fmt.Errorf("refers to the file %.100q; pack that and this table, as %s, into a zip and import the zip", target, sheet.IndexName)
			}
			var err error
			if content.URL, err = files(kind, target); err != nil {
				return nil, err
			}
			content.Name = path.Base(strings.ReplaceAll(target, `\`, "/"))
		}
		part := dataset.Part{Type: kind + "_url"}
		*map[string]**dataset.Media{"image": &part.Image, "audio": &part.Audio, "video": &part.Video}[kind] = content
		parts = append(parts, part)
	}
	addText(text[at:])
	return jsonval.Compact(jsonval.Encode(parts))
}

// incoming is the media that an import refers to. Nothing is stored until every row has been read.
type incoming struct {
	library media.Library
	// archive is nil unless the file is a zip.
	archive *sheet.Archive
	// hashed has what was learned of each file in the archive, by name.
	hashed map[string]hashedFile
	// offered names the archive's file for a URL, and wanted has those that accepted rows use.
	offered, wanted map[string]string
	held            media.Checker
}

type hashedFile struct{ url, mime string }

func newIncoming(library media.Library, archive *sheet.Archive) *incoming {
	in := &incoming{library, archive, map[string]hashedFile{}, map[string]string{}, map[string]string{}, media.NewChecker(library)}
	if archive != nil {
		for name := range archive.Names() {
			url := dataset.MediaScheme + path.Base(path.Dir(name))
			if _, ok := dataset.MediaSum(url); ok {
				in.offered[url] = name
			}
		}
	}
	return in
}

func (in *incoming) resolver() fileResolver {
	if in.archive == nil {
		return nil
	}
	return in.resolve
}

func (in *incoming) resolve(kind, relative string) (string, error) {
	name, size, found := in.archive.Find(relative)
	limit := int64(dataset.MaxMediaBytes)
	if kind == "image" {
		limit = dataset.MaxImageBytes
	}
	switch {
	case !found:
		return "", fmt.Errorf("refers to %.100q, which is not in the zip; add it, or correct the path", relative)
	case size == 0 || size > limit:
		return "", fmt.Errorf("refers to %.100q, which has %d bytes; an %s file may have 1 byte to %d MB", relative, size, kind, limit>>20)
	}
	file, err := in.hash(name)
	if err != nil {
		return "", err
	}
	// Not every audio and video format can be recognised, and one container can hold either.
	isImage := strings.HasPrefix(file.mime, "image/")
	mistagged := strings.HasPrefix(file.mime, "text/") || isImage != (kind == "image")
	// An export names each file by its hash. What a dataset held comes back, whatever its format.
	if exported := in.offered[file.url] == name; mistagged && !exported {
		return "", fmt.Errorf("refers to %.100q as %s, but its content is %s; correct the tag or the file", relative, kind, file.mime)
	}
	in.offered[file.url] = name
	return file.url, nil
}

func (in *incoming) hash(name string) (file hashedFile, _ error) {
	if known, ok := in.hashed[name]; ok {
		return known, nil
	}
	body, err := in.archive.Open(name)
	if err != nil {
		return file, err
	}
	defer body.Close()
	content := bufio.NewReader(body)
	head, _ := content.Peek(media.SniffBytes) // an error is met again below
	file.mime = media.Type(head)
	if file.url, err = media.URL(content); err == nil {
		in.hashed[name] = file
	}
	return file, err
}

// admit returns a problem if some of an item's stored media is neither in the archive nor in the dataset.
func (in *incoming) admit(ctx context.Context, data json.RawMessage) ([]fault.Problem, error) {
	var others []dataset.Media
	for _, m := range media.Stored(data) {
		if name, ok := in.offered[m.URL]; ok {
			file, err := in.hash(name)
			if err != nil {
				return nil, err
			}
			if file.url == m.URL {
				in.wanted[m.URL] = name
				continue
			}
		}
		others = append(others, m)
	}
	return in.held.Missing(ctx, others...)
}

func (in *incoming) store(ctx context.Context, report func(done, total int)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	done := 0
	for _, name := range in.wanted {
		report(done, len(in.wanted))
		done++
		group.Go(func() error {
			body, err := in.archive.Open(name)
			if err != nil {
				return err
			}
			defer body.Close()
			if err = ctx.Err(); err == nil {
				_, err = in.library.Put(ctx, body)
			}
			return err
		})
	}
	return group.Wait()
}

// outgoing is the media of a zip export: each file's URL, in order, and its path.
type outgoing struct {
	urls  []string
	paths map[string]string
}

func (o *outgoing) add(data json.RawMessage) {
	for _, m := range media.Stored(data) {
		if o.paths[m.URL] != "" {
			continue
		}
		name := m.Name
		if len(name) > 200 || strings.Trim(name, ". ") == "" || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`/\:<>"|?*`, r) }) {
			name = "content"
		}
		sum, _ := dataset.MediaSum(m.URL)
		o.urls, o.paths[m.URL] = append(o.urls, m.URL), mediaFolder+sum+"/"+name
	}
}

// tags writes a multimodal value as text with tags. ok is false if that would not read back the same.
func (o *outgoing) tags(value json.RawMessage) (text string, ok bool) {
	var parts []dataset.Part
	if json.Unmarshal(value, &parts) != nil {
		return "", false
	}
	for _, part := range parts {
		kind := strings.TrimSuffix(part.Type, "_url")
		switch m := part.Media(); {
		case m == nil:
			text += part.Text
		case o.paths[m.URL] != "":
			text += "<ref_" + kind + "_path:" + o.paths[m.URL] + ">"
		default:
			text += "<ref_" + kind + "_url:" + m.URL + ">"
		}
	}
	back, err := parse(sheet.Cell{Text: text}, dataset.Multimodal, func(_, file string) (string, error) {
		return dataset.MediaScheme + path.Base(path.Dir(file)), nil
	})
	return text, err == nil && string(back) == string(value) && hasTag(text) && literal(sheet.Cell{Text: text}) == nil && !strings.Contains(text, "\r")
}
