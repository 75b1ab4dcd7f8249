package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
)

// layoutName is the file in a zip export that has the dataset's layout.
const layoutName = "evalgate.json"

type layoutFile struct {
	Format int `json:"format"`
	dataset.Layout
}

// source is a file that is being imported.
type source struct {
	*sheet.File
	form
	// fields has one for each of a sheet's columns, or each key of a table's JSON items.
	fields   []field
	evidence []evidence
	// place finds a field by its heading.
	place map[string]int
	// unnamed marks the columns that the file gives no heading.
	unnamed map[int]bool
	// guarded is true of a CSV export, whose cells may start with the apostrophe that keeps them text.
	guarded bool
	// packed is the layout that a zip export came with.
	packed dataset.Layout
	rows   int
}

func (s *source) isSheet() bool { return s.Header != nil }

func newSource(file *sheet.File) (*source, error) {
	s := &source{File: file, place: map[string]int{}, unnamed: map[int]bool{}}
	s.csv = file.Sheets == nil
	has := func(name string) bool {
		return slices.ContainsFunc(file.Header, func(heading string) bool { return strings.EqualFold(strings.TrimSpace(heading), name) })
	}
	s.marked = has(dataset.RevisionColumn)
	s.guarded = s.csv && (s.marked || has(dataset.IDColumn))
	repeats := map[string]int{}
	for i, heading := range file.Header {
		if s.guarded {
			heading = sheet.Unguard(heading)
		}
		if trimmed := strings.TrimSpace(strings.Trim(heading, "\uFEFF\u200B")); strings.EqualFold(trimmed, dataset.IDColumn) || strings.EqualFold(trimmed, dataset.RevisionColumn) {
			heading = strings.ToLower(trimmed)
		} else if !s.marked {
			heading = trimmed
		}
		s.unnamed[i] = heading == ""
		heading = cmp.Or(heading, fmt.Sprintf("column_%d", i+1))
		if repeats[heading]++; repeats[heading] > 1 {
			heading = fmt.Sprintf("%s_%d", heading, repeats[heading])
		}
		s.addField(unused(heading, func(h string) bool { _, taken := s.place[h]; return taken }))
	}
	return s, s.readPackedLayout()
}

// unused returns name, or else the first of name_2, name_3 and so on that is not taken.
func unused(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	return free
}

func (s *source) addField(heading string) {
	s.place[heading] = len(s.fields)
	s.fields, s.evidence = append(s.fields, field{heading: heading}), append(s.evidence, evidence{})
}

func (s *source) readPackedLayout() error {
	if s.Archive == nil {
		return nil
	}
	name, _, found := s.Archive.Find(layoutName)
	if !found {
		return nil
	}
	body, err := s.Archive.Open(name)
	if err != nil {
		return err
	}
	defer body.Close()
	var file layoutFile
	if json.NewDecoder(io.LimitReader(body, dataset.MaxBatchBytes)).Decode(&file) != nil || file.Format != 1 {
		return fault.New(fault.Invalid, "the zip's %s is damaged, or from a newer evalgate; remove it to have the columns inferred", layoutName)
	}
	s.packed = file.Layout
	return nil
}

// holdsScenarios reports whether any of the first items has a scenario's keys, under the names that rename gives.
func (s *source) holdsScenarios(rename func(heading string) string, makesIDs bool) bool {
	looksLike := func(keys jsonval.Object) bool {
		for i := range keys {
			keys[i].Name = rename(keys[i].Name)
		}
		return (dataset.IsScenario(keys.JSON()) || makesIDs && lacksOnlyAnID(keys)) && keys.Get(dataset.IDColumn) == nil
	}
	if s.isSheet() {
		var keys jsonval.Object
		for _, f := range s.fields {
			keys = append(keys, jsonval.Member{Name: f.heading, Value: json.RawMessage("true")})
		}
		return looksLike(keys)
	}
	seen := 0
	for row, err := range s.Rows {
		keys, _ := jsonval.Members(row.JSON)
		if seen++; err != nil || seen > 100 {
			break
		} else if looksLike(keys) {
			return true
		}
	}
	return false
}

