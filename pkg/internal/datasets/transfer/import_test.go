package transfer_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

func TestInferenceChangesNoValue(t *testing.T) {
	u := newUser(t)
	texts := []string{"00420", "N/A", "null", "1.50", "1e3", "TRUE", "1234567890123456789", "-0", "+1", " 7", "1.", "NaN", "2024-01-01"}
	var header, want []string
	for i, text := range texts {
		header, want = append(header, fmt.Sprint("c", i)), append(want, fmt.Sprintf(`"c%d":%q`, i, text))
	}
	u.create("texts", strings.Join(header, ",")+"\n"+strings.Join(texts, ",")+"\n")
	u.wantRows("texts", "{"+strings.Join(want, ",")+"}")
	if got := recordsOf(t, u.export("texts", "csv"))[1]; !slices.Equal(got[1:len(got)-1], texts) {
		t.Errorf("the export has %q", got)
	}

	typed := u.create("typed", "n,x,ok,mixed,tags,spaced\n1,2,true,5,\"[1,2]\",\"{\"\"a\"\": 1}\"\n-7,0.25,,five,[],{}\n")
	if got := types(typed.Layout); got != "n:int x:float ok:boolean mixed:string tags:array spaced:string" {
		t.Errorf("types are %s", got)
	}
	u.wantRows("typed", `{"n":1,"x":2,"ok":true,"mixed":"5","tags":[1,2],"spaced":"{\"a\": 1}"}`, `{"n":-7,"x":0.25,"mixed":"five","tags":[],"spaced":"{}"}`)

	lines := []string{`{"zip":"90210","either":1.50,"o":{"ledger":9007199254740993}}`, `{"o":null,"either":"a"}`}
	if got := types(u.create("lines", strings.Join(lines, "\n")).Layout); got != "zip:string either:json o:object" {
		t.Errorf("types are %s", got)
	}
	u.wantRows("lines", lines...)
}

func TestDeclaredTypesConvertOrRefuse(t *testing.T) {
	u := newUser(t)
	flags := words("--type n=int --type x=float --type ok=boolean --type o=object")
	u.create("d", "n,x,ok,o\n9223372036854775807,1.50,TRUE,\"{\"\"a\"\": 1}\"\n+007.0,-.5,no,\n", flags...)
	u.wantRows("d", `{"n":9223372036854775807,"x":1.50,"ok":true,"o":{"a":1}}`, `{"n":7,"x":-0.5,"ok":false}`)
	u.Exits(2, words("dataset import d", u.File("bad", "n,x,ok,o\n9223372036854775808,,,\n1.5,,,\n,\"1,5\",maybe,{a}\n")),
		"line 2, n: is 9223372036854775808, out of range", "line 3, n: is 1.5", `line 4, x: is "1,5"`, `line 4, ok: is "maybe"`, "line 4, o: is not valid JSON")
	u.Exits(2, words("dataset import d --type n=string", u.File("in", "n\nx\n")), "column retype d n string")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "input,reference_output\n你好,\"a, b\"\n5\" disk,\"two\n\nlines\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	const first, second = `{"input":"你好","reference_output":"a, b"}`, `{"input":"5\" disk","reference_output":"two\n\nlines"}`
	sheet := map[string]any{"A3": "input", "B3": "reference_output", "A4": "你好", "B4": "a, b", "A6": `5" disk`, "B6": "two\n\nlines", "A1": "Cases for March"}
	u := newUser(t)
	want := u.create("clean", clean).Digest
	u.wantRows("clean", first, second)
	for name, content := range map[string]string{
		"mark":       "\uFEFF\"input\"" + clean[5:],
		"utf16":      utf16,
		"crlf":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"cr":         "input,reference_output\r你好,\"a, b\"\r5\" disk,\"two\n\nlines\"\r",
		"semicolons": "input;reference_output\n你好;a, b\n5\" disk;\"two\n\nlines\"",
		"tabs":       "input\treference_output\n你好\ta, b\n5\" disk\t\"two\n\nlines\"\n",
		"named":      "sep=,\n" + clean,
		"blanks":     "\n,\n" + clean + ",\n  \n\n",
		"title":      "Cases for March\n" + clean,
		"preamble":   "Cases, as exported\nBy the support desk\n\n" + strings.Replace(clean, "output\n", "output,\n", 1),
		"spaces":     " input , reference_output\n你好, \"a, b\"\n5\" disk, \"two\n\nlines\"\n",
		"trailing":   "input,reference_output,\n你好,\"a, b\",\n5\" disk,\"two\n\nlines\",\n",
		"jsonl":      "\uFEFF" + first + "\r\n\r\n" + second,
		"jsonlCR":    first + "\r" + second + "\r",
		"array":      "[\n " + first + ",\n " + second + "\n]",
		"pretty":     "{\n" + first[1:] + "\n{\n" + second[1:],
		"workbook":   workbookOf(t, sheet),
		"zipped":     zipOf(t, map[string]string{"cases/index.csv": clean, "__MACOSX/cases/index.csv": "x"}),
	} {
		// The name never matters.
		if got := u.createFrom(name, u.File("Cases.XLS", content)); got.Digest != want {
			t.Errorf("%s gave %q", name, u.rows(name))
		}
	}
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	u.Exits(2, words("dataset create gbk --from", u.File("in", gbk)), "line 2 is not UTF-8", "--encoding gbk")
	if u.create("gbk", gbk, "--encoding", "gbk").Digest != want {
		t.Errorf("GBK gave %q", u.rows("gbk"))
	}
	reordered := "REFERENCE OUTPUT,Input\n\"a, b\",你好\n\"two\n\nlines\",5\" disk\n"
	wantCounts(t, u.imports(0, "clean", reordered, "--mode", "replace"), dataset.Counts{Unchanged: 2})
}

