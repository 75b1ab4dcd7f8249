package wire

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evalgate/pkg/internal/kit/jsonval"
)

// Response is a successful answer. Read it once, with Events if it Streams, and otherwise with Document or Bytes.
type Response struct {
	// ContentType is the media type alone, in lower case.
	ContentType string
	// Body has any compression undone. It is still in its own character set.
	Body io.ReadCloser
	// charset may be nil, for UTF-8.
	charset encoding.Encoding
	// Echo, if set, gets the text as it is read.
	Echo io.Writer
	// Watch, if set, sees the document, or the data of each event.
	Watch func(data []byte)
}

type readCloser struct {
	io.Reader
	io.Closer
}

// eventStart is how an event stream begins, whatever its content type claims.
var eventStart = regexp.MustCompile(`^[\r\n]*(:.*[\r\n]+)*((event|id|retry):.*[\r\n]+)*data:.*(\r\n\r\n|\n\n|\r\r)`)

// NewResponse decodes a body as its headers say. It closes a body that it refuses.
func NewResponse(header http.Header, body io.ReadCloser) (*Response, error) {
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // a malformed one says nothing
	plain, err := decompress(body, header.Get("Content-Encoding"))
	response := &Response{ContentType: mediaType, Body: readCloser{plain, body}}
	if err == nil {
		response.charset, err = charsetNamed(parameters["charset"])
	}
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return response, nil
}

func decompress(body io.Reader, method string) (io.Reader, error) {
	var err error
	switch strings.ToLower(strings.TrimSpace(method)) {
	case "", "identity":
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(body)
	case "deflate":
		body, err = zlib.NewReader(body)
	default:
		return nil, fmt.Errorf("the reply is compressed as %.40q, which evalgate cannot decode; have the agent send gzip or nothing", method)
	}
	if err != nil {
		return nil, fmt.Errorf("the reply is not the %s that it says it is: %w", method, err)
	}
	return body, nil
}

func charsetNamed(name string) (encoding.Encoding, error) {
	if slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, strings.ToLower(name)) {
		return encoding.Nop, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("the reply is in the character set %.40q, which evalgate cannot decode; have the agent send UTF-8", name)
	}
	return charset, nil
}

// toUTF8 follows a byte-order mark, or else the declared character set. UTF-8 is left for the readers to check.
func (r *Response) toUTF8() transform.Transformer {
	return unicode.BOMOverride(cmp.Or(r.charset, encoding.Nop).NewDecoder())
}

// text returns the body as a stream of UTF-8.
func (r *Response) text() io.Reader {
	text := transform.NewReader(r.Body, r.toUTF8())
	if r.Echo != nil {
		return io.TeeReader(text, r.Echo)
	}
	return text
}

// Streams reports that the response says it is server-sent events.
func (r *Response) Streams() bool { return r.ContentType == "text/event-stream" }

// Bytes returns the whole body, which is text and not empty.
func (r *Response) Bytes() ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r.Body, MaxReplyBytes+1))
	if len(raw) > MaxReplyBytes {
		return nil, ErrTooLong
	}
	raw, _, undecoded := transform.Bytes(r.toUTF8(), raw)
	if r.Echo != nil {
		_, _ = r.Echo.Write(raw) // it is only for showing
	}
	switch err = cmp.Or(err, undecoded); {
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case len(raw) > MaxReplyBytes:
		return nil, ErrTooLong
	case len(raw) == 0:
		return nil, errors.New("the reply has no body")
	}
	if err := checkText(raw); err != nil {
		return nil, err
	}
	if r.Watch != nil {
		r.Watch(raw)
	}
	return raw, nil
}

// Document returns the whole body as compact JSON.
func (r *Response) Document() (json.RawMessage, error) {
	raw, err := r.Bytes()
	if err != nil {
		return nil, err
	}
	document, err := jsonval.Compact(raw)
	if err != nil {
		return nil, fmt.Errorf("the reply is not valid JSON (%w): %s", err, Excerpt(raw))
	}
	return document, nil
}

// Mislabelled returns a body that Bytes gave as a stream, if it is server-sent events under another content type.
func (r *Response) Mislabelled(raw []byte) (*Response, bool) {
	stream := &Response{ContentType: "text/event-stream", Body: io.NopCloser(bytes.NewReader(raw)), Watch: r.Watch}
	return stream, eventStart.Match(raw)
}

// checkText refuses binary data, and text in an encoding that was not declared: a check would find nothing in either.
func checkText(raw []byte) error {
	binary := bytes.ContainsFunc(raw, func(r rune) bool { return r < '\a' || r > '\r' && r < '\x1b' })
	if binary || !utf8.Valid(raw) {
		return fmt.Errorf("the reply is not UTF-8 text (it starts %q); have the agent send text or JSON, "+
			"and name any compression or other character set in its headers", raw[:min(len(raw), 4)])
	}
	return nil
}
