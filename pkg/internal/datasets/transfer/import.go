// Package transfer moves items between files and datasets, and changes a table's columns.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// What an import's result shows of the accepted rows.
const (
	previewRows  = 10
	previewBytes = 256 << 10
)

// Service has the handlers of the jobs.
type Service struct {
	Catalog *catalog.Catalog
	Jobs    *job.Service
}

// ImportRequest names an uploaded file.
type ImportRequest struct {
	File string `json:"file"`
	dataset.ImportOptions
}

// importer is one import.
type importer struct {
	dataset.ImportOptions
	task *job.Task
	// draft is the dataset as it was found, or as it is to be created. layout is what it will have.
	draft  dataset.Dataset
	layout dataset.Layout

	// base is the layout that the draft really has, which a mirror disregards.
	base dataset.Layout
	ids  idMaker

	source  *source
	media   *incoming
	omitted *omitted
	stage   *catalog.Stage
	refused refusals
	preview []dataset.Item
}

// Import reads a file twice, to infer types and then to stage its rows, and merges those into the draft at once.
func (s *Service) Import(ctx context.Context, task *job.Task, in ImportRequest) (result dataset.ImportResult, err error) {
	im := &importer{ImportOptions: in.ImportOptions, task: task}
	if err := im.checkOptions(); err != nil {
		return result, err
	}
	if im.Create != nil {
		im.draft = dataset.Dataset{Name: task.Target.Name, UID: store.NewID(), Spec: *im.Create}
	} else if im.draft, err = s.Catalog.Find(ctx, task.Target); err != nil {
		return result, err
	}
	if im.base = im.draft.Layout; im.Mirror != nil {
		im.Mode, im.OnConflict, im.ids = dataset.Replace, string(catalog.Overwrite), idMaker{}
		im.draft.Layout = dataset.Layout{}
	}
	content, release, err := s.Jobs.Open(ctx, task.Target, in.File)
	if err != nil {
		return result, err
	}
	defer release()
	defer im.close()
	if err := im.plan(ctx, content); err != nil {
		return result, err
	}
	im.media = newIncoming(s.Library(im.draft.UID), im.source.Archive)
	im.source.files = im.media.resolver()
	if im.omitted, err = im.findOmitted(ctx, s.Catalog); err != nil {
		return result, err
	}
	if err := im.stageRows(ctx); err != nil {
		return result, err
	}
	applied, err := im.apply(ctx, s.Catalog)
	if err != nil {
		return result, err
	}
	result = im.result(applied)
	if result.RefusedFile, err = im.refused.save(ctx, s.Jobs, task.Target); errors.Is(disk.Explain(err), disk.ErrFull) && !im.DryRun {
		note := disk.Reword(err, "the import is written, but the list of its refused rows is not").Error()
		result.RefusedFile, result.Notes, err = "", append(result.Notes, note), nil
	}
	return result, err
}

func (im *importer) close() {
	if im.source != nil {
		im.source.Close()
	}
	if im.stage != nil {
		im.stage.Close()
	}
	if im.omitted != nil {
		im.omitted.rows.Discard()
	}
	im.refused.file.Discard()
}

