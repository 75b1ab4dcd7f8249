package sheet

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"evalgate/pkg/dataset"
)

// magicBytes is enough of a file's start to tell the binary formats apart.
const magicBytes = 8

// input is content whose format is being told. Each view of it is prepared when a format first asks for it.
type input struct {
	reading dataset.Reading
	// content and magic are nil for a file inside a zip, which can only be text.
	content *io.SectionReader
	magic   []byte

	archive func() (*Archive, error)
	text    func() (textFile, error)
}

func newInput(content *io.SectionReader, reading dataset.Reading) (*input, error) {
	magic := make([]byte, magicBytes)
	n, err := content.ReadAt(magic, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	in := newTextInput(func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(content, 0, content.Size())), nil
	}, reading)
	in.content, in.magic = content, magic[:n]
	in.archive = sync.OnceValues(func() (*Archive, error) { return openArchive(content) })
	return in, nil
}

func newTextInput(open func() (io.ReadCloser, error), reading dataset.Reading) *input {
	return &input{reading: reading, text: sync.OnceValues(func() (textFile, error) { return openText(open, reading) })}
}

func (in *input) startsWith(magic string) bool { return bytes.HasPrefix(in.magic, []byte(magic)) }
