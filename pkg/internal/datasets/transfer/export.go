package transfer

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/spool"
)

// ExportRequest names a version as a dataset.Ref does.
type ExportRequest struct {
	Version string `json:"version,omitempty"`
	dataset.ExportOptions
}

// exporter is one export.
type exporter struct {
	layout dataset.Layout
	items  iter.Seq2[dataset.Item, error]
	// mark is "" for a template, which has no system columns.
	mark    string
	time    time.Time
	library media.Library
	// media is nil unless the file is a zip.
	media *outgoing
}

// Export writes a version or the draft to a file that imports as the same items.
func (s *Service) Export(ctx context.Context, task *job.Task, in ExportRequest) (dataset.ExportResult, error) {
	snapshot, err := s.Catalog.Snapshot(ctx, task.Target, in.Version)
	if err != nil {
		return dataset.ExportResult{}, err
	}
	result := dataset.ExportResult{Format: cmp.Or(in.Format, dataset.FormatJSONL), Rows: snapshot.Version.Items}
	e := &exporter{layout: snapshot.Version.Layout, mark: snapshot.ExportMark(), time: s.Catalog.Now(), library: s.Library(snapshot.UID)}
	e.items = func(yield func(dataset.Item, error) bool) {
		var done int64
		for item, err := range snapshot.Items(ctx, 0) {
			done++
			if task.Report("writing", done, int64(snapshot.Version.Items)); !yield(item, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}
	if in.Template {
		e.mark, result.Rows = "", 1
		e.items = func(yield func(dataset.Item, error) bool) { yield(dataset.Item{Data: example(e.layout)}, nil) }
	}
	return s.Produce(ctx, task, result, func(w io.Writer) error {
		switch format := sheet.Lookup(result.Format); {
		case format.NewItems != nil:
			return e.writeItems(format.NewItems(w))
		case format.Tabular():
			return e.writeSheet(w, format)
		case format.Packed:
			return e.writeZip(ctx, w)
		}
		return fault.New(fault.Invalid, "format %q cannot be written: use %s", result.Format, sheet.OneOf(sheet.ExportNames()))
	})
}

// Produce stores what write writes as a download, unless it fails.
func (s *Service) Produce(ctx context.Context, task *job.Task, result dataset.ExportResult, write func(io.Writer) error) (dataset.ExportResult, error) {
	file, err := spool.New()
	if err != nil {
		return result, err
	}
	defer file.Discard()
	out := bufio.NewWriterSize(file, 256<<10)
	if err := cmp.Or(write(out), out.Flush()); err != nil {
		return result, err
	}
	result.File, result.Bytes, err = saveFile(ctx, s.Jobs, task.Target, file)
	return result, err
}

func (e *exporter) isTable() bool { return e.layout.Schema == dataset.Table }

// writeItems gives a table's rows their headings and ids.
func (e *exporter) writeItems(out sheet.ItemWriter) error {
	headings := map[string]string{}
	for _, column := range e.layout.Columns {
		headings[column.Name] = column.Heading()
	}
	for item, err := range e.items {
		if err != nil {
			return err
		}
		if e.isTable() {
			members, _ := jsonval.Members(item.Data)
			for i := range members {
				members[i].Name = headings[members[i].Name]
			}
			if e.mark != "" {
				members = slices.Insert(members, 0, jsonval.Member{Name: dataset.IDColumn, Value: jsonval.Quote(item.ID)})
			}
			item.Data = members.JSON()
		}
		if err := out.Write(item.Data); err != nil {
			return err
		}
	}
	return out.Close()
}

// fields returns a table's columns, or the keys that scenarios have, in the order in which they first appear.
func (e *exporter) fields() (fields []field, _ error) {
	for _, column := range e.layout.Columns {
		if strings.Contains(column.Header, "\r\n") {
			column.Header = "" // a sheet would not give it back
		}
		fields = append(fields, field{heading: column.Heading(), name: column.Name, typ: column.Type})
	}
	if e.isTable() {
		return fields, nil
	}
	seen := map[string]bool{}
	for item, err := range e.items {
		if err != nil {
			return nil, err
		}
		members, _ := jsonval.Members(item.Data)
		for _, m := range members {
			if seen[m.Name] {
				continue
			}
			if strings.TrimSpace(m.Name) == "" || strings.Contains(m.Name, "\r\n") || strings.Contains(strings.ToLower(m.Name), "__system_") || len(fields) == sheet.MaxWidth-1 {
				return nil, fault.New(fault.Invalid, "the key %q of item %q cannot be a sheet's heading; export as jsonl", m.Name, item.ID)
			}
			seen[m.Name], fields = true, append(fields, field{heading: m.Name, name: m.Name, typ: dataset.JSON, scenario: true})
		}
	}
	if fields == nil {
		fields = []field{{heading: "scenario_id"}, {heading: "turns"}}
	}
	return fields, nil
}

// framed adds the system columns to a row: a table's id first, and the mark last.
func (e *exporter) framed(id string, cells []sheet.Cell, mark string) []sheet.Cell {
	if e.mark == "" {
		return cells
	}
	if e.isTable() {
		cells = append(TextCells(id), cells...)
	}
	return append(cells, TextCells(mark)...)
}

func (e *exporter) writeSheet(w io.Writer, format sheet.Format) error {
	fields, err := e.fields()
	if err != nil {
		return err
	}
	out, err := format.NewTable(w)
	if err != nil {
		return err
	}
	header, place := make([]sheet.Cell, len(fields)), map[string]int{}
	for i, f := range fields {
		if header[i].Text, place[f.name] = f.heading, i; f.typ == dataset.String || slices.Contains(scenarioTexts, f.name) && f.scenario {
			header[i].Kind = sheet.Text
		}
	}
	if err := out.Write(e.framed(dataset.IDColumn, header, dataset.RevisionColumn)); err != nil {
		return err
	}
	in := form{csv: !format.TypedCells, marked: true}
	for item, err := range e.items {
		if err != nil {
			return err
		}
		cells, note := e.row(item.Data, fields, place, in)
		for i, f := range fields {
			if f.typ != dataset.Boolean { // which reads TRUE as well
				note.protect(f.heading, cells[i], in)
			}
		}
		if e.isTable() && in.csv {
			note.protect(dataset.IDColumn, sheet.Cell{Text: item.ID}, in)
		}
		if err := out.Write(e.framed(item.ID, cells, note.after(e.mark))); err != nil {
			return err
		}
	}
	return out.Close()
}

func (e *exporter) row(data json.RawMessage, fields []field, place map[string]int, in form) (cells []sheet.Cell, note rowNote) {
	if e.media != nil {
		e.media.add(data)
	}
	members, _ := jsonval.Members(data)
	cells = make([]sheet.Cell, len(fields))
	inOrder := slices.IsSortedFunc(members, func(a, b jsonval.Member) int { return place[a.Name] - place[b.Name] })
	for _, member := range members {
		i := place[member.Name]
		f := fields[i]
		if !inOrder {
			note.Order = append(note.Order, f.heading)
		}
		if e.media != nil && f.typ == dataset.Multimodal {
			if text, ok := e.media.tags(member.Value); ok {
				cells[i].Text = text
				continue
			}
		}
		var h hint
		if cells[i], h = f.write(member.Value, in); h != "" {
			if note.Hints == nil {
				note.Hints = map[string]hint{}
			}
			note.Hints[f.heading] = h
		}
	}
	return cells, note
}

func (e *exporter) writeZip(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	add := func(name string, method uint16, write func(io.Writer) error) error {
		out, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: e.time})
		if err != nil {
			return err
		}
		return write(out)
	}
	e.media = &outgoing{paths: map[string]string{}}
	err := add(sheet.IndexName, zip.Deflate, func(w io.Writer) error { return e.writeSheet(w, sheet.CSV()) })
	if err == nil {
		err = add(layoutName, zip.Deflate, func(w io.Writer) error {
			_, err := w.Write(jsonval.Encode(layoutFile{1, e.layout}))
			return err
		})
	}
	for i := 0; err == nil && i < len(e.media.urls); i++ {
		url := e.media.urls[i]
		err = add(e.media.paths[url], zip.Store, func(w io.Writer) error { return e.library.Copy(ctx, w, url) })
	}
	return cmp.Or(err, archive.Close())
}