// cells returns a sheet row's cells as they were before export, with its mark and its note.
// It tells undone, unless that is nil, of each cell that a spreadsheet had respelled.
func (s *source) cells(row sheet.Row, undone func(was, now string)) (cells []sheet.Cell, mark string, note rowNote, err error) {
	if s.marked {
		mark, note, err = splitMark(row.Cells[s.place[dataset.RevisionColumn]].Text)
	}
	for i, cell := range row.Cells {
		if s.guarded || note.Guarded {
			row.Cells[i].Text = sheet.Unguard(cell.Text)
		}
		if was, ok := note.Was[s.fields[i].heading]; ok && sheet.Respelled(was, row.Cells[i]) {
			if row.Cells[i] = (sheet.Cell{Text: was}); undone != nil {
				undone(was, cell.Text)
			}
		}
	}
	return row.Cells, mark, note, err
}

// survey reads the file once, to count its rows and, for a table, to learn its columns' types.
// It is what refuses a malformed or oversized file before anything is staged.
func (s *source) survey(ctx context.Context, table bool, report func(rows int)) error {
	var first, last sheet.Row
	var respelled, repeatedHeader int
	var example string
	for row, err := range s.Rows {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if s.rows++; s.rows > dataset.MaxItems {
			return fault.New(fault.Invalid, "the file has more than the limit of 100,000 items a dataset; split it into several datasets")
		}
		report(s.rows)
		switch {
		case row.Problem != "":
		case s.isSheet():
			cells, _, note, _ := s.cells(row, func(was, now string) {
				if respelled++; respelled == 1 {
					example = fmt.Sprintf("%.40q for %.40q in row %d", now, was, row.Line)
				}
			})
			for i, cell := range cells {
				e := &s.evidence[i]
				if e.observe(cell, note.Hints[s.fields[i].heading]); e.texts > 0 && e.firstText == "" {
					e.firstText = fmt.Sprintf("%.40q in row %d", cell.Text, row.Line)
				}
			}
			if repeatedHeader == 0 && len(cells) > 1 && slices.EqualFunc(cells, s.Header, func(c sheet.Cell, heading string) bool { return c.Text == heading }) {
				repeatedHeader = row.Line
			}
			if last = row; s.rows == 1 {
				first = row
			}
		case table:
			if err := s.surveyItem(row); err != nil {
				return err
			}
			last = row
		}
	}
	if s.rows == 1 {
		s.noteWrapper(last.JSON)
	}
	if s.rows > 1 && !s.marked && !s.Reading.NoHeader && s.looksLikeUnits(first) {
		s.Notes = append(s.Notes, fmt.Sprintf("row %d looks like a row of units, and was read as an item; remove it from the file if it is not one", first.Line))
	}
	if repeatedHeader > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("row %d repeats the header, and was read as an item; remove such rows from the file if they are not items", repeatedHeader))
	}
	if respelled > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("cells that differ from the export only as a spreadsheet rewrites them keep their exported values (%d, such as %s); "+
			"to make such a change on purpose, clear the row's %s", respelled, example, dataset.RevisionColumn))
	}
	if len(last.Cells) > 0 && slices.Contains([]string{"total", "totals", "sum", "grand total", "合计", "总计"}, strings.ToLower(strings.Trim(last.Cells[0].Text, " :"))) {
		s.Notes = append(s.Notes, fmt.Sprintf("row %d looks like a row of totals, and was read as an item; remove it from the file if it is not one", last.Line))
	}
	return nil
}

