package sheet

import (
	"encoding/json"
	"io"
)

// ItemWriter writes items. Close completes the file and leaves its destination open.
type ItemWriter interface {
	Write(item json.RawMessage) error
	Close() error
}

// jsonWriter puts each item on a line of its own, byte for byte.
type jsonWriter struct {
	out                   io.Writer
	start, separator, end string
	begun                 bool
}

func newJSONLines(w io.Writer) ItemWriter { return &jsonWriter{out: w, separator: "\n"} }

func newJSONList(w io.Writer) ItemWriter {
	return &jsonWriter{out: w, start: "[\n", separator: ",\n", end: "]\n"}
}

func (w *jsonWriter) Write(item json.RawMessage) error {
	before := w.start
	if w.begun {
		before = w.separator
	}
	w.begun = true
	_, err := w.out.Write(append([]byte(before), item...))
	return err
}

func (w *jsonWriter) Close() error {
	before := w.start
	if w.begun {
		before = "\n"
	}
	_, err := io.WriteString(w.out, before+w.end)
	return err
}
