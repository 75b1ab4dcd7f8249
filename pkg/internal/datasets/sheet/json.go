package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// wrapperKey holds the items of a file that is one object, as AgentCore's SDK writes it.
const wrapperKey = "scenarios"

// startsJSON is false for a CSV heading in brackets, such as [id]. Comment lines are looked past,
// so that they are refused as what they are and not read as CSV.
func startsJSON(start []byte) bool {
	for bytes.HasPrefix(start, []byte("//")) || bytes.HasPrefix(start, []byte("#")) {
		_, start, _ = bytes.Cut(start, []byte("\n"))
		start = bytes.TrimSpace(start)
	}
	rest, isList := bytes.CutPrefix(start, []byte("["))
	if rest = bytes.TrimSpace(rest); isList {
		return len(rest) == 0 || bytes.IndexByte([]byte(`{["]/0123456789`), rest[0]) >= 0
	}
	return bytes.HasPrefix(start, []byte("{"))
}

func isJSON(in *input) (bool, error) {
	t, err := in.text()
	return err == nil && in.reading.Delimiter == "" && startsJSON(t.start()), err
}

// readJSON reads both JSON formats, which differ only in how the items are laid out.
func (f *File) readJSON(in *input) error {
	t, err := in.text()
	if err != nil {
		return err
	}
	start := t.start()
	if f.Reading.HeaderRow > 0 || f.Reading.NoHeader {
		return fault.New(fault.Invalid, "the file is JSON, which has no header").Advise("leave out %s and %s", headerRow, noHeader)
	}
	if start[0] == '/' || start[0] == '#' {
		return fault.New(fault.Invalid, "the file starts with a comment, and JSON has none; remove the comment lines")
	}
	f.Format = dataset.FormatJSON
	if start[0] == '[' {
		f.Rows = t.values((*jsonStream).list)
		return nil
	}
	var wrapped, spread bool
	err = t.read(func(in *bufio.Reader) error {
		wrapped, spread = newJSONStream(t, in).inspect()
		return nil
	})
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	switch {
	case wrapped:
		f.Rows = t.values((*jsonStream).wrapper)
	case spread || bytes.ContainsRune(bytes.TrimSpace(firstLine), '\r') || string(bytes.TrimSpace(firstLine)) == "{":
		f.Rows = t.values(func(s *jsonStream) error { return s.until(0) })
	default:
		f.Format, f.Rows = dataset.FormatJSONL, t.lines()
	}
	return err
}

// lines reads JSON Lines, where a bad line spoils no other.
func (t textFile) lines() rows {
	return produce(func(emit func(Row) bool) error {
		return t.read(func(in *bufio.Reader) error {
			scanner := bufio.NewScanner(in)
			scanner.Buffer(make([]byte, headBytes), maxRowBytes)
			line := 1
			for ; scanner.Scan(); line++ {
				// Files that were joined keep their byte-order marks.
				value := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
				if err := t.check(line, value); err != nil {
					return err
				}
				if len(value) > 0 && !emit(Row{Line: line, JSON: slices.Clone(value)}) {
					return nil
				}
			}
			if errors.Is(scanner.Err(), bufio.ErrTooLong) {
				return tooLong(line)
			}
			return scanner.Err()
		})
	})
}

func tooLong(line int) error {
	return fault.New(fault.Invalid, "the item at line %d has more than 16 MB, far over the limit of 1 MB an item; shorten or split it", line)
}

func (t textFile) values(walk func(*jsonStream) error) rows {
	return produce(func(emit func(Row) bool) error {
		return t.read(func(in *bufio.Reader) error {
			s := newJSONStream(t, in)
			s.emit = emit
			return s.explain(walk(s))
		})
	})
}

// jsonStream reads JSON that is laid out freely, and knows the line of each value.
type jsonStream struct {
	*jsontext.Decoder
	text  textFile
	meter meter
	emit  func(Row) bool
	// uncounted is the input from offset on. line is the line at offset.
	uncounted bytes.Buffer
	offset    int64
	line      int
}

