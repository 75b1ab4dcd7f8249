package sheet_test

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/tests/testenv"
)

// read returns the header and the rows' texts. A JSON item is a row of one.
func read(content []byte, reading dataset.Reading) (header []string, rows [][]string, _ error) {
	file, err := sheet.Open(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), reading)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	for row, err := range file.Rows {
		if err != nil {
			return nil, nil, err
		}
		var texts []string
		for _, cell := range row.Cells {
			texts = append(texts, cell.Text)
		}
		if row.JSON != nil {
			texts = []string{string(row.JSON)}
		}
		rows = append(rows, texts)
	}
	return file.Header, rows, nil
}

func workbook(t testing.TB, texts ...string) []byte {
	var out bytes.Buffer
	w, err := sheet.NewXLSX(&out)
	for _, text := range texts {
		if err == nil {
			err = w.Write([]sheet.Cell{{Text: text, Kind: sheet.Text}})
		}
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTheHeaderIsFound(t *testing.T) {
	for content, want := range map[string]string{
		"Report, Q3\nid;question;answer\n1;a;b\n":        "id question answer",
		"Exported,2024-01-01,,\n,,,\nA,B,C,D\nw,x,y,z\n": "A B C D",
		"My questions\n\nquestion\nWhy?\n":               "question",
		"# a comment\na|b\nx|y\n":                        "a b",
		"Question,Answer\n\nyes,no\nup,down\n":           "Question Answer",
		"Name,,Kind\nfirst,a,b\nlast,c,d\n":              "Name  Kind",
		",question\n0,Why?\n1,How?\n":                    " question",
		"question\na;b\nc;d\n":                           "question",
		"[id],[name]\nx,y\n":                             "[id] [name]",
		"a;b\n1,5;2,5\n":                                 "a b",
	} {
		header, _, err := read([]byte(content), dataset.Reading{})
		if got := strings.Join(header, " "); err != nil || got != want {
			t.Errorf("%q has the header %q (%v), want %q", content, got, err, want)
		}
	}
}

func TestAListNamedScenariosIsNotAlwaysAWrapper(t *testing.T) {
	for content, want := range map[string]int{
		`{"scenarios":[{},{},{}]}`:                               3,
		"{\"scenarios\":[{},{},{}]}\n{\"scenarios\":[]}":         2,
		`{"scenario_id":"a","input":"b","scenarios":[{},{},{}]}`: 1,
		`{"inner":{"scenarios":[{},{},{}]}}`:                     1,
	} {
		if _, rows, err := read([]byte(content), dataset.Reading{}); err != nil || len(rows) != want {
			t.Errorf("%s has %d items (%v), want %d", content, len(rows), err, want)
		}
	}
}

func TestARowWithoutEndIsRefused(t *testing.T) {
	filler := strings.Repeat("x", 17<<20)
	for _, start := range []string{"a\n\"", `{"a":"`, `[{"a":"`} {
		if _, _, err := read([]byte(start+filler), dataset.Reading{}); err == nil || !strings.Contains(err.Error(), "more than 16 MB") {
			t.Errorf("%s… gave %v", start, err)
		}
	}
}

func TestNumberFormats(t *testing.T) {
	book := excelize.NewFile()
	cases := []struct {
		format string
		value  float64
		want   string
	}{
		{"yyyy-mm-dd", 45366, "2024-03-15"}, {`[$-804]yyyy"年"m"月"`, 45366.5, "2024-03-15T12:00:00"}, {"hh:mm", 0.25, "06:00:00"},
		{"[h]:mm", 1.5, "36:00:00"}, {`0.0 "days"`, 2.5, "2.5"}, {`[Red]0\h`, 3, "3"}, {"0%", 0.5, "0.5"}, {"0.00E+00", 1e20, "100000000000000000000"},
	}
	for i, c := range cases {
		place := sheet.ColumnLetters(i) + "1"
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &c.format})
		if err != nil || book.SetCellValue("Sheet1", place, c.value) != nil || book.SetCellStyle("Sheet1", place, place, style) != nil {
			t.Fatalf("cannot write %+v", c)
		}
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	_, rows, err := read(content.Bytes(), dataset.Reading{NoHeader: true})
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		if rows[0][i] != c.want {
			t.Errorf("%v as %s is %q, want %q", c.value, c.format, rows[0][i], c.want)
		}
	}
}

