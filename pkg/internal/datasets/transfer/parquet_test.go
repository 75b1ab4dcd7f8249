package transfer_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/tests/testenv"
)

func TestParquetKeepsValuesNestingAndOrder(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"snappy", "zstd", "gzip"} {
		result := u.createFrom(name, "testdata/parquet/"+name+".parquet")
		u.wantRows(name,
			`{"question":"费用是多少？","messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":null}],`+
				`"answers":{"text":["a",null],"start":[[1,2],[],null]},"tags":{"z":1,"a":null},"id":9007199254740993,"count":4294967295,`+
				`"score":0.1,"ratio":1e+21,"price":1.50,"ok":true,"day":"2024-02-29","at":"2024-03-15T09:30:00.25","label":"x","image":"iVBORw==","nothing":null}`,
			`{"question":"","messages":[],"answers":{"text":null,"start":[[3]]},"tags":{},"id":-1,"count":0,`+
				`"score":2.0,"ratio":"NaN","price":-0.05,"ok":false,"day":"1969-12-31","at":"1960-01-01T00:00:00","label":"x","image":null,"nothing":null}`,
			`{"question":null,"messages":null,"answers":null,"tags":null,"id":null,"count":null,`+
				`"score":null,"ratio":null,"price":null,"ok":null,"day":null,"at":null,"label":null,"image":null,"nothing":null}`)
		notes := strings.Join(result.Notes, "\n")
		if result.Format != dataset.FormatParquet || len(result.Notes) != 2 || !strings.Contains(notes, "image holds bytes") || !strings.Contains(notes, "ratio holds NaN") {
			t.Errorf("%s was read as %s, with the notes %q", name, result.Format, notes)
		}
	}
	whole := readFile(t, "testdata/parquet/snappy.parquet")
	u.Exits(2, words("dataset create cut --from", u.File("cut", whole[:len(whole)/2])), "damaged, cut short or encrypted")
	u.create("text", "PAR1,b\nx,y\n")
	u.wantRows("text", `{"PAR1":"x","b":"y"}`)
}

func TestADamagedParquetFileIsReadOrRefused(t *testing.T) {
	whole := readFile(t, "testdata/parquet/zstd.parquet")
	testenv.Check(t, 200, func(t *rapid.T) {
		content := []byte(whole)
		content[rapid.IntRange(5, len(content)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		file, err := sheet.Open(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), dataset.Reading{})
		if err == nil {
			for _, err = range file.Rows {
			}
		}
		if err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Fatal(err)
		}
	})
}
