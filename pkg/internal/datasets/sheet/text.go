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
		return fault.New(fault.Invalid, "line %d is not UTF-8 text; save the file as UTF-8, or name its encoding: "+
			"--encoding gbk for Chinese Windows, --encoding windows-1252 for Western", line)
	case t.decoder != nil && bytes.ContainsRune(content, utf8.RuneError):
		return fault.New(fault.Invalid, "line %d is not %s text; name another --encoding, or save the file as UTF-8", line, t.encoding)
	}
	return nil
}

func (f *File) openText(open func() (io.ReadCloser, error)) error {
	if f.Reading.Sheet != "" {
		return fault.New(fault.Invalid, "the file is text, not a workbook, so it has no sheet %q; leave out --sheet", f.Reading.Sheet)
	}
	t := textFile{open: open, encoding: f.Reading.Encoding}
	if t.encoding != "" {
		decoder, err := htmlindex.Get(t.encoding)
		if err != nil {
			return fault.New(fault.Invalid, "encoding %q is not known: use a name such as utf-8, utf-16le, gbk, big5, shift_jis or windows-1252", t.encoding)
		}
		if decoder == simplifiedchinese.GBK { // files called GBK are often in its superset
			decoder = simplifiedchinese.GB18030
		}
		if decoder != unicode.UTF8 {
			t.decoder = decoder
		}
	}
	var head []byte
	err := t.read(func(in *bufio.Reader) (err error) {
		if head, err = in.Peek(headBytes); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	start := bytes.TrimSpace(head)
	switch {
	case err != nil:
		return err
	case bytes.IndexByte(head[:min(len(head), 16)], 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF-")):
		return fault.New(fault.Invalid, "the file is not csv, tsv, xlsx, xls, jsonl, json or zip; save it as one of those (UTF-16 text without its mark needs --encoding utf-16le)")
	case f.Reading.Delimiter == "" && (bytes.HasPrefix(start, []byte("<?xml")) || bytes.HasPrefix(bytes.ToLower(start), []byte("<html"))):
		return fault.New(fault.Invalid, "the file is XML or a web page, not a workbook; open it in Excel and save it as .xlsx")
	case f.Reading.HeaderRow == 0 && bytes.HasPrefix(start, []byte("```")):
		return fault.New(fault.Invalid, "the file starts with a Markdown fence, ```; remove that line and the one that closes it")
	case f.Reading.Delimiter == "" && startsJSON(start):
		return f.openJSON(t, start)
	}
	f.Format = dataset.FormatCSV
	return f.openCSV(t, head)
}