func TestScenarioFilesInEveryShape(t *testing.T) {
	const a, b = `{"scenario_id":"a","turns":[{"input":"Hi"}],"assertions":["Greets","Is brief"]}`, `{"scenario_id":"b","turns":[{"input":"Bye"}]}`
	u := newUser(t)
	for name, content := range map[string]string{
		"lines":   a + "\n" + b + "\n",
		"array":   "[" + a + "," + b + "]",
		"wrapped": `{"name":"x","scenarios":[` + a + "," + b + `],"more":{}}`,
		"typed":   "Scenario ID,Turns,Assertions\na,\"[{\"\"input\"\": \"\"Hi\"\"}]\",\"Greets\nIs brief\"\nb,\"[{\"\"input\"\":\"\"Bye\"\"}]\",\n",
	} {
		if got := u.create(name, content).Layout.Schema; got != dataset.Scenarios {
			t.Errorf("%s has the schema %s", name, got)
		}
		if got := u.export(name, "jsonl"); got != a+"\n"+b+"\n" {
			t.Errorf("%s exports as %s", name, got)
		}
	}
	u.Exits(2, words("dataset create bad --from", u.File("in", "{\"scenarios\": [\n"+a+",\n"+strings.Replace(a, "asser", "aser", 1)+"\n]}")), "line 3", `rename it to "assertions"`)
	u.create("mapped", `{"id":"b","turns":[{"input":"Bye"}]}`, "--map", "id=scenario_id")
	u.wantRows("mapped", b)
}

