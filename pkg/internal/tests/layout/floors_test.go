package layout_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/internal/tests/testenv"
)

// floors has every folder under pkg. A package imports its own floor, or lower ones.
var floors = map[string]int{
	"internal/kit": 0, "fault": 0, "dataset": 0, "eval": 0, "deployment": 0,
	"internal/store": 1, "internal/model": 1, "internal/trace": 1, "internal/access": 1,
	"internal/datasets":   2,
	"internal/runs":       3,
	"internal/automation": 4,
	"internal/app":        5,
	"internal/front":      6, "client": 6,
	"internal/local": 7, "cloud": 7, "cli": 7,
	"internal/tests": 8,
}

// adapters put an outside service behind one of our interfaces.
var adapters = []string{
	"internal/store/dynamo", "internal/store/s3", "internal/store/sqlite",
	"internal/model/bedrock", "internal/model/openai",
	"internal/trace/cloudwatch", "internal/trace/otlp",
	"internal/runs/runner/stepfn",
	"internal/automation/gate/codepipeline", "internal/automation/schedule/scheduler",
	"internal/automation/notify/eventbridge", "internal/automation/notify/sns",
}

var wirings = []string{"internal/app", "internal/local", "cloud", "cli"}

func within(folders []string, name string) (string, bool) {
	for _, folder := range folders {
		if name == folder || strings.HasPrefix(name, folder+"/") {
			return folder, true
		}
	}
	return "", false
}

// faultOf says what is wrong with one package importing another, both named from pkg.
func faultOf(importer, imported string) string {
	folders := slices.Collect(maps.Keys(floors))
	from, placed := within(folders, importer)
	to, _ := within(folders, imported)
	_, isAdapter := within(adapters, imported)
	_, isWiring := within(wirings, importer)
	switch {
	case !placed:
		return importer + " is on no floor"
	case floors[to] > floors[from]:
		return fmt.Sprintf("%s (floor %d) imports %s (floor %d)", importer, floors[from], imported, floors[to])
	case isAdapter && !isWiring:
		return fmt.Sprintf("%s imports the adapter %s; take an interface, and let a wiring supply it", importer, imported)
	}
	return ""
}

// servesTests reports whether a file is a test, or in a package such as storetest.
func servesTests(file string) bool {
	return strings.HasSuffix(file, "_test.go") || strings.HasSuffix(path.Dir(file), "test") || strings.HasPrefix(file, "internal/tests/")
}

func TestImportsKeepToTheFloors(t *testing.T) {
	tree, imports := os.DirFS(testenv.Root()+"/pkg"), 0
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || servesTests(name) {
			return err
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "evalgate/pkg/"); ours {
				imports++
				if fault := faultOf(path.Dir(name), imported); fault != "" {
					t.Errorf("%s: %s", name, fault)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("read %d imports: %v", imports, err)
	}
}

func TestTheRulesRefuse(t *testing.T) {
	for _, c := range [][3]string{
		{"internal/datasets/transfer", "internal/runs/runner", "(floor 2) imports"},
		{"internal/runs/attempt", "internal/model/bedrock", "the adapter"},
		{"internal/utils", "fault", "no floor"},
	} {
		if got := faultOf(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s importing %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
