package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/image/tiff"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
)

// mediaKind returns image, audio or video for a content type, or "".
func mediaKind(contentType string) string {
	if contentType == "application/ogg" {
		return "audio"
	}
	if kind, _, _ := strings.Cut(contentType, "/"); slices.Contains([]string{"image", "audio", "video"}, kind) {
		return kind
	}
	return ""
}

// storeMedia keeps a control's file with the dataset, and returns the part that refers to it.
func storeMedia(v *visit, control string) (json.RawMessage, error) {
	file, err := v.receive(control)
	if err != nil {
		return nil, err
	}
	kind := ""
	for _, contentType := range file.types {
		kind = cmp.Or(kind, mediaKind(contentType))
	}
	switch {
	case kind == "":
		return nil, fault.New(fault.Invalid, "%s is not an image, audio or video; pick another file", file.name)
	case kind == "image" && file.size > dataset.MaxImageBytes:
		return nil, fault.New(fault.Invalid, "%s is over the limit of 20 MB for an image; make it smaller", file.name)
	}
	address, err := v.client.AddUploadedMedia(v.ctx, v.Name, file.id, v.once(file.id))
	return fmt.Appendf(nil, `{"type":"%s_url","%[1]s_url":%s}`, kind, jsonval.Encode(dataset.Media{URL: address, Name: file.name})), err
}

// serveMedia goes by the content, and offers anything unknown only as a download.
func serveMedia(v *visit) error {
	sum, use := v.r.PathValue("sum"), v.r.Header.Get("Sec-Fetch-Dest")
	if v.Hosted() && (use == "audio" || use == "video") {
		return v.sendTo(v.client.MediaLink(v.ctx, v.Name, sum))
	}
	content, err := v.client.Media(v.ctx, v.Name, dataset.MediaScheme+sum)
	if err != nil {
		return err
	}
	contentType := media.Type(content)
	if contentType == media.TIFF && use == "image" {
		content = asPNG(content)
		contentType = media.Type(content)
	}
	if v.Hosted() && len(content) > v.hosting.MaxAnswerBytes {
		return v.sendTo(v.client.MediaLink(v.ctx, v.Name, sum))
	}
	header := v.w.Header()
	// An SVG runs no script inside an img element, but would as a page.
	if mediaKind(contentType) == "" || contentType == media.SVG && use != "image" {
		contentType = "application/octet-stream"
		header.Set("Content-Disposition", "attachment")
	}
	header.Set("Content-Type", contentType)
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'")
	header.Set("Cache-Control", "private, max-age=3600")
	header.Add("Vary", "Sec-Fetch-Dest")
	http.ServeContent(v.w, v.r, "", time.Time{}, bytes.NewReader(content))
	return nil
}

// asPNG converts a TIFF, which few browsers draw. One that is too large or cannot be read stays as it is.
func asPNG(content []byte) []byte {
	const mostPixels = 40_000_000
	size, err := tiff.DecodeConfig(bytes.NewReader(content))
	if err != nil || size.Width > mostPixels/max(size.Height, 1) {
		return content
	}
	var out bytes.Buffer
	if picture, err := tiff.Decode(bytes.NewReader(content)); err != nil || png.Encode(&out, picture) != nil {
		return content
	}
	return out.Bytes()
}
