package xls

import (
	"bufio"
	"encoding/binary"
	"io"
	"unicode/utf16"
)

// records reads records and their fields, passing into Continue records as needed.
// Once failed is set, every read gives zero.
type records struct {
	in     *bufio.Reader
	buffer []byte
	// data is what is left of the present record.
	data   []byte
	failed bool
}

func newRecords(stream *io.SectionReader, offset int64) *records {
	return &records{
		in:     bufio.NewReader(io.NewSectionReader(stream, offset, stream.Size())),
		buffer: make([]byte, 1<<16), failed: offset >= stream.Size(),
	}
}

// next moves to the next record and returns its type.
func (r *records) next() int {
	r.data = nil
	header := r.buffer[:4]
	if _, err := io.ReadFull(r.in, header); err != nil || r.failed {
		r.failed = true
		return 0
	}
	kind, data := binary.LittleEndian.Uint16(header), r.buffer[:binary.LittleEndian.Uint16(header[2:])]
	if _, err := io.ReadFull(r.in, data); err != nil {
		r.failed = true
		return 0
	}
	r.data = data
	return int(kind)
}

// more reports whether the record or a continuation of it has data left.
func (r *records) more() bool {
	for len(r.data) == 0 && !r.failed {
		if header, err := r.in.Peek(2); err != nil || binary.LittleEndian.Uint16(header) != recordContinue {
			return false
		}
		r.next()
	}
	return !r.failed
}

func (r *records) uint8() int {
	if !r.more() {
		r.failed = true
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return int(b)
}

func (r *records) uint16() int    { return r.uint8() | r.uint8()<<8 }
func (r *records) uint32() uint32 { return uint32(r.uint16()) | uint32(r.uint16())<<16 }
func (r *records) uint64() uint64 { return uint64(r.uint32()) | uint64(r.uint32())<<32 }

func (r *records) skip(n int64) {
	for ; n > 0 && !r.failed; n-- {
		r.uint8()
	}
}

// text reads a string of so many UTF-16 units. Where one crosses into a Continue record, that starts with its own flags.
func (r *records) text(length int) string {
	const wide, phonetic, rich = 0x01, 0x04, 0x08
	if length == 0 && len(r.data) == 0 {
		return ""
	}
	flags := r.uint8()
	var trailer int64
	if flags&rich != 0 {
		trailer = 4 * int64(r.uint16())
	}
	if flags&phonetic != 0 {
		trailer += int64(r.uint32())
	}
	units := make([]uint16, 0, min(length, len(r.data)))
	for len(units) < length && !r.failed {
		switch {
		case len(r.data) == 0:
			flags = r.uint8()
		case flags&wide != 0:
			units = append(units, uint16(r.uint16()))
		default:
			units = append(units, uint16(r.uint8()))
		}
	}
	r.skip(trailer)
	return string(utf16.Decode(units))
}
