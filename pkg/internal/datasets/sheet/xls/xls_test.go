package xls_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet/xls"
)

// record writes fields of fixed size, and strings as their bytes.
func record(kind uint16, fields ...any) []byte {
	var data []byte
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, field); err != nil {
			panic(err)
		}
	}
	return append(binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, kind), uint16(len(data))), data...)
}

var (
	begin = record(0x0809, uint16(0x0600))
	end   = record(0x000A)
)

func at(row, column uint16) []uint16 { return []uint16{row, column, 0} }

// sample has a rich shared string that turns wide in a Continue record, and a cell of every kind.
func sample() []byte {
	globals := func(sheetAt int) []byte {
		return slices.Concat(begin, record(0x0085, uint32(sheetAt), "\x00\x00\x01\x00S"),
			record(0x00FC, uint32(2), uint32(2), uint16(4), "\x08", uint16(1), "ab"),
			record(0x003C, "\x01", []uint16{'余', '额'}, uint32(0), uint16(1), "\x00\xE9"), end)
	}
	return slices.Concat(globals(len(globals(0))), begin,
		record(0x00FD, at(0, 0), uint32(1)),
		record(0x00BD, at(0, 1), int32(-7<<2|2), uint16(0), uint32(125<<2|3), uint16(2)),
		record(0x0203, at(1, 0), math.Pi),
		record(0x0205, at(1, 1), "\x2A\x01"),
		record(0x0006, at(1, 2), uint64(0xFFFF<<48)), record(0x04BC), record(0x0207, uint16(2), "\x00ok"),
		record(0x0006, at(1, 3), uint64(0xFFFF<<48|1<<16|1)),
		begin, record(0x0203, at(0, 0), 9.0), end, // a chart
		end)
}

func read(stream []byte) (shared []string, cells []xls.Cell, _ error) {
	book, err := xls.Open(io.NewSectionReader(bytes.NewReader(stream), 0, int64(len(stream))), func(text string) error {
		shared = append(shared, text)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for _, sheet := range book.Sheets[:min(len(book.Sheets), 3)] {
		for cell, err := range book.Cells(sheet) {
			if err != nil {
				return nil, nil, err
			}
			cells = append(cells, cell)
		}
	}
	return shared, cells, nil
}

func TestEveryKindOfCell(t *testing.T) {
	shared, cells, err := read(sample())
	want := []xls.Cell{
		{Kind: xls.Shared, Number: 1}, {Column: 1, Number: -7}, {Column: 2, Number: 1.25}, {Row: 1, Number: math.Pi},
		{Row: 1, Column: 1, Kind: xls.Error, Number: 0x2A, Text: "#N/A"}, {Row: 1, Column: 2, Kind: xls.Text, Text: "ok"}, {Row: 1, Column: 3, Kind: xls.Boolean, Number: 1},
	}
	if err != nil || !slices.Equal(shared, []string{"ab余额", "é"}) || !reflect.DeepEqual(cells, want) {
		t.Errorf("got %q, %+v, %v", shared, cells, err)
	}
}

func TestRefusals(t *testing.T) {
	for want, stream := range map[error][]byte{
		xls.ErrTooOld:    slices.Concat(record(0x0809, uint16(0x0500)), end),
		xls.ErrEncrypted: slices.Concat(begin, record(0x002F), end),
	} {
		if _, _, err := read(stream); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	for size := range len(sample()) {
		if _, _, err := read(sample()[:size]); !errors.Is(err, xls.ErrDamaged) {
			t.Errorf("the first %d bytes gave %v", size, err)
		}
	}
}

func FuzzAStreamGivesNoMoreThanItHolds(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, stream []byte) {
		shared, cells, err := read(stream)
		if err != nil && fault.CodeOf(err) != fault.Invalid || len(shared) > len(stream) || len(cells) > len(stream) {
			t.Errorf("%d strings, %d cells, %v", len(shared), len(cells), err)
		}
	})
}

func TestPicturesAreToldFromOtherDrawings(t *testing.T) {
	for next, want := range map[uint16]bool{0xF001: true, 0xF00B: false} {
		drawings := record(0x00EB, []uint16{0x0F, 0xF000}, uint32(20), []uint16{0, 0xF006}, uint32(4), uint32(0), []uint16{0x1F, next}, uint32(0))
		stream := slices.Concat(begin, drawings, end)
		book, err := xls.Open(io.NewSectionReader(bytes.NewReader(stream), 0, int64(len(stream))), nil)
		if err != nil || book.HasPictures != want {
			t.Errorf("a group that goes on with %#x gave %+v, %v", next, book, err)
		}
	}
}