func (im *importer) checkOptions() error {
	if !slices.Contains([]dataset.Mode{"", dataset.Append, dataset.Upsert, dataset.Replace}, im.Mode) {
		return fault.New(fault.Invalid, "mode %q is not known: use append, upsert or replace", im.Mode)
	}
	for _, t := range im.Types {
		if err := t.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// plan opens the file and settles the layout.
func (im *importer) plan(ctx context.Context, content *io.SectionReader) error {
	file, err := sheet.Open(content, im.Reading)
	if err != nil {
		return err
	}
	if im.source, err = newSource(file); err != nil {
		return err
	}
	im.layout = im.draft.Layout
	im.layout.Columns = slices.Clone(im.layout.Columns)
	switch {
	case im.layout.Schema != "":
	case im.layout.Columns == nil && im.source.packed.Schema != "":
		im.layout.Schema = im.source.packed.Schema
	case im.layout.Columns == nil && im.source.holdsScenarios(im.scenarioKey, im.Mirror != nil && !im.Mirror.Table):
		im.layout.Schema = dataset.Scenarios
	default:
		im.layout.Schema = dataset.Table
	}
	table := im.layout.Schema == dataset.Table
	if err := im.source.survey(ctx, table, func(rows int) { im.task.Report("checking", int64(rows), 0) }); err != nil {
		return err
	}
	if im.source.rows == 0 && (im.draft.Items > 0 || im.Mirror != nil || !im.source.isSheet() && im.Create != nil) {
		return fault.New(fault.Invalid, "the file has no items, so nothing was written").
			Advise("check that it is the right file, and %s if it is a workbook", fault.Parameter("sheet"))
	}
	if err := im.mapFields(); err != nil {
		return err
	}
	hasIDs := slices.ContainsFunc(im.source.fields, func(f field) bool { return f.name == dataset.IDColumn })
	if table && im.Mode == dataset.Upsert && im.layout.Key == "" && !hasIDs && im.draft.Items > 0 {
		return fault.New(fault.Invalid, "an upsert must tell which rows it updates").
			Advise("keep the column %s of an export, or name your own with %s", fault.Words(dataset.IDColumn), fault.Parameter("key"))
	}
	im.stage, err = catalog.NewStage(im.layout)
	return err
}

func (im *importer) stageRows(ctx context.Context) error {
	order, done, previewed := im.order(), 0, 0
	for row, err := range im.source.Rows {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		done++
		im.task.Report("reading", int64(done), int64(im.source.rows))
		item, problems, err := im.stageRow(ctx, row, order)
		switch {
		case err != nil:
			return err
		case len(problems) > 0:
			for i := range problems {
				problems[i].Sheet, problems[i].Line = im.source.Reading.Sheet, row.Line
			}
			im.refused.add(row, problems...)
		case len(im.preview) < previewRows && previewed+len(item.Data) <= previewBytes:
			im.preview, previewed = append(im.preview, item), previewed+len(item.Data)
		}
	}
	return nil
}

func (im *importer) stageRow(ctx context.Context, row sheet.Row, order []int) (dataset.Item, []fault.Problem, error) {
	var out catalog.Row
	var members jsonval.Object
	var problems []fault.Problem
	switch {
	case row.Problem != "":
		problems = []fault.Problem{{Message: row.Problem, Remedy: row.Remedy}}
	case im.source.isSheet():
		out, members, problems = im.source.sheetItem(row, order)
	case im.layout.Schema == dataset.Table:
		out, members, problems = im.source.jsonItem(row)
	case len(im.Map) > 0 || im.Mirror != nil:
		members = im.renamed(row.JSON)
	}
	if len(problems) > 0 {
		return out.Item, problems, nil
	}
	im.identify(&out, members)
	if im.Mirror != nil {
		members = im.ids.identify(&out, members, im.layout.Schema)
	}
	members, err := im.omitted.restore(out.ID, members)
	if err != nil {
		return out.Item, nil, err
	}
	if out.Data = row.JSON; members != nil {
		out.Data = members.JSON()
	}
	if len(out.Data) > dataset.MaxItemBytes {
		problems = oversized(members)
	}
	missing, err := im.media.admit(ctx, out.Data)
	if err != nil {
		return out.Item, nil, err
	}
	if problems = append(problems, missing...); len(problems) == 0 {
		out.Sheet, out.Line = im.source.Reading.Sheet, row.Line
		problems, err = im.stage.Add(out)
	}
	return out.Item, problems, err
}

// renamed applies Map to a scenario's keys. It returns nil for anything but a JSON object.
func (im *importer) renamed(raw []byte) jsonval.Object {
	data, err := jsonval.Compact(raw)
	members, ok := jsonval.Members(data)
	if err != nil || !ok {
		return nil
	}
	for i, member := range members {
		members[i].Name = im.target(member.Name)
	}
	return members.Without("")
}

// identify settles a table row's id. A row whose key is no longer the id that it was exported with is a new one.
func (im *importer) identify(row *catalog.Row, members jsonval.Object) {
	if im.layout.Schema != dataset.Table {
		row.ID = ""
		return
	}
	row.Exported = row.ID != ""
	if key := members.Get(im.layout.Key); im.layout.Key != "" && row.ID != dataset.KeyID(jsonval.Text(key)) {
		// Without the column of ids, the key is all that there is to go by, and the row's mark still holds.
		if _, hasIDs := im.source.place[dataset.IDColumn]; hasIDs || im.layout.Key != im.draft.Key {
			*row = catalog.Row{}
		}
		if !jsonval.Absent(key) {
			row.ID = dataset.KeyID(jsonval.Text(key))
		}
	}
	// An export has each id once, so a repeat among marked rows is a copy that must not replace its original.
	marked := row.Mark != ""
	row.LastWins = !marked && (row.Exported || im.Mode == dataset.Upsert)
	row.MayBeCopy = marked && im.layout.Key == ""
}

func (im *importer) apply(ctx context.Context, c *catalog.Catalog) (catalog.Applied, error) {
	if im.refused.Rows > 0 && !im.DryRun && (!im.SkipInvalid || im.stage.Len() == 0) {
		return catalog.Applied{}, im.refused.failure(im.source.rows)
	}
	var applied catalog.Applied
	err := im.withMedia(ctx, c, func() (err error) {
		im.task.Report("merging", 0, 0)
		applied, err = c.Apply(ctx, im.task.Target, im.stage, catalog.Merge{
			Mode: im.Mode, DryRun: im.DryRun, OnConflict: catalog.Resolution(im.OnConflict), SkipRefused: im.SkipInvalid,
			Base: im.base, Create: im.Create, UID: im.draft.UID,
		})
		return err
	})
	return applied, err
}

func (im *importer) result(applied catalog.Applied) dataset.ImportResult {
	for _, problem := range applied.Refused {
		im.refused.add(sheet.Row{}, problem)
	}
	listed := func(problems []fault.Problem) dataset.RowProblems {
		return dataset.RowProblems{Rows: len(problems), Problems: problems[:min(len(problems), fault.MaxProblems)]}
	}
	file := im.source
	if im.Mode == dataset.Replace && im.refused.Rows > 0 && applied.Removed > 0 {
		file.Advise("replace also removes the items whose rows are refused", "%s would keep them", fault.Set("mode", string(dataset.Upsert)))
	}
	if copies := im.stage.Copies(); copies > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("rows that were copied within the export are new items (%d), and their originals stay", copies))
	}
	if ids := applied.Reverted; len(ids) > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("the file undoes later edits, and may be an old copy (items that go back to an earlier content: %d, such as %q)", len(ids), ids[:min(len(ids), 10)]))
	}
	return dataset.ImportResult{
		WriteResult: applied.WriteResult, Format: file.Format, Reading: file.Reading, Sheets: file.Sheets, Notes: file.Notes, Remedies: file.Remedies,
		Layout: im.layout, Mapping: im.mapping(), Rows: file.rows, Preview: im.preview,
		Refused: im.refused.RowProblems, Conflicts: listed(applied.Conflicts), Superseded: listed(im.stage.Superseded()),
	}
}
