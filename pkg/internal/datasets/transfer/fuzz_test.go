package transfer_test

import (
	"bytes"
	"fmt"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	lt "evalgate/pkg/internal/local/localtest"
)

// This reaches what lies above the file readers: headings, type inference and media tags.
func FuzzWhatIsImportedComesBackFromItsExports(f *testing.F) {
	f.Add([]byte("Id;Amount (€);ok;when\r\n00420;1.50;TRUE;\"=1+\n2\"\r\n7;9007199254740993;false;'x\r\n"))
	f.Add([]byte("input,n\nSee <ref_image_url:https://example.com/a.png> here,1e3\n[1],-0\n"))
	f.Add([]byte(`{"a":"1","b":{"x":1.0},"c":null}` + "\n" + `{"a":1,"b":[],"d":""}`))
	f.Add([]byte(`[{"scenario_id":"s","turns":[{"input":"hi","expected_response":"1"}],"assertions":["a"],"metadata":{"k":1.10},"x":true}]`))
	c, datasets := lt.Open(f).Client, 0
	f.Fuzz(func(t *testing.T, file []byte) {
		datasets++
		ref := dataset.Ref{Name: fmt.Sprint("d", datasets)}
		first, err := c.Import(t.Context(), ref.Name, bytes.NewReader(file), int64(len(file)), dataset.ImportOptions{Create: &dataset.Spec{}})
		if err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Fatalf("the refusal is %q: %v", fault.CodeOf(err), err)
		}
		if first.Added == 0 {
			return
		}
		for _, format := range []dataset.Format{dataset.FormatJSONL, dataset.FormatCSV, dataset.FormatXLSX} {
			var export bytes.Buffer
			if _, err := c.Export(t.Context(), ref, dataset.ExportOptions{Format: format}, &export); fault.CodeOf(err) == fault.Invalid && format != dataset.FormatJSONL {
				continue // a spreadsheet cannot hold everything, and says so
			} else if err != nil {
				t.Fatal(err)
			}
			again, err := c.Import(t.Context(), ref.Name, bytes.NewReader(export.Bytes()), int64(export.Len()), dataset.ImportOptions{Mode: dataset.Replace, DryRun: true})
			if err != nil || again.Unchanged != first.Added || again.Added > 0 {
				t.Fatalf("from %s: %+v, %v\n%.2000q", format, again.Changes, err, &export)
			}
		}
	})
}
