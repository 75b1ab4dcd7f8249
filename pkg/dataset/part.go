package dataset

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// Limits on a multimodal cell.
const (
	MaxParts      = 50
	MaxImageBytes = 20 << 20
	MaxMediaBytes = 100 << 20
)

// MediaScheme starts the URL of media that the dataset stores. The content's SHA-256 follows, in hex.
const MediaScheme = "evalgate-media:"

// Part is one piece of a multimodal cell. Type is text, image_url, audio_url or video_url, and names the field that is set.
type Part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image *Media `json:"image_url,omitempty"`
	Audio *Media `json:"audio_url,omitempty"`
	Video *Media `json:"video_url,omitempty"`
}

// Media is a link, which the service never fetches, or stored content under MediaScheme.
type Media struct {
	URL  string `json:"url"`
	Name string `json:"name,omitempty"`
}

// Media returns the part's image, audio or video, or nil for text.
func (p Part) Media() *Media {
	switch {
	case p.Image != nil:
		return p.Image
	case p.Audio != nil:
		return p.Audio
	}
	return p.Video
}

// MediaSum returns the SHA-256 in the URL of stored media. ok is false for any other URL.
func MediaSum(url string) (sum string, ok bool) {
	sum, ok = strings.CutPrefix(url, MediaScheme)
	return sum, ok && len(sum) == 64 && strings.Trim(sum, "0123456789abcdef") == ""
}

// checkParts returns what is wrong with a list as a multimodal cell, or "".
func checkParts(value json.RawMessage) string {
	parts, _ := jsonval.Elements(value)
	if len(parts) == 0 || len(parts) > MaxParts {
		return fmt.Sprintf("has %d parts; write 1 to %d", len(parts), MaxParts)
	}
	for i, part := range parts {
		if problem := checkPart(part); problem != "" {
			return fmt.Sprintf("part %d %s", i+1, problem)
		}
	}
	return ""
}

func checkPart(raw json.RawMessage) string {
	var p Part
	err := json.Unmarshal(raw, &p)
	media := map[string]*Media{"image_url": p.Image, "audio_url": p.Audio, "video_url": p.Video}
	own, isMedia := media[p.Type]
	switch {
	case err != nil || !isMedia && p.Type != "text":
		return `is not a part; write {"type": "text", "text": "…"} or {"type": "image_url", "image_url": {"url": "…"}}, or the same with audio_url or video_url`
	case own != p.Media():
		return fmt.Sprintf("has the type %s but holds another kind of content; give each its own part", p.Type)
	case !isMedia && p.Text == "":
		return `has no "text"; add it, or remove the part`
	case !isMedia:
		return ""
	case own == nil || own.URL == "":
		return fmt.Sprintf(`has no address; add "%s": {"url": "…"}`, p.Type)
	}
	if _, stored := MediaSum(own.URL); stored {
		return ""
	}
	if link, err := url.Parse(own.URL); err != nil || !slices.Contains([]string{"http", "https", "s3", "data"}, link.Scheme) {
		return fmt.Sprintf("has the address %.100q; use an http, https, s3 or data URL, or import the file in a zip", own.URL)
	}
	return ""
}
