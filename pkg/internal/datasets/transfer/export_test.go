package transfer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
)

var formats = []dataset.Format{dataset.FormatJSONL, dataset.FormatJSON, dataset.FormatYAML, dataset.FormatCSV, dataset.FormatXLSX, dataset.FormatZip}

// awkward builds texts that a spreadsheet, or a reader of one, might take for something else.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		"", " ", "1", "007", "1.50", "-5", "true", "null", "=", "'", "+", "@", "\"", ",", ";", "\t", "\n", "\r", "\r\n", "\x00", "[]", "{}", `"x"`,
		"_x000D_", "_x0041", "余额💳", "<ref_image_url:https://example.com/a.png>", "\uFEFF", "sep=", "&lt;",
	}))
	return strings.Join(rapid.SliceOfN(pieces, 0, 3).Draw(t, "pieces"), "")
})

func valuesOf(typ dataset.Type) *rapid.Generator[string] {
	text := rapid.Map(awkward, func(s string) string { return string(jsonval.Quote(s)) })
	around := func(format string) *rapid.Generator[string] {
		return rapid.Map(text, func(s string) string { return fmt.Sprintf(format, s) })
	}
	byType := map[dataset.Type]*rapid.Generator[string]{
		dataset.String:  text,
		dataset.Int:     rapid.SampledFrom([]string{"0", "-0", "-12", "9007199254740993", "9223372036854775807"}),
		dataset.Float:   rapid.SampledFrom([]string{"1", "1.50", "1e3", "-0.25", "0.30000000000000004", "1.0", "123456789012345678901234567890"}),
		dataset.Boolean: rapid.SampledFrom([]string{"true", "false"}),
		dataset.Object:  around(`{"b":%s,"a":null}`),
		dataset.Array:   rapid.OneOf(around(`[%s,1.0]`), rapid.Just("[]"), rapid.Just(`[{"type":"text","text":"x"}]`)),
		dataset.Multimodal: rapid.OneOf(rapid.Just(`[{"type":"text","text":"x"}]`),
			rapid.Map(awkward, func(s string) string {
				return `[{"type":"text","text":` + string(jsonval.Quote(s+".")) + `},{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]`
			})),
	}
	if typ != dataset.JSON {
		return byType[typ]
	}
	return rapid.OneOf(text, byType[dataset.Int], byType[dataset.Float], byType[dataset.Boolean], byType[dataset.Object], byType[dataset.Array])
}

// drawItem gives each column a value, null or nothing, and shuffles them among the fixed members.
func drawItem(t *rapid.T, columns []dataset.Column, members ...jsonval.Member) json.RawMessage {
	for _, column := range columns {
		switch rapid.IntRange(0, 6).Draw(t, "presence") {
		case 5:
		case 6:
			members = append(members, jsonval.Member{Name: column.Name, Value: []byte("null")})
		default:
			members = append(members, jsonval.Member{Name: column.Name, Value: []byte(valuesOf(column.Type).Draw(t, "value"))})
		}
	}
	if rapid.Bool().Draw(t, "shuffled") {
		members = rapid.Permutation(members).Draw(t, "order")
	}
	return jsonval.Object(members).JSON()
}

func drawTable(t *rapid.T) (layout dataset.Layout, items []dataset.Item) {
	layout.Schema = dataset.Table
	for i := range rapid.IntRange(1, 4).Draw(t, "columns") {
		layout.Columns = append(layout.Columns, dataset.Column{Name: fmt.Sprint("c", i), Type: rapid.SampledFrom([]dataset.Type{
			dataset.String, dataset.JSON, dataset.Int, dataset.Float, dataset.Boolean, dataset.Object, dataset.Array, dataset.Multimodal,
		}).Draw(t, "type")})
	}
	for range rapid.IntRange(1, 6).Draw(t, "rows") {
		items = append(items, dataset.Item{Data: drawItem(t, layout.Columns)})
	}
	return layout, items
}

