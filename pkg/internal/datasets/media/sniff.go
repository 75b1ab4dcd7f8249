package media

import (
	"bytes"
	"net/http"
	"strings"
)

// The image types that a browser does not recognise by their bytes.
const (
	SVG  = "image/svg+xml"
	TIFF = "image/tiff"
)

// SniffBytes is how much of a file's start Type looks at.
const SniffBytes = 4096

// Type returns the media type of the file that starts with head. An SVG can hold script, so never serve it as a page.
func Type(head []byte) string {
	head = head[:min(len(head), SniffBytes)]
	detected, _, _ := strings.Cut(http.DetectContentType(head), ";")
	markup := bytes.HasPrefix(bytes.TrimLeft(head, "\uFEFF \t\r\n"), []byte("<"))
	switch {
	case bytes.HasPrefix(head, []byte("II*\x00")), bytes.HasPrefix(head, []byte("MM\x00*")):
		return TIFF
	case markup && bytes.Contains(head, []byte("<svg")) && !bytes.Contains(bytes.ToLower(head), []byte("<html")):
		return SVG
	}
	return detected
}
