package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/tmaxmax/go-sse"
)

// Event is one server-sent event. Name is empty if it has none.
type Event struct {
	Name string
	Data []byte
}

// keepAlives are the names of events that only hold a connection open.
var keepAlives = []string{"ping", "heartbeat", "keepalive", "keep-alive"}

// Events yields the stream's events, less keep-alives, and ends with an error unless all of it was read.
func (r *Response) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		// The blank line completes a last [DONE], the only event that framing lets go without one.
		body := io.MultiReader(&framing{Reader: r.text()}, strings.NewReader("\n\n"))
		var half halfCharacter
		for read, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxReplyBytes}) {
			event := Event{read.Type, []byte(read.Data)}
			switch {
			case errors.Is(err, bufio.ErrTooLong):
				err = ErrTooLong
			case err != nil:
				err = fmt.Errorf("the stream broke off: %w", err)
			case slices.Contains(keepAlives, event.Name), read.Data == "" && event.Name == "":
				continue
			default:
				if err = checkText(event.Data); err == nil {
					event.Data, err = half.mend(event.Data)
				}
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			if r.Watch != nil {
				r.Watch(event.Data)
			}
			if !yield(event, nil) {
				return
			}
		}
		if half != "" {
			yield(Event{}, errHalfCharacter)
		}
	}
}

// framing turns into errors the two things that the standard has a reader drop in silence: a line that is no
// field, and an unfinished last event. Either is text that the agent sent and no check would see.
type framing struct {
	io.Reader
	// head is the start of the current line.
	head []byte
	// open reports an event that no blank line has ended yet.
	open bool
	// ended reports a blank line in the current read.
	ended   bool
	afterCR bool
}

// Read fills p unless an event ends first. The event scanner starts over after every read, so small ones would make a
// long event take quadratic time.
func (f *framing) Read(p []byte) (n int, err error) {
	for f.ended = false; n < len(p) && !f.ended && err == nil; {
		var more int
		more, err = f.readSome(p[n:])
		n += more
	}
	return n, err
}

func (f *framing) readSome(p []byte) (int, error) {
	const headBytes = 16
	n, err := f.Reader.Read(p)
	for i, b := range p[:n] {
		switch {
		case b == '\n' && f.afterCR:
		case b == '\n' || b == '\r':
			if err := f.endLine(); err != nil {
				return i, err
			}
		case len(f.head) < headBytes:
			f.head = append(f.head, b)
		}
		f.afterCR = b == '\r'
	}
	if errors.Is(err, io.EOF) && (len(f.head) > 0 && f.endLine() != nil || f.open) {
		return n, errors.New("it ends in the middle of an event; every event must end with a blank line")
	}
	return n, err
}

func (f *framing) endLine() error {
	line := string(f.head)
	f.head = f.head[:0]
	switch field, value, _ := strings.Cut(line, ":"); field {
	case "":
		f.open, f.ended = f.open && line != "", f.ended || line == ""
	case "data", "event":
		f.open = f.open || strings.TrimSpace(value) != "[DONE]"
	case "id", "retry":
	default:
		if strings.TrimSpace(line) != "" {
			return errors.New(`a line is no part of an event; start every line of text with "data:", or send the text as JSON`)
		}
	}
	return nil
}
