package export

import (
	"cmp"
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/datasets/transfer"
	"evalgate/pkg/internal/kit/jsonval"
)

// tested is the rows of a table as a run froze them. For a dataset of scenarios it has no columns.
type tested struct {
	rows    transfer.RowFile
	columns []string
}

func (r *tested) load(ctx context.Context, s *Service, t catalog.Target, run string) error {
	snapshot, err := s.Runner.Snapshot(ctx, t, run)
	if err != nil || snapshot.Version.Schema != dataset.Table {
		return err
	}
	for _, column := range snapshot.Version.Columns {
		r.columns = append(r.columns, column.Name)
	}
	for item, err := range snapshot.Items(ctx, 0) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = r.rows.Put(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *tested) header() (cells []sheet.Cell) {
	for _, name := range r.columns {
		cells = append(cells, transfer.TextCells("item."+name)...)
	}
	return cells
}

func (r *tested) cells(id string) ([]sheet.Cell, error) {
	cells := make([]sheet.Cell, len(r.columns))
	if !r.rows.Has(id) {
		return cells, nil
	}
	row, err := r.rows.Get(id)
	for i, name := range r.columns {
		if value := row.Get(name); !jsonval.Absent(value) {
			cells[i] = transfer.CellOf(value)
		}
	}
	return cells, err
}