var errEnough = errors.New("no more rows are wanted")

func newJSONStream(t textFile, in io.Reader) *jsonStream {
	s := &jsonStream{text: t, line: 1}
	s.meter.Reader = io.TeeReader(in, &s.uncounted)
	// What is wrong inside an item is for its own check to report.
	s.Decoder = jsontext.NewDecoder(&s.meter, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

// lineAt takes offsets that never go back.
func (s *jsonStream) lineAt(offset int64) int {
	if offset > s.offset {
		s.line += bytes.Count(s.uncounted.Next(int(offset-s.offset)), []byte("\n"))
		s.offset = offset
	}
	s.meter.reset()
	return s.line
}

// inspect reports whether the file is one object with a list under wrapperKey, and whether its first object spans lines.
// A file that breaks off after that list has begun, on a later line, counts as wrapped, so that the break is reported.
func (s *jsonStream) inspect() (wrapped, spread bool) {
	if token, err := s.ReadToken(); err != nil || token.Kind() != '{' {
		return false, false
	}
	first := s.lineAt(s.InputOffset())
	var others jsonval.Object
	for s.StackDepth() > 0 {
		kind, length := s.StackIndex(1)
		isName := s.StackDepth() == 1 && kind == '{' && length%2 == 0
		token, err := s.ReadToken()
		if err != nil {
			return wrapped && s.line > first, false
		}
		if isName && token.Kind() == '"' && len(others) < dataset.MaxColumns {
			others = others.Set(token.String(), []byte("true"))
			wrapped = wrapped || token.String() == wrapperKey && s.PeekKind() == '['
		}
		s.lineAt(s.InputOffset())
	}
	isItem := dataset.IsScenario(others.JSON()) || others.Get(dataset.IDColumn) != nil
	return wrapped && !isItem && s.PeekKind() == 0, s.line > first
}

// until emits values up to a closing bracket, or for 0 up to the end of the file.
func (s *jsonStream) until(end jsontext.Kind) error {
	for end == 0 || s.PeekKind() != end {
		value, err := s.ReadValue()
		if end == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line := s.lineAt(s.InputOffset() - int64(len(value)))
		if err := s.text.check(line, value); err != nil {
			return err
		}
		if !s.emit(Row{Line: line, JSON: slices.Clone(value)}) {
			return errEnough
		}
	}
	_, err := s.ReadToken()
	return err
}

func (s *jsonStream) list() error {
	if _, err := s.ReadToken(); err != nil {
		return err
	}
	if err := s.until(']'); err != nil || s.StackDepth() > 0 {
		return err
	}
	return s.end()
}

func (s *jsonStream) wrapper() error {
	_, err := s.ReadToken()
	for err == nil && s.PeekKind() != '}' {
		var name jsontext.Token
		switch name, err = s.ReadToken(); {
		case err != nil:
		case name.String() == wrapperKey && s.PeekKind() == '[':
			err = s.list()
		default:
			err = s.SkipValue()
		}
	}
	if err == nil {
		_, err = s.ReadToken()
	}
	if err != nil {
		return err
	}
	return s.end()
}

func (s *jsonStream) end() error {
	_, err := s.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return fault.New(fault.Invalid, "line %d comes after the end of the list of items; write one list of objects, or one object a line", s.lineAt(s.InputOffset()))
}

func (s *jsonStream) explain(err error) error {
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLong):
		return tooLong(s.line)
	case malformed && errors.Is(err, io.ErrUnexpectedEOF):
		return fault.New(fault.Invalid, "the JSON breaks off at line %d; the file is cut short, or lacks a closing bracket", s.lineAt(syntax.ByteOffset))
	case malformed:
		return fault.New(fault.Invalid, "line %d is not valid JSON: %v; correct it there", s.lineAt(syntax.ByteOffset), syntax.Err)
	}
	return err
}