func TestManySharedStringsSpillToDisk(t *testing.T) {
	book, text := excelize.NewFile(), func(i int) string { return strings.Repeat(sheet.ColumnLetters(i)+".", 10_000) }
	for i := range 320 {
		place, _ := excelize.CoordinatesToCellName(1, i+1)
		if err := book.SetCellStr("Sheet1", place, text(i)); err != nil {
			t.Fatal(err)
		}
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	_, rows, err := read(content.Bytes(), dataset.Reading{NoHeader: true})
	if err != nil || len(rows) != 320 {
		t.Fatalf("read %d rows: %v", len(rows), err)
	}
	for i, row := range rows {
		if row[0] != text(i) {
			t.Fatalf("row %d is %.20q", i+1, row[0])
		}
	}
}

func TestACutWorkbookIsNeverReadAsAShortOne(t *testing.T) {
	content, err := os.ReadFile(testenv.PublicData(t, "excel/datasets.xls"))
	if err != nil {
		t.Fatal(err)
	}
	for size := 8; size < len(content); size += 1531 {
		if _, rows, err := read(content[:size], dataset.Reading{Sheet: "quakes"}); fault.CodeOf(err) != fault.Invalid && len(rows) != 1000 {
			t.Errorf("the first %d bytes gave %d rows and %v", size, len(rows), err)
		}
	}
}

func FuzzAnyFileIsReadOrRefused(f *testing.F) {
	for _, seed := range []string{"Title\n\na;b\n\"x\"\"\";y\r\n", "{\"scenarios\":[{\"a\":1},\n2]}", "[{}]", "{}\n{", "\xFF\xFEa\x00", "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"} {
		f.Add([]byte(seed))
	}
	f.Add(workbook(f, "a", "b"))
	// A compound file: the smallest that can be made here is an encrypted workbook.
	sealed, err := excelize.Encrypt([]byte("x"), &excelize.Options{Password: "x"})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, _, err := read(content, dataset.Reading{}); err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Errorf("not a refusal: %v", err)
		}
	})
}

func FuzzCSVAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add("\"x\"\"\",y\n\"1\n\n2\",\n")
	f.Fuzz(func(t *testing.T, body string) {
		content := "a,b\n" + body
		records, err := csv.NewReader(strings.NewReader(content)).ReadAll()
		if err != nil || !utf8.ValidString(body) || strings.ContainsAny(body, "\r\x00") {
			t.Skip()
		}
		var want [][]string
		for _, record := range records[1:] {
			if strings.TrimSpace(record[0]+record[1]) != "" {
				want = append(want, record)
			}
		}
		if _, got, err := read([]byte(content), dataset.Reading{Delimiter: ",", HeaderRow: 1}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	})
}

func FuzzTextSurvivesAWorkbookAndTheGuard(f *testing.F) {
	for _, seed := range []string{"_x000D_\r\n", "_x0041\x01", "'=1", " <&> ", "\uFFFF💳"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || len(text) > 30_000 || !utf8.ValidString(text) {
			t.Skip()
		}
		if _, rows, err := read(workbook(t, "a", text), dataset.Reading{HeaderRow: 1}); err != nil || len(rows) != 1 || rows[0][0] != text {
			t.Errorf("came back as %q (%v)", rows, err)
		}
		if guarded := sheet.Guard(text); sheet.Unguard(guarded) != text || guarded[0] == '=' {
			t.Errorf("was guarded as %q", guarded)
		}
	})
}