func TestBadFilesAreRefusedAndLoseNothing(t *testing.T) {
	var bomb, locked bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "index.csv", Method: zip.Deflate, UncompressedSize64: 3 << 30})
	must(t, err)
	must(t, archive.Close())
	sealed, err := excelize.Encrypt([]byte(workbookOf(t, map[string]any{"A1": "a"})), &excelize.Options{Password: "secret"})
	must(t, err)
	locked.Write(sealed)
	whole := workbookOf(t, map[string]any{"A1": "a", "A2": "x"})
	formula := inExcelize(t, whole, func(book *excelize.File) { must(t, book.SetCellFormula("Sheet1", "A3", "1+1")) })

	u := newUser(t)
	u.create("kept", "a,b\nx,y\n")
	for _, c := range []struct{ content, want string }{
		{"a,b\n1,x\n2,y\n3,\"open\n4,z\n", "line 4 opens a quote that is never closed"},
		{"a,b\n1,\"x\"y\n", "line 2 has text after a closing quote"},
		{"a,b\nx,y\nx,y,z\n", "line 3: has 3 cells where the header has 2"},
		{"a,b\nx,y\nx\n", "line 3: has 1 of the header's 2 cells"},
		{"question\nHello, world\nYes, please\n", "line 2: has 2 cells"},
		{"a;b,c\nx;y,z\n", "--delimiter"},
		{"What is 2+2?,4\nAnd 3+3?,6\n", "--no-header"},
		{"{\"a\":\"x\"}\n{\"a\":}\n{\"a\":\"z\"}\n", "line 2: is not valid JSON"},
		{"{\"a\":\"x\"}\n{\"a\":\"x\"} {}\n", "line 2: is not valid JSON"},
		{"{\"a\":\"x\",\"a\":\"y\"}\n", `has the key "a" twice`},
		{"[\n{\"a\":\"x\"},\n{\"a\":", "breaks off at line 3"},
		{"[{\"a\":\"x\"}]\n[{\"a\":\"y\"}]", "line 2 comes after the end"},
		{"[1]", "write each item as a JSON object"},
		{"// cases\n{\"a\":\"x\"}", "comment"},
		{"```csv\na,b\nx,y\n```", "Markdown fence"},
		{"", "has no items"},
		{"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "is not csv, tsv"},
		{"a,b\nx," + strings.Repeat("y", 1<<20) + "\n", "line 2, b: has 1048578 bytes"},
		{"a\n" + strings.Repeat("x\n", 100_001), "limit of 100,000 items"},
		{"a" + strings.Repeat(",a", 100) + "\nx" + strings.Repeat(",x", 100), "limit of 100 columns"},
		{bomb.String(), "limit of 2 GB"},
		{zipOf(t, map[string]string{"index.csv": "a\nx", "../evil": "x"}), "outside itself"},
		{zipOf(t, map[string]string{"index.csv": "a\nx", `C:\evil`: "x"}), "outside itself"},
		{zipOf(t, map[string]string{"notes.txt": "x"}), "must hold one index.csv"},
		{locked.String(), "password"},
		{whole[:len(whole)/2], "damaged or cut short"},
		{formula, `sheet "Sheet1", row 3, a: holds a formula that was never calculated`},
	} {
		file := u.File("in", c.content)
		u.Exits(2, words("dataset create fresh --from", file), c.want)
		u.Exits(2, words("dataset import kept --mode replace", file), c.want)
	}
	u.Exits(2, words("dataset import kept --mode replace", u.File("in", "a,b\n")), "has no items")
	u.Exits(2, words("dataset show fresh"), "no dataset")
	u.wantRows("kept", `{"a":"x","b":"y"}`)
}

func TestHeadingsAreMappedAndRestored(t *testing.T) {
	u := newUser(t)
	long := strings.Repeat("长", 150_000)
	content := "Customer Question,标准答案,2nd try,,Secret\nfirst,a,b,c,s\n" + long + ",a,b,c,s\nlast,a,b,c,s\n"
	u.Exits(0, words("dataset create d --map secret= --from", u.File("in", content)), "customer_question", "column_2nd_try", "(left out)", "column_4 has values but no heading")
	row := func(question string) string {
		return `{"customer_question":"` + question + `","标准答案":"a","column_2nd_try":"b","column_4":"c"}`
	}
	u.wantRows("d", row("first"), row(long), row("last"))
	if got := recordsOf(t, u.export("d", "csv"))[0][1:4]; !slices.Equal(got, []string{"Customer Question", "标准答案", "2nd try"}) {
		t.Errorf("the export's header has %q", got)
	}
	if got := u.export("d", "jsonl"); !strings.Contains(got, `"Customer Question":"first"`) {
		t.Errorf("the export starts %.200s", got)
	}
	kept := u.File("out.xlsx", "earlier")
	u.Exits(2, words("dataset export d -o", kept), `row 3, column "Customer Question" has 150000 characters, over Excel's limit of 32767`)
	if readFile(t, kept) != "earlier" {
		t.Error("a refused export changed the file")
	}
	u.Exits(2, words("dataset import d --map Custmer_Question=input", u.File("in", content)), `did you mean "Customer Question"`)
	u.Exits(2, words("dataset import d --map Secret=标准答案", u.File("in", content)), "would go to the column")
}