func drawScenarios(t *rapid.T) (layout dataset.Layout, items []dataset.Item) {
	extras := []dataset.Column{
		{Name: "description", Type: dataset.String}, {Name: "metadata", Type: dataset.Object},
		{Name: "=Odd; key ", Type: dataset.JSON}, {Name: "2024", Type: dataset.JSON},
	}
	for i := range rapid.IntRange(1, 4).Draw(t, "rows") {
		said := jsonval.Quote(awkward.Draw(t, "said") + rapid.SampledFrom([]string{"1", "{}"}).Draw(t, "end"))
		body := jsonval.Member{Name: "input", Value: said}
		if rapid.Bool().Draw(t, "scripted") {
			body = jsonval.Member{Name: "turns", Value: fmt.Appendf(nil, `[{"input":%s},{"input":"b","expected_response":"c"}]`, []byte(said))}
		}
		items = append(items, dataset.Item{Data: drawItem(t, extras, body,
			jsonval.Member{Name: "scenario_id", Value: jsonval.Quote(fmt.Sprint(awkward.Draw(t, "id"), "-", i))},
			jsonval.Member{Name: "assertions", Value: []byte(`["shows debit | credit","a; b"]`)},
			jsonval.Member{Name: "expected_trajectory", Value: []byte(`{"toolNames":["find"]}`)},
		)})
	}
	return dataset.Layout{Schema: dataset.Scenarios}, items
}

func TestImportingAnExportChangesNothing(t *testing.T) {
	for kind, draw := range map[string]func(*rapid.T) (dataset.Layout, []dataset.Item){"tables": drawTable, "scenarios": drawScenarios} {
		t.Run(kind, func(t *testing.T) {
			u, ctx, n := newUser(t), t.Context(), 0
			testenv.Check(t, 12, func(t *rapid.T) {
				n++
				name := fmt.Sprint("d", n)
				layout, items := draw(t)
				_, err := u.client.CreateDataset(ctx, name, dataset.Spec{Layout: layout})
				must(t, err)
				written, err := u.client.WriteItems(ctx, name, dataset.Batch{Items: items})
				must(t, err)
				want := u.items(name)
				for _, format := range formats {
					var file bytes.Buffer
					_, err := u.client.Export(ctx, dataset.Ref{Name: name}, dataset.ExportOptions{Format: format}, &file)
					must(t, err)
					load := func(name string, how dataset.ImportOptions) dataset.ImportResult {
						result, err := u.client.Import(ctx, name, bytes.NewReader(file.Bytes()), int64(file.Len()), how)
						if err != nil {
							t.Fatalf("%s: %v\n%.1000q", format, err, &file)
						}
						return result
					}
					if again := load(name, dataset.ImportOptions{Mode: dataset.Replace}); again.Revision != written.Revision {
						t.Fatalf("%s changed the draft: %s", format, jsonval.Encode(again.Diff))
					}
					copied := load(name+string(format), dataset.ImportOptions{Create: &dataset.Spec{}})
					if got := u.items(name + string(format)); !reflect.DeepEqual(got, want) {
						t.Fatalf("%s gave %s, want %s", format, jsonval.Encode(got), jsonval.Encode(want))
					}
					if format == dataset.FormatZip && (copied.Digest != written.Digest || !reflect.DeepEqual(copied.Layout, layout)) {
						t.Fatalf("the zip gave the layout %+v", copied.Layout)
					}
				}
			})
		})
	}
}

func TestOnlyWhatIsEditedInAWorkbookChanges(t *testing.T) {
	u := newUser(t)
	rows := []string{
		`{"text":"=SUM(A1)","n":9007199254740993,"x":1.50,"o":{"said":"请查询余额 💳"}}`,
		`{"n":7,"text":"00420","x":null}`,
		`{"text":"","n":1}`,
	}
	u.create("d", strings.Join(rows, "\n"))
	edited := inExcelize(t, u.export("d", "xlsx"), func(book *excelize.File) {
		for place, want := range map[string]string{"B2": "=SUM(A1)", "C2": "9007199254740993", "D2": "1.50", "E2": `{"said":"请查询余额 💳"}`, "B3": "00420"} {
			text, _ := book.GetCellValue("Sheet1", place)
			kind, _ := book.GetCellType("Sheet1", place)
			if formula, _ := book.GetCellFormula("Sheet1", place); text != want || kind != excelize.CellTypeInlineString || formula != "" {
				t.Errorf("%s is %q of type %d with the formula %q, want the text %q", place, text, kind, formula, want)
			}
		}
		for place, value := range map[string]any{"D3": 2.5, "G1": "Reviewed by", "G3": "desk 4", "B5": "new"} {
			must(t, book.SetCellValue("Sheet1", place, value))
		}
	})
	wantCounts(t, u.imports(0, "d", edited, "--mode", "upsert"), dataset.Counts{Added: 1, Changed: 1, Unchanged: 2})
	u.wantRows("d", rows[0], `{"n":7,"text":"00420","x":2.5,"reviewed_by":"desk 4"}`, rows[2], `{"text":"new"}`)
}

