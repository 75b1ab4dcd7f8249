// Package labels reads people's verdicts from any table that a dataset can be read from.
package labels

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// Options says how to read a file that does not have the usual columns.
type Options struct {
	dataset.Reading
	// IDColumn and VerdictColumn replace the headings id and verdict.
	IDColumn, VerdictColumn string
	// Evaluator is for the rows that name none.
	Evaluator string
}

// File is what a file of labels holds.
type File struct {
	Labels []eval.Label
	// Blank counts the rows that have no verdict yet.
	Blank int
	// Notes tells of choices that were made in reading it.
	Notes []string
}

var verdicts = map[string]eval.Outcome{
	"pass": eval.Pass, "true": eval.Pass, "yes": eval.Pass, "1": eval.Pass,
	"fail": eval.Fail, "false": eval.Fail, "no": eval.Fail, "0": eval.Fail,
}

// Read reads the columns id, evaluator, verdict, trial and note, and ignores any others. A mistake in one row refuses all.
func Read(content *io.SectionReader, options Options) (File, error) {
	table, err := sheet.Open(content, options.Reading)
	if err != nil {
		return File{}, err
	}
	defer table.Close()
	r := reader{options: options, File: File{Notes: table.Notes}}
	for row, err := range table.Rows {
		if err != nil {
			return File{}, err
		}
		if r.add(fieldsOf(table, row)); len(r.Labels) > eval.MaxLabels {
			return File{}, fault.New(fault.Invalid, "the file is over the limit of 20,000 labels; label a sample")
		}
	}
	switch {
	case r.rows > 0 && !r.sawID:
		return File{}, fault.New(fault.Invalid, "the file has no column %q", cmp.Or(options.IDColumn, "id")).
			Advise("name the one that has the scenarios' ids with %s", fault.Parameter("id_column"))
	case r.rows > 0 && !r.sawVerdict:
		return File{}, fault.New(fault.Invalid, "the file has no column %q", cmp.Or(options.VerdictColumn, "verdict")).
			Advise("name the one that says pass or fail with %s", fault.Parameter("verdict_column"))
	case r.mistakes > 0:
		return File{}, fault.New(fault.Invalid, "%d of the file's rows cannot be read, so no label was stored", r.mistakes).With(r.problems...)
	case len(r.Labels) == 0:
		return File{}, fault.New(fault.Invalid, "the file has no verdicts; write pass or fail in the rows that you have read")
	}
	return r.File, nil
}

// fields is a row's cells by their folded headings.
type fields struct {
	line    int
	cells   map[string][]sheet.Cell
	problem string
}

func fieldsOf(table *sheet.File, row sheet.Row) fields {
	f := fields{line: row.Line, cells: map[string][]sheet.Cell{}, problem: row.Problem}
	put := func(heading string, cell sheet.Cell) {
		name := text.Fold(strings.TrimSpace(heading))
		f.cells[name] = append(f.cells[name], cell)
	}
	for i, cell := range row.Cells[:min(len(row.Cells), len(table.Header))] {
		if cell.Kind == sheet.Plain {
			cell.Text = sheet.Unguard(cell.Text)
		}
		put(table.Header[i], cell)
	}
	members, isObject := jsonval.Members(row.JSON)
	if row.JSON != nil && !isObject {
		f.problem = cmp.Or(f.problem, `is not a JSON object; write {"id": "…", "verdict": "pass"}`)
	}
	for _, member := range members {
		cell := sheet.Cell{}
		if !jsonval.Absent(member.Value) {
			cell.Text = jsonval.Text(member.Value)
		}
		put(member.Name, cell)
	}
	return f
}

// get returns the cell under the first of these headings that the row has.
func (f *fields) get(headings ...string) (value string, found bool) {
	for _, heading := range headings {
		cells := f.cells[text.Fold(heading)]
		switch {
		case len(cells) == 0:
			continue
		case len(cells) > 1:
			f.problem = cmp.Or(f.problem, fmt.Sprintf("has %d columns headed %s; keep one", len(cells), heading))
		case cells[0].Kind == sheet.Broken:
			f.problem = cmp.Or(f.problem, heading+" "+cells[0].Text)
		}
		return strings.TrimSpace(cells[0].Text), true
	}
	return "", false
}

type reader struct {
	File
	options           Options
	rows, mistakes    int
	sawID, sawVerdict bool
	problems          []fault.Problem
}

func (r *reader) add(row fields) {
	idHeadings := []string{"id", "scenario", "scenario_id"}
	if r.options.IDColumn != "" {
		idHeadings = []string{r.options.IDColumn}
	}
	id, hasID := row.get(idHeadings...)
	word, hasVerdict := row.get(cmp.Or(r.options.VerdictColumn, "verdict"))
	evaluator, _ := row.get("evaluator")
	trial, _ := row.get("trial")
	note, _ := row.get("note")
	r.rows++
	// A row that could not be read may well have had them.
	r.sawID = r.sawID || hasID || row.problem != ""
	r.sawVerdict = r.sawVerdict || hasVerdict || row.problem != ""

	label := eval.Label{
		Line: row.line, Scenario: id, Evaluator: cmp.Or(evaluator, r.options.Evaluator), Verdict: verdicts[strings.ToLower(word)], Note: note,
	}
	label.Trial, _ = strconv.Atoi(trial)
	switch {
	case row.problem != "":
		r.refuse(label, "", row.problem)
	case word == "":
		r.Blank++
	case label.Verdict == "":
		r.refuse(label, "verdict", fmt.Sprintf("is %.40q; write pass or fail, or leave it empty", word))
	case id == "":
		r.refuse(label, "id", "is empty; write the scenario's id")
	case trial != "" && label.Trial < 1:
		r.refuse(label, "trial", fmt.Sprintf("is %.40q; write the trial's number, from 1", trial))
	default:
		r.Labels = append(r.Labels, label)
	}
}

func (r *reader) refuse(label eval.Label, field, message string) {
	if r.mistakes++; r.mistakes <= fault.MaxProblems {
		r.problems = append(r.problems, fault.Problem{Line: label.Line, Item: text.Clip(label.Scenario, 100), Field: field, Message: message})
	}
}
