// Package xls reads the cells of Excel 97-2003 workbooks (BIFF8), holding one record in memory at a time.
package xls

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/richardlehane/mscfb"

	"evalgate/pkg/fault"
)

// The refusals.
var (
	ErrDamaged   = fault.New(fault.Invalid, "the workbook is damaged or cut short; open it in Excel and save it again as .xlsx")
	ErrEncrypted = fault.New(fault.Invalid, "the workbook is protected by a password; remove that in Excel and save it again")
	ErrTooOld    = fault.New(fault.Invalid, "the workbook has the format of Excel 95 or older; open it in Excel and save it as .xlsx")
	errForeign   = fault.New(fault.Invalid, "the file is an Office document but not a workbook; save the table as .xlsx or .csv")
)

// Record types, as [MS-XLS] numbers them.
const (
	recordFormula    = 0x0006
	recordEOF        = 0x000A
	recordDate1904   = 0x0022
	recordFilePass   = 0x002F
	recordContinue   = 0x003C
	recordBoundSheet = 0x0085
	recordMulRK      = 0x00BD
	recordRString    = 0x00D6
	recordXF         = 0x00E0
	recordDrawings   = 0x00EB
	recordSST        = 0x00FC
	recordLabelSST   = 0x00FD
	recordNumber     = 0x0203
	recordLabel      = 0x0204
	recordBoolErr    = 0x0205
	recordString     = 0x0207
	recordRK         = 0x027E
	recordFormat     = 0x041E
	recordBOF        = 0x0809

	biff8 = 0x0600
	// maxEntries bounds the sheets and the styles, which are numbered in 16 bits.
	maxEntries = 1 << 16
	// maxFormat is how long Excel lets a number format be.
	maxFormat = 255
)

// Recognize reports whether a file that starts with head is a compound file, or a bare workbook of Excel 2 to 4.
func Recognize(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")) || bare(head)
}

func bare(head []byte) bool {
	return len(head) >= 4 && head[0] == 9 && head[1] <= 4 && head[1]%2 == 0 && head[2] == 4+2*min(head[1], 1) && head[3] == 0
}

// Stream is the workbook within a compound file.
type Stream struct{ file *mscfb.File }

// damagedOnPanic is deferred around the library, which indexes by numbers that it takes from the file.
func damagedOnPanic(err *error) {
	if recover() != nil {
		*err = ErrDamaged
	}
}

// Find reads a compound file's directory, all of which it holds in memory.
func Find(file *io.SectionReader) (_ Stream, err error) {
	defer damagedOnPanic(&err)
	head := make([]byte, 4)
	if _, err := file.ReadAt(head, 0); err == nil && bare(head) {
		return Stream{}, ErrTooOld
	}
	compound, err := mscfb.New(file)
	if err != nil {
		return Stream{}, ErrDamaged
	}
	refusal := errForeign
	for _, stream := range compound.File {
		switch {
		case len(stream.Path) > 0: // part of an embedded object
		case stream.Name == "EncryptedPackage":
			return Stream{}, ErrEncrypted
		case stream.Name == "Book":
			refusal = ErrTooOld
		case stream.Name != "Workbook" && stream.Name != "WORKBOOK":
		case stream.Size > file.Size():
			return Stream{}, ErrDamaged
		default:
			return Stream{stream}, nil
		}
	}
	return Stream{}, refusal
}

// WriteTo copies the whole stream, for Open to read.
func (s Stream) WriteTo(w io.Writer) (n int64, err error) {
	defer damagedOnPanic(&err)
	n, err = io.CopyN(w, s.file, s.file.Size)
	if _, damaged := errors.AsType[mscfb.Error](err); damaged || errors.Is(err, io.EOF) {
		err = ErrDamaged
	}
	return n, err
}

// Workbook is what a workbook's sheets have in common.
type Workbook struct {
	Sheets      []Sheet
	Date1904    bool
	HasPictures bool
	// Styles has the number format's id for each cell style, and Formats the codes of those that are not built in.
	Styles  []int
	Formats map[int]string

	stream *io.SectionReader
}

// Sheet is one worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	offset int64
}

// Open reads the start of a workbook stream, and hands each shared string to share, in order.
func Open(stream *io.SectionReader, share func(string) error) (*Workbook, error) {
	book := &Workbook{Formats: map[int]string{}, stream: stream}
	r := newRecords(stream, 0)
	if r.next() != recordBOF {
		return nil, ErrDamaged
	}
	if r.uint16() != biff8 {
		return nil, ErrTooOld
	}
	for !r.failed && max(len(book.Sheets), len(book.Styles)) <= maxEntries {
		switch r.next() {
		case recordEOF:
			return book, nil
		case recordFilePass:
			return nil, ErrEncrypted
		case recordDate1904:
			book.Date1904 = r.uint16() == 1
		case recordDrawings:
			book.HasPictures = book.HasPictures || r.storesPictures()
		case recordFormat:
			id := r.uint16()
			book.Formats[id] = r.text(min(r.uint16(), maxFormat))
		case recordXF:
			r.skip(2)
			book.Styles = append(book.Styles, r.uint16())
		case recordBoundSheet:
			offset, state, kind := r.uint32(), r.uint8(), r.uint8()
			if name := r.text(r.uint8()); kind == 0 {
				book.Sheets = append(book.Sheets, Sheet{name, state&3 != 0, int64(offset)})
			}
		case recordSST:
			r.skip(4)
			for count := r.uint32(); count > 0 && r.more(); count-- {
				if err := share(r.text(r.uint16())); err != nil {
					return nil, err
				}
			}
		}
	}
	return nil, ErrDamaged
}

// storesPictures reads the start of the drawing group. Comments and filter buttons are drawings too,
// but only pictures have a store, which follows the group's first atom.
func (r *records) storesPictures() bool {
	const group, pictureStore = 0xF000, 0xF001
	kindAt := func(offset uint64) uint16 {
		if offset+4 > uint64(len(r.data)) {
			return 0
		}
		return binary.LittleEndian.Uint16(r.data[offset+2:])
	}
	return len(r.data) >= 16 && kindAt(0) == group && kindAt(16+uint64(binary.LittleEndian.Uint32(r.data[12:]))) == pictureStore
}