func TestCSVOpensInExcelAsText(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"=head":"=1+1","b":"@x","c":"-5","d":"- item","e":{"said":"余额 💳"}}`)
	file := u.export("d", "csv")
	records := recordsOf(t, file)
	if got := records[0][1] + " " + strings.Join(records[1][1:6], " "); !strings.HasPrefix(file, "\uFEFF") || got != `'=head '=1+1 '@x -5 '- item {"said":"余额 💳"}` {
		t.Errorf("the export is %q", file)
	}
	wantCounts(t, u.imports(0, "d", file, "--mode", "upsert"), dataset.Counts{Unchanged: 1})
}

func TestAnOldExportDoesNotUndoEdits(t *testing.T) {
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		u := newUser(t)
		u.create("d", "id,text\na,old\nb,same\n", "--key", "id")
		old := u.export("d", format)
		u.imports(0, "d", "id,text\na,new\n", "--mode", "upsert")
		u.Exits(2, words("dataset import d --mode upsert", u.File("old", old)), `item "a"`, "--on-conflict")
		if dry := u.imports(2, "d", old, "--mode", "upsert", "--dry-run"); dry.Conflicts.Rows != 1 {
			t.Errorf("%s: the dry run has the conflicts %+v", format, dry.Conflicts)
		}
		u.imports(0, "d", old, "--mode", "upsert", "--on-conflict", "keep")
		u.wantRows("d", `{"id":"a","text":"new"}`, `{"id":"b","text":"same"}`)
		u.imports(0, "d", old, "--mode", "upsert", "--on-conflict", "overwrite")
		u.wantRows("d", `{"id":"a","text":"old"}`, `{"id":"b","text":"same"}`)
	}
}

func TestAnOldExportIsKnownWithoutItsIDs(t *testing.T) {
	u := newUser(t)
	u.create("d", "id,text\na,old\n", "--key", "id")
	old := inExcelize(t, u.export("d", "xlsx"), func(book *excelize.File) { must(t, book.RemoveCol("Sheet1", "A")) })
	u.Must(words("item edit d a --set text=new")...)
	u.Exits(2, words("dataset import d --mode upsert", u.File("old", old)), `item "a"`, "--on-conflict")

	u.create("s", `{"scenario_id":"a","input":"old"}`)
	old = u.export("s", "jsonl")
	if notes := u.imports(0, "s", `{"scenario_id":"a","input":"new"}`, "--mode", "upsert").Notes; len(notes) > 0 {
		t.Errorf("a new edit has the notes %q", notes)
	}
	u.Exits(0, words("dataset import s --mode upsert", u.File("old", old)), "undoes later edits", `["a"]`)
}

func TestTemplatesImportAsTheyAre(t *testing.T) {
	u := newUser(t)
	for i, kind := range []string{"--schema=scenarios", "--schema=predefined", "--schema=simulated", "--preset=ideal-output", "--preset=workflow", "--preset=trajectory"} {
		name := fmt.Sprint("d", i)
		u.Must("dataset", "create", name, kind)
		for _, format := range formats {
			got := u.imports(0, name, u.Must("dataset", "template", name, "--format", string(format)), "--dry-run")
			if got.Added != 1 || len(got.Columns) > 0 {
				t.Errorf("the %s template of %s gave %+v", format, kind, got.Diff)
			}
		}
	}
}