// noteWrapper takes a file's only item, which may be no more than a wrapper around the real ones.
func (s *source) noteWrapper(raw []byte) {
	data, _ := jsonval.Compact(raw)
	members, _ := jsonval.Members(data)
	for _, m := range members {
		if isObjectList(m.Value) && typeOf(m.Value) == dataset.Array && members.Get(dataset.IDColumn) == nil && !isChat(m.Value) {
			s.Notes = append(s.Notes, fmt.Sprintf("the file is one object, and was read as one item; if the items are those under %.40q, import that list alone", m.Name))
			return
		}
	}
}

// isChat reports whether a list has the messages of one conversation.
func isChat(list []byte) bool {
	messages, _ := jsonval.Elements(list)
	if len(messages) == 0 {
		return false
	}
	first, _ := jsonval.Members(messages[0])
	return first.Get("role") != nil && first.Get("content") != nil || first.Get("from") != nil && first.Get("value") != nil
}

func (s *source) surveyItem(row sheet.Row) error {
	data, err := jsonval.Compact(row.JSON)
	if err != nil {
		return nil // the row is refused when it is staged
	}
	members, _ := jsonval.Members(data)
	for _, member := range members {
		if _, known := s.place[member.Name]; !known {
			s.addField(member.Name)
		}
		if len(s.fields) > sheet.MaxWidth {
			return fault.New(fault.Invalid, "by line %d the items have over %d different keys, where a table can have %d columns; nest them in one object", row.Line, sheet.MaxWidth, dataset.MaxColumns)
		}
		s.evidence[s.place[member.Name]].observeValue(member.Value)
	}
	return nil
}

// sheetItem reads a sheet's row. Its keys come in the order given, unless its note has another.
func (s *source) sheetItem(row sheet.Row, order []int) (out catalog.Row, members jsonval.Object, problems []fault.Problem) {
	cells, mark, note, err := s.cells(row, nil)
	if err != nil {
		return out, nil, []fault.Problem{{Field: dataset.RevisionColumn, Message: err.Error()}}
	}
	out.Mark, out.Exported = mark, mark != ""
	if note.Order != nil {
		rank := func(i int) uint { return uint(slices.Index(note.Order, s.fields[i].heading)) } // not found is last
		order = slices.Clone(order)
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	}
	members = make(jsonval.Object, 0, len(order))
	for _, i := range order {
		f := s.fields[i]
		if f.name == dataset.IDColumn {
			if strings.TrimSpace(cells[i].Text) != "" {
				out.ID = cells[i].Text
			}
			continue
		}
		value, err := f.read(cells[i], note.Hints[f.heading], s.form)
		if err != nil {
			problems = append(problems, fault.Problem{Field: f.heading, Message: err.Error()})
		} else if value != nil {
			members = append(members, jsonval.Member{Name: f.name, Value: value})
		}
	}
	return out, members, problems
}

// jsonItem reads a table's item. members is nil for one that is not a JSON object, which the stage then explains.
func (s *source) jsonItem(row sheet.Row) (out catalog.Row, members jsonval.Object, problems []fault.Problem) {
	data, err := jsonval.Compact(row.JSON)
	given, ok := jsonval.Members(data)
	if err != nil || !ok {
		return out, nil, nil
	}
	members = given[:0]
	for _, member := range given {
		f, value := s.fields[s.place[member.Name]], member.Value
		switch {
		case f.name == "":
			continue
		case f.name == dataset.IDColumn:
			if !jsonval.Absent(value) {
				out.ID = jsonval.Text(value)
			}
			continue
		case (f.declared || f.typ == dataset.Multimodal && jsonval.Kind(value) == '"') && f.typ.Check(value) != nil:
			if value, err = parse(sheet.Cell{Text: jsonval.Text(value)}, f.typ, s.files); err != nil {
				problems = append(problems, fault.Problem{Field: f.heading, Message: err.Error()})
			}
		}
		if value != nil {
			members = append(members, jsonval.Member{Name: f.name, Value: value})
		}
	}
	return out, members, problems
}