func TestWorkbookCellsKeepTheirPlaceAndValue(t *testing.T) {
	u := newUser(t)
	content := inExcelize(t, workbookOf(t, map[string]any{
		"A1": "a", "B1": "b", "C1": "c", "D1": "day", "E1": "zip", "F1": "code",
		"A2": "left", "C2": true, "D2": time.Date(2024, 3, 15, 9, 30, 0, 0, time.UTC), "E2": 420, "F2": "90210",
	}), func(book *excelize.File) {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: new("00000")})
		must(t, err)
		must(t, book.SetCellStyle("Sheet1", "E2", "E2", style))
		_, err = book.NewSheet("More")
		must(t, err)
		must(t, book.SetSheetCol("More", "A1", &[]any{"n", 1.5}))
	})
	if got := u.create("d", content); !slices.Equal(got.Sheets, []string{"Sheet1", "More"}) || len(got.Notes) != 1 {
		t.Errorf("sheets are %q, notes %q", got.Sheets, got.Notes)
	}
	u.wantRows("d", `{"a":"left","b":"","c":true,"day":"2024-03-15T09:30:00","zip":"00420","code":"90210"}`)
	u.create("more", content, "--sheet", "more")
	u.wantRows("more", `{"n":1.5}`)
	u.Exits(2, words("dataset create x --sheet Mor --from", u.File("in", content)), `did you mean "More"`)
	covered := inExcelize(t, content, func(book *excelize.File) { must(t, book.MoveSheet("More", "Sheet1")) })
	u.Exits(2, words("dataset create x --from", u.File("in", covered)), "may be only a cover", "--sheet")
}

func TestSurprisesAreNoted(t *testing.T) {
	u := newUser(t)
	u.Exits(0, words("dataset create d --from", u.File("in", "Details,,Money\nname,unit,amount\na,x,1\nb,x,n/a\nTotal,,1\n")),
		"took line 2 as the header", `amount is mostly numbers but was kept as text, because of "n/a" in row 4`, "row 5 looks like a row of totals")
}

func TestSkippingKeepsGoodRowsAndListsTheRest(t *testing.T) {
	u := newUser(t)
	u.create("d", "id,n\na,1\n", "--key", "id")
	const content = "id,n\nb,2\nc,=lots\na,9\nd,4\n"
	dry := u.imports(2, "d", content, "--dry-run")
	if dry.Added != 2 || dry.Refused.Rows != 2 || len(dry.Preview) == 0 || dry.Preview[0].ID != "b" {
		t.Errorf("the dry run gave %s", jsonval.Encode(dry))
	}
	u.wantRows("d", `{"id":"a","n":1}`)
	list := filepath.Join(u.Dir, "refused.csv")
	u.imports(1, "d", content, "--skip-invalid", "--refused", list)
	u.wantRows("d", `{"id":"a","n":1}`, `{"id":"b","n":2}`, `{"id":"d","n":4}`)
	got := recordsOf(t, readFile(t, list))
	if len(got) != 3 || got[1][1] != "3" || got[1][3] != "n" || got[1][5] != `["c","=lots"]` || got[2][1] != "4" || !strings.Contains(got[2][4], "already in the draft") {
		t.Errorf("the list of refused rows is %q", got)
	}
}

