package transfer

import (
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/spool"
)

// RowFile keeps items on disk, to be found by id. Discard it when done.
type RowFile struct {
	spool.File
	// spans has each row's offset and size.
	spans map[string][2]int64
	size  int64
}

// Put adds an item.
func (f *RowFile) Put(item dataset.Item) (err error) {
	if f.spans == nil {
		if f.File, err = spool.New(); err != nil {
			return err
		}
		f.spans = map[string][2]int64{}
	}
	n, err := f.Write(item.Data)
	f.spans[item.ID], f.size = [2]int64{f.size, int64(n)}, f.size+int64(n)
	return err
}

// Has reports whether an item was put.
func (f *RowFile) Has(id string) bool { return f.spans[id][1] > 0 }

// Get takes an id that the file has.
func (f *RowFile) Get(id string) (jsonval.Object, error) {
	data := make([]byte, f.spans[id][1])
	_, err := f.ReadAt(data, f.spans[id][0])
	row, _ := jsonval.Members(data)
	return row, err
}
