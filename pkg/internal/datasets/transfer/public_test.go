package transfer_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
)

func publicFiles(t *testing.T, folder, pattern string) []string {
	files, err := filepath.Glob(filepath.Join(testenv.PublicData(t, folder), pattern))
	if err != nil || len(files) == 0 {
		t.Fatalf("no files in %s: %v", folder, err)
	}
	return files
}

// grid returns a table's headings, then its rows as texts.
func (u user) grid(name string, layout dataset.Layout) [][]string {
	grid := [][]string{nil}
	for _, column := range layout.Columns {
		grid[0] = append(grid[0], column.Heading())
	}
	for _, item := range u.items(name) {
		members, _ := jsonval.Members(item.Data)
		var row []string
		for _, column := range layout.Columns {
			row = append(row, jsonval.Text(members.Get(column.Name)))
		}
		grid = append(grid, row)
	}
	return grid
}

func TestPublicCSVFilesReadAsAnotherParserReadsThem(t *testing.T) {
	u := newUser(t)
	files := slices.Concat(publicFiles(t, "csv", "*.csv"), publicFiles(t, "zh", "*bom.csv"), publicFiles(t, "zh", "*cut.csv"))
	for i, file := range files {
		name := fmt.Sprint("d", i)
		if got := u.grid(name, u.createFrom(name, file).Layout); !reflect.DeepEqual(got, recordsOf(t, readFile(t, file))) {
			t.Errorf("%s differs; it starts %q", file, got[:2])
		}
	}
}

func TestCSVSpectrum(t *testing.T) {
	u := newUser(t)
	for i, file := range publicFiles(t, "csv-spectrum", "*.csv") {
		var want, got []map[string]string
		// A CRLF inside a cell reads as LF.
		must(t, json.Unmarshal([]byte(strings.ReplaceAll(readFile(t, strings.TrimSuffix(file, "csv")+"json"), `\r\n`, `\n`)), &want))
		name := fmt.Sprint("d", i)
		grid := u.grid(name, u.createFrom(name, file).Layout)
		for _, row := range grid[1:] {
			cells := map[string]string{}
			for j, text := range row {
				cells[grid[0][j]] = text
			}
			got = append(got, cells)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %q, want %q", file, got, want)
		}
	}
}

func TestPublicChineseFiles(t *testing.T) {
	u := newUser(t)
	for name, want := range map[string]struct {
		rows int
		text string
	}{"gbk": {3, "小王"}, "gb18030": {3, "😼"}, "exl_gb_default_csv": {2, "導入文件"}} {
		file := testenv.PublicData(t, "zh/cozeloop_"+name+".csv")
		u.Exits(2, words("dataset create --from", file, name), "--encoding gbk")
		if got := u.createFrom(name, file, "--encoding", "gbk"); got.Items != want.rows || !strings.Contains(u.export(name, "csv"), want.text) {
			t.Errorf("%s gave %q", name, u.rows(name))
		}
	}
	u.Exits(2, words("dataset create quotes --from", testenv.PublicData(t, "zh/cozeloop_lazy_quote.csv")), "line 2")
	file := testenv.PublicData(t, "zh/mgsm_zh.tsv")
	u.Exits(2, words("dataset create mgsm --from", file), "--no-header")
	var lines string
	for _, row := range u.grid("mgsm", u.createFrom("mgsm", file, "--no-header").Layout)[1:] {
		lines += strings.Join(row, "\t") + "\n"
	}
	if strings.TrimSpace(lines) != strings.TrimSpace(readFile(t, file)) {
		t.Errorf("MGSM starts %.300q", lines)
	}
}

func TestPublicJSONFilesComeBackAsTheyWentIn(t *testing.T) {
	u := newUser(t)
	for i, file := range slices.Concat(publicFiles(t, "jsonl", "*"), publicFiles(t, "agentcore/datasets", "*")) {
		name := fmt.Sprint("d", i)
		if got := u.createFrom(name, file).Layout.Schema; (got == dataset.Scenarios) != strings.Contains(file, "agentcore") {
			t.Errorf("%s has the schema %s", file, got)
		}
		var got, want []string
		for line := range strings.Lines(u.export(name, "jsonl")) {
			members, _ := jsonval.Members([]byte(line))
			got = append(got, string(members.Without(dataset.IDColumn).JSON()))
		}
		for line := range strings.Lines(strings.TrimSpace(readFile(t, file))) {
			compact, err := jsonval.Compact([]byte(line))
			must(t, err)
			want = append(want, string(compact))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s differs", file)
		}
		wantCounts(t, u.imports(0, name, u.export(name, "xlsx"), "--mode", "upsert"), dataset.Counts{Unchanged: len(want)})
	}
}

// recorded turns the values that two Python libraries read from a sheet into this project's texts, without empty rows and columns.
func recorded(rows [][]any) (grid [][]string) {
	for _, values := range rows {
		var row []string
		for column, value := range values {
			if !slices.ContainsFunc(rows, func(other []any) bool { return other[column] != nil }) {
				continue
			}
			switch v := value.(type) {
			case nil:
				row = append(row, "")
			case float64:
				row = append(row, strconv.FormatFloat(v, 'f', -1, 64))
			default:
				row = append(row, strings.ReplaceAll(strings.TrimSuffix(fmt.Sprint(v), "T00:00:00"), "_x000D_\n", "\r\n"))
			}
		}
		if strings.Join(row, "") != "" {
			grid = append(grid, row)
		}
	}
	return grid
}

func TestPublicWorkbooksHaveTheirRecordedCells(t *testing.T) {
	var books map[string]map[string][][]any
	must(t, json.Unmarshal([]byte(readFile(t, testenv.PublicData(t, "excel/cells.json"))), &books))
	u, n := newUser(t), 0
	for _, file := range publicFiles(t, "excel", "*.xls*") {
		if strings.Contains(file, "biff5") {
			u.Exits(2, words("dataset create old --from", file), "Excel 95")
			continue
		}
		sheets := books["excel/"+filepath.Base(file)]
		if len(sheets) == 0 {
			t.Errorf("%s has no recorded cells", file)
		}
		for sheet, rows := range sheets {
			n++
			name, want := fmt.Sprint("d", n), recorded(rows)
			if len(want) == 0 {
				u.Exits(2, words("dataset create --from", file, name, "--sheet", sheet), "has no items")
				continue
			}
			got := u.grid(name, u.createFrom(name, file, "--sheet", sheet, "--no-header").Layout)[1:]
			if strings.Contains(file, "leap-year") { // the libraries are wrong before March 1900, but the next column spells each date out
				for _, row := range want[1:] {
					if strings.Contains(row[0], "T") {
						row[0] = strings.Replace(row[1], " ", "T", 1)
					}
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, sheet %s:\n got %.40q\nwant %.40q", file, sheet, got[:min(len(got), 12)], want[:min(len(want), 12)])
			}
			if !strings.Contains(file, "dates-1900") { // those have no header
				if headed := u.createFrom(name+"h", file, "--sheet", sheet); headed.Items != len(want)-1 {
					t.Errorf("%s, sheet %s has %d rows under its header, want %d", file, sheet, headed.Items, len(want)-1)
				}
			}
		}
	}
}
