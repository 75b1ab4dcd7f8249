package transfer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARowCopiedInAnExportIsANewItem(t *testing.T) {
	for _, mode := range []string{"upsert", "replace"} {
		for _, above := range []bool{false, true} {
			u := newUser(t)
			u.create("d", "text\noriginal\n")
			file := filepath.Join(t.TempDir(), "d.csv")
			u.Must("dataset", "export", "d", "-o", file)
			exported, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			header, row, _ := strings.Cut(string(exported), "\n")
			rows := row + strings.Replace(row, "original", "copy", 1)
			if above {
				rows = strings.Replace(row, "original", "copy", 1) + row
			}
			result := u.imports(0, "d", header+"\n"+rows, "--mode", mode)
			if result.Added != 1 || result.Unchanged != 1 || result.Changes[0].Summary != "copy" {
				t.Errorf("%s, pasted above %v: %+v", mode, above, result.Diff)
			}
		}
	}
}

func TestABlankCellDoesNotBlockRetyping(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"a":"x","n":"7"}`+"\n"+`{"a":"y","n":""}`+"\n"+`{"a":"z","n":" "}`)
	u.Must(words("column retype d n int")...)
	u.wantRows("d", `{"a":"x","n":7}`, `{"a":"y"}`, `{"a":"z"}`)
}
