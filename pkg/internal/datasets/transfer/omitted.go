package transfer

import (
	"context"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
)

// omitted has the draft's rows, for an upsert from a sheet that lacks some of the columns. Their cells stay as they are.
type omitted struct {
	// present has the names of the columns that the sheet does have.
	present map[string]bool
	// rows are under the ids that they will have.
	rows RowFile
}

// findOmitted returns nil if no cell needs keeping. Otherwise it ties the import to the revision that it read.
func (im *importer) findOmitted(ctx context.Context, c *catalog.Catalog) (*omitted, error) {
	o := &omitted{present: map[string]bool{}}
	for _, f := range im.source.fields {
		o.present[f.name] = true
	}
	lacksOne := slices.ContainsFunc(im.draft.Columns, func(c dataset.Column) bool { return !o.present[c.Name] })
	if im.Mode != dataset.Upsert || !im.source.isSheet() || im.draft.Items == 0 || !lacksOne {
		return nil, nil
	}
	snapshot, err := c.Snapshot(ctx, im.task.Target, dataset.Draft)
	if err != nil {
		return nil, err
	}
	if im.task.Target.IfMatch == 0 {
		im.task.Target.IfMatch = snapshot.Version.Revision
	}
	for item, err := range snapshot.Items(ctx, 0) {
		if err != nil {
			return o, err
		}
		if im.layout.Key != im.draft.Key {
			members, _ := jsonval.Members(item.Data)
			item.ID = dataset.KeyID(jsonval.Text(members.Get(im.layout.Key)))
		}
		if err := o.rows.Put(item); err != nil {
			return o, err
		}
	}
	return o, nil
}

// restore lays a sheet's cells over the draft's row with the id, if there is one.
func (o *omitted) restore(id string, cells jsonval.Object) (jsonval.Object, error) {
	if o == nil || id == "" || !o.rows.Has(id) {
		return cells, nil
	}
	row, err := o.rows.Get(id)
	if err != nil {
		return nil, err
	}
	row = slices.DeleteFunc(row, func(m jsonval.Member) bool { return o.present[m.Name] && cells.Get(m.Name) == nil })
	for _, cell := range cells {
		// A plain sheet cannot tell an empty text from no value, so it does not change one into the other.
		if string(cell.Value) != `""` || !jsonval.Absent(row.Get(cell.Name)) {
			row = row.Set(cell.Name, cell.Value)
		}
	}
	return row, nil
}
