package baselinefile_test

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/baselinefile"
	"evalgate/pkg/internal/tests/testenv"
)

// Files like testdata/format1.json are in teams' repositories, so it is never written again.
func TestFormatOneOpens(t *testing.T) {
	stored := lt.Must(os.ReadFile("testdata/format1.json"))(t)
	b := lt.Must(baselinefile.Read(stored))(t)
	if b.Dataset != "cases" || b.Run.Suite != "pull-request" || b.Run.Tally != (eval.Tally{Passed: 8}) ||
		len(b.Scenarios) != 2 || b.Scenarios[1].ID != "quote" || b.Scenarios[1].Evaluators[1].Name != "trajectory" {
		t.Fatalf("got %+v", b)
	}
	slices.Reverse(b.Scenarios)
	var again bytes.Buffer
	if err := baselinefile.Write(&again, b); err != nil || !bytes.Equal(again.Bytes(), stored) {
		t.Errorf("written again, it is\n%s\n%v", &again, err)
	}
}

func TestADamagedFileIsRefusedOrSaysTheSame(t *testing.T) {
	stored := lt.Must(os.ReadFile("testdata/format1.json"))(t)
	want := lt.Must(baselinefile.Read(stored))(t)
	testenv.Check(t, 300, func(t *rapid.T) {
		from := rapid.IntRange(0, len(stored)-1).Draw(t, "from")
		to := min(from+rapid.IntRange(0, 200).Draw(t, "length"), len(stored))
		damaged := slices.Concat(stored[:from], []byte(rapid.StringMatching(`[0-9a-z",{} ]{0,3}`).Draw(t, "text")), stored[to:])
		if got, err := baselinefile.Read(damaged); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s was read as %+v", damaged, got)
		}
	})
}
