package transfer_test

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/tests/clitest"
)

// user is the command, and a client of the same data.
type user struct {
	*clitest.CLI
	client *client.Client
}

func newUser(t testing.TB) user {
	c := clitest.New(t)
	return user{c, c.Client()}
}

// must takes any testing interface, as property tests have their own.
func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func (u user) create(name, content string, flags ...string) dataset.ImportResult {
	u.T.Helper()
	return u.createFrom(name, u.File("in", content), flags...)
}

func (u user) createFrom(name, path string, flags ...string) dataset.ImportResult {
	u.T.Helper()
	return clitest.JSON[dataset.ImportResult](u.CLI, 0, append(words("dataset create --from", path, name), flags...)...)
}

func (u user) imports(code int, name, content string, flags ...string) dataset.ImportResult {
	u.T.Helper()
	return clitest.JSON[dataset.ImportResult](u.CLI, code, append(words("dataset import", name, u.File("in", content)), flags...)...)
}

func (u user) export(ref, format string) string {
	u.T.Helper()
	return u.Must("dataset", "export", ref, "--format", format)
}

func (u user) items(ref string) (items []dataset.Item) {
	u.T.Helper()
	parsed, err := dataset.ParseRef(ref, dataset.Draft)
	must(u.T, err)
	for item, err := range u.client.Items(u.T.Context(), parsed) {
		must(u.T, err)
		items = append(items, item)
	}
	return items
}

func (u user) rows(ref string) (rows []string) {
	u.T.Helper()
	for _, item := range u.items(ref) {
		rows = append(rows, string(item.Data))
	}
	return rows
}

func (u user) wantRows(ref string, want ...string) {
	u.T.Helper()
	if got := u.rows(ref); !slices.Equal(got, want) {
		u.T.Errorf("%s holds\n%.2000s\nwant\n%.2000s", ref, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantCounts(t testing.TB, got dataset.ImportResult, want dataset.Counts) {
	t.Helper()
	if got.Counts != want {
		t.Errorf("counts are %+v, want %+v; changes: %+v", got.Counts, want, got.Changes)
	}
}

func types(layout dataset.Layout) string {
	var pairs []string
	for _, c := range layout.Columns {
		pairs = append(pairs, c.Name+":"+string(c.Type))
	}
	return strings.Join(pairs, " ")
}

func zipOf(t testing.TB, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

// inExcelize has another program open a workbook, or make one if content is empty, change it and save it.
func inExcelize(t testing.TB, content string, edit func(*excelize.File)) string {
	book := excelize.NewFile()
	if content != "" {
		var err error
		book, err = excelize.OpenReader(strings.NewReader(content))
		must(t, err)
	}
	edit(book)
	out, err := book.WriteToBuffer()
	must(t, err)
	must(t, book.Close())
	return out.String()
}

func workbookOf(t testing.TB, cells map[string]any) string {
	return inExcelize(t, "", func(book *excelize.File) {
		for _, place := range slices.Sorted(maps.Keys(cells)) {
			must(t, book.SetCellValue("Sheet1", place, cells[place]))
		}
	})
}

func recordsOf(t testing.TB, content string) [][]string {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(content, "\uFEFF"))).ReadAll()
	must(t, err)
	return records
}

func readFile(t testing.TB, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}
