package sheet_test

import (
	"reflect"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/sheet"
)

func TestTheAPIListsEveryWritableFormat(t *testing.T) {
	field, _ := reflect.TypeFor[dataset.ExportOptions]().FieldByName("Format")
	if got, want := field.Tag.Get("enum"), strings.Join(sheet.ExportNames(), ","); got != want {
		t.Errorf("ExportOptions.Format lists %s, and the table has %s", got, want)
	}
}
