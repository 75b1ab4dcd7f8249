package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// headBytes is how much of a text is looked at to tell its form.
const headBytes = 64 << 10

// textFile is a file that can be read from the start again and again, as UTF-8 without a byte-order mark.
type textFile struct {
	open     func() (io.ReadCloser, error)
	encoding string
	// decoder is nil for UTF-8, whose bytes pass through unchanged so that bad ones are seen.
	decoder encoding.Encoding
	// head is the first headBytes, decoded.
	head []byte
}

func (t textFile) read(use func(*bufio.Reader) error) error {
	raw, err := t.open()
	if err != nil {
		return err
	}
	defer raw.Close()
	fallback := transform.Transformer(transform.Nop)
	if t.decoder != nil {
		fallback = t.decoder.NewDecoder()
	}
	return use(bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(fallback)), headBytes))
}

// check refuses content that did not decode.
func (t textFile) check(line int, content []byte) error {
	switch {
	case !utf8.Valid(content):
		return fault.New(fault.Invalid, "line %d is not UTF-8 text", line).
			Advise("save the file as UTF-8, or name its encoding: %s for Chinese Windows, %s for Western",
				fault.Set("encoding", "gbk"), fault.Set("encoding", "windows-1252"))
	case t.decoder != nil && bytes.ContainsRune(content, utf8.RuneError):
		return fault.New(fault.Invalid, "line %d is not %s text", line, t.encoding).
			Advise("name another %s, or save the file as UTF-8", encodingParameter)
	}
	return nil
}

// openText refuses content that is not text, or is text of a kind that no format reads.
func openText(open func() (io.ReadCloser, error), reading dataset.Reading) (textFile, error) {
	t := textFile{open: open, encoding: reading.Encoding}
	if reading.Sheet != "" {
		return t, fault.New(fault.Invalid, "the file is text, not a workbook, so it has no sheet %q", reading.Sheet).
			Advise("leave out %s", sheetParameter)
	}
	var err error
	if t.decoder, err = decoderOf(reading.Encoding); err != nil {
		return t, err
	}
	err = t.read(func(in *bufio.Reader) (err error) {
		if t.head, err = in.Peek(headBytes); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err != nil {
		return t, err
	}
	start := t.start()
	binary := bytes.IndexByte(t.head[:min(len(t.head), 16)], 0) >= 0 || bytes.HasPrefix(t.head, []byte("%PDF-"))
	markup := bytes.HasPrefix(start, []byte("<?xml")) || bytes.HasPrefix(bytes.ToLower(start), []byte("<html"))
	switch {
	case binary:
		return t, fault.New(fault.Invalid, "the file is not %s", OneOf(Endings())).
			Advise("save it as one of those (UTF-16 text without its mark needs %s)", fault.Set("encoding", "utf-16le"))
	case reading.Delimiter == "" && markup:
		return t, fault.New(fault.Invalid, "the file is XML or a web page, not a workbook; open it in Excel and save it as .xlsx")
	case reading.HeaderRow == 0 && bytes.HasPrefix(start, []byte("```")):
		return t, fault.New(fault.Invalid, "the file starts with a Markdown fence, ```; remove that line and the one that closes it")
	}
	return t, nil
}

// start is the text's head without the white space around it.
func (t textFile) start() []byte { return bytes.TrimSpace(t.head) }

// decoderOf returns nil for UTF-8.
func decoderOf(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	decoder, err := htmlindex.Get(name)
	switch {
	case err != nil:
		return nil, fault.New(fault.Invalid, "encoding %q is not known: use a name such as utf-8, utf-16le, gbk, big5, shift_jis or windows-1252", name)
	case decoder == simplifiedchinese.GBK: // files called GBK are often in its superset
		return simplifiedchinese.GB18030, nil
	case decoder == unicode.UTF8:
		return nil, nil
	}
	return decoder, nil
}