func TestIDsKeepTheirScopeAndOrder(t *testing.T) {
	u := newUser(t)
	content := "id,text\n"
	for i := 1; i <= 253; i++ {
		content += fmt.Sprintf("c%d,x\n", i)
	}
	u.create("one", content, "--key", "id")
	u.create("two", content, "--key", "id")
	wantCounts(t, u.imports(0, "one", "id,text\nc7,edited\n", "--mode", "upsert"), dataset.Counts{Changed: 1, Unchanged: 252})
	var ids []string
	for query, more := (dataset.ItemQuery{Limit: 50}), true; more; {
		page, err := u.client.ItemPage(t.Context(), dataset.Ref{Name: "one"}, query)
		must(t, err)
		for _, item := range page.Items {
			if ids = append(ids, item.ID); item.ID != fmt.Sprint("c", len(ids)) {
				t.Fatalf("item %d is %s", len(ids), item.ID)
			}
		}
		query.Token, more = page.Next, page.Next != ""
	}
	if len(ids) != 253 || u.rows("two")[6] != `{"id":"c7","text":"x"}` {
		t.Errorf("listed %d items; the other dataset has %s", len(ids), u.rows("two")[6])
	}
	u.Exits(2, words("dataset create twice --key id --from", u.File("in", "id\na\na\n")), "line 3", "same id as line 2")

	repeated := u.create("repeated", dataset.IDColumn+",text\nA,first\nB,b\nA,last\n")
	u.wantRows("repeated", `{"text":"last"}`, `{"text":"b"}`)
	if repeated.Items != 2 || repeated.Superseded.Rows != 1 || repeated.Superseded.Problems[0].Line != 2 {
		t.Errorf("the import gave %+v", repeated)
	}
	wantCounts(t, u.imports(0, "repeated", dataset.IDColumn+",text\nB,b2\nC,c\n,d\n", "--mode", "upsert"), dataset.Counts{Added: 2, Changed: 1, Unchanged: 1})
	u.Exits(2, words("dataset import repeated --mode upsert", u.File("in", "text\nb3\n")), "--key")
}

func TestUpsertKeepsTheColumnsThatASheetLacks(t *testing.T) {
	u := newUser(t)
	u.create("d", "id,question,answer\na,q1,a1\nb,q2,a2\n")
	got := u.imports(0, "d", "id,answer,level\nb,better,3\nc,a3,\n", "--mode", "upsert", "--key", "id")
	wantCounts(t, got, dataset.Counts{Added: 1, Changed: 1, Unchanged: 1})
	u.wantRows("d", `{"id":"a","question":"q1","answer":"a1"}`, `{"id":"b","question":"q2","answer":"better","level":3}`, `{"id":"c","answer":"a3"}`)
}

func TestAFileCanComeFromStdin(t *testing.T) {
	u := newUser(t)
	u.Stdin = "x\t1\n"
	u.Must(words("dataset create d --from - --no-header --map column_1=input")...)
	u.Must(words("dataset import d - --no-header")...)
	u.wantRows("d", `{"input":"x","column_2":1}`, `{"input":"x","column_2":1}`)
}

func TestDoubtfulReadingsAreNoted(t *testing.T) {
	u := newUser(t)
	u.Exits(0, words("dataset create joined --from", u.File("in", "q,a\nx,y\nq,a\nz,w\n")), "row 3 repeats the header")
	u.Exits(0, words("dataset create wrapped --from", u.File("in", `{"data":[{"q":"a"},{"q":"b"}]}`)), `one item; if the items are those under "data"`)
}

func TestAnAssertionMayStartWithALabelInBrackets(t *testing.T) {
	u := newUser(t)
	u.create("d", "scenario_id,input,assertions\na,Hi,\"[critical] Is polite\nIs short\"\n")
	u.wantRows("d", `{"scenario_id":"a","input":"Hi","assertions":["[critical] Is polite","Is short"]}`)
	u.Exits(2, words("dataset import d", u.File("in", "scenario_id,input,assertions\nb,Hi,[Is polite]\n")), "is not valid JSON")
}
