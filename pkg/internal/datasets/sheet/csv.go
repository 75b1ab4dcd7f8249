package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"evalgate/pkg/fault"
)

func (f *File) readCSV(in *input) error {
	t, err := in.text()
	if err != nil {
		return err
	}
	head := t.head
	d := dialect{text: t, newline: '\n'}
	if bytes.IndexByte(head, '\r') >= 0 && firstBreakIsCR(head) {
		d.newline = '\r'
	}
	given := f.Reading.Delimiter
	// Excel reads this first line as the name of the delimiter.
	if rest, ok := bytes.CutPrefix(head, []byte("sep=")); ok && len(rest) > 1 && (rest[1] == '\r' || rest[1] == '\n') {
		d.skipLine = true
		if given == "" {
			given = string(rest[:1])
		}
	}
	if given == "" {
		d.delimiter, err = d.detect(f.Reading)
	} else {
		d.delimiter, err = parseDelimiter(given)
	}
	if err != nil {
		return err
	}
	f.Reading.Delimiter = delimiterName(d.delimiter)
	if top, _ := sample(d.rows(), f.Reading.HeaderRow); len(top) > 0 && !f.Reading.NoHeader {
		top = top[findHeader(top, f.Reading):]
		if given == "" && f.Reading.HeaderRow == 0 {
			if err := refuseProse(top); err != nil {
				return err
			}
		}
		header := top[0].Cells
		unspaced := func(c Cell) bool { return !strings.HasPrefix(c.Text, " ") }
		d.spaced = len(header) > 1 && !slices.ContainsFunc(header[1:], unspaced)
	}
	return f.frame(d.rows())
}

// firstBreakIsCR reports whether the first line break outside quotes is a carriage return alone.
func firstBreakIsCR(head []byte) bool {
	quoted := false
	for i, b := range head {
		if quoted = quoted != (b == '"'); !quoted && (b == '\n' || b == '\r') {
			return b == '\r' && !bytes.HasPrefix(bytes.TrimLeft(head[i:], "\r"), []byte("\n"))
		}
	}
	return false
}

func parseDelimiter(name string) (string, error) {
	if name == "tab" || name == `\t` {
		return "\t", nil
	}
	if utf8.RuneCountInString(name) != 1 || strings.ContainsAny(name, "\"\r\n") {
		return "", fault.New(fault.Invalid, "delimiter %q is not valid: give one character, such as ';', or the word tab", name)
	}
	return name, nil
}

func delimiterName(delimiter string) string { return strings.Replace(delimiter, "\t", "tab", 1) }

// dialect is the form of a CSV file. Unlike encoding/csv, its reader takes a quote inside an unquoted cell
// as text while still refusing a quoted cell that is not closed, and it bounds a row.
type dialect struct {
	text      textFile
	delimiter string
	newline   byte
	skipLine  bool
	// spaced is set if the header has a space after every delimiter, which then belongs to no cell.
	spaced bool
}

// csvReader has in rest what is left of the present line, with its line break.
type csvReader struct {
	dialect
	in    *bufio.Reader
	line  int
	rest  []byte
	whole []byte
	// size is what the present row has taken so far, and start is its line.
	size, start int
}

func (d dialect) rows() rows {
	return produce(func(emit func(Row) bool) error {
		return d.text.read(func(in *bufio.Reader) error {
			r := csvReader{dialect: d, in: in}
			for width := 0; ; {
				r.size, r.start = 0, r.line+1
				if err := r.nextLine(); errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				if r.line == 1 && d.skipLine || len(bytes.Trim(r.rest, "\r\n")) == 0 {
					continue
				}
				cells, err := r.record(make([]Cell, 0, width))
				if width = len(cells); err != nil || !emit(Row{Line: r.start, Cells: cells}) {
					return err
				}
			}
		})
	})
}

func (r *csvReader) nextLine() error {
	r.line++
	r.whole = r.whole[:0]
	for {
		part, err := r.in.ReadSlice(r.newline)
		r.whole = append(r.whole, part...)
		r.rest, r.size = r.whole, r.size+len(part)
		switch {
		case r.size > maxRowBytes:
			return fault.New(fault.Invalid, "the row at line %d has more than 16 MB, far over the limit of 1 MB an item; look for a quote that is never closed", r.start)
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || errors.Is(err, io.EOF) && len(r.rest) > 0:
			return r.text.check(r.line, r.rest)
		default:
			return err
		}
	}
}

func (r *csvReader) record(cells []Cell) ([]Cell, error) {
	delimiter := []byte(r.delimiter)
	for more := true; more; {
		if len(cells) == MaxWidth {
			return nil, fault.New(fault.Invalid, "line %d has more than %d cells", r.start, MaxWidth).Advise("check %s", delimiterParameter)
		}
		if r.spaced && len(cells) > 0 {
			r.rest = bytes.TrimPrefix(r.rest, []byte(" "))
		}
		var content []byte
		if opened, ok := bytes.CutPrefix(r.trimSpaces(r.rest), []byte(`"`)); ok {
			var err error
			if content, err = r.quoted(opened); err != nil {
				return nil, err
			}
			if r.rest, more = bytes.CutPrefix(r.trimSpaces(r.rest), delimiter); !more && len(bytes.Trim(r.rest, "\r\n")) > 0 {
				return nil, r.badQuote("has text after a closing quote")
			}
		} else if content, r.rest, more = bytes.Cut(r.rest, delimiter); !more {
			content = bytes.TrimRight(content, "\r\n")
		}
		cells = append(cells, Cell{Text: string(content)})
	}
	return cells, nil
}

func (r *csvReader) trimSpaces(text []byte) []byte {
	if r.delimiter == " " {
		return text
	}
	return bytes.TrimLeft(text, " ")
}

// quoted reads from just past an opening quote to just past the closing one.
func (r *csvReader) quoted(rest []byte) (content []byte, _ error) {
	for {
		part, after, found := bytes.Cut(rest, []byte(`"`))
		content = append(content, part...)
		switch {
		case !found:
			if err := r.nextLine(); errors.Is(err, io.EOF) {
				return nil, r.badQuote("opens a quote that is never closed")
			} else if err != nil {
				return nil, err
			}
			rest = r.rest
		case len(after) > 0 && after[0] == '"':
			content, rest = append(content, '"'), after[1:]
		default:
			r.rest = after
			return content, nil
		}
	}
}

// badQuote ends the reading, as it cannot be told where the next row starts.
func (r *csvReader) badQuote(what string) error {
	if r.line > r.start && len(r.rest) > 0 {
		what = "opens a quote that is not closed where its cell ends"
	}
	return fault.New(fault.Invalid, `the row at line %d %s; put quotes around the whole cell, and double each quote inside it, as in "a ""b"" c"`, r.start, what)
}
