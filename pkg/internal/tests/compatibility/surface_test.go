package compatibility_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/api"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

var record = flag.String("record", "", "write today's surface to this file, for a new release")

func TestNothingThatWasReleasedIsGone(t *testing.T) {
	today := slices.Concat(commands(clitest.New(t), nil), routes(t), suiteKeys("", reflect.TypeFor[eval.Suite]()), jsonFields(t))
	slices.Sort(today)
	if *record != "" {
		if err := os.WriteFile(*record, []byte(strings.Join(slices.Compact(today), "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	releases := lt.Must(filepath.Glob("testdata/*/surface.txt"))(t)
	if len(releases) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, release := range releases {
		for line := range strings.Lines(string(lt.Must(os.ReadFile(release))(t))) {
			if _, found := slices.BinarySearch(today, strings.TrimSpace(line)); !found {
				t.Errorf("%s has what is now gone: %s", release, strings.TrimSpace(line))
			}
		}
	}
}

var (
	helpCommands = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	helpCommand  = regexp.MustCompile(`(?m)^  (\S+)`)
	helpFlag     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?  `)
)

// commands lists a command, its flags and its subcommands, as its help shows them.
func commands(c *clitest.CLI, path []string) []string {
	name := strings.Join(append([]string{"evalgate"}, path...), " ")
	help := c.Must(append(slices.Clone(path), "--help")...)
	lines := []string{"command " + name}
	for _, match := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long, value := match[1], match[2], ""
		if match[3] != "" {
			value = " VALUE"
		}
		lines = append(lines, "flag "+name+" "+long+value)
		if short != "" {
			lines = append(lines, "flag "+name+" "+short+value)
		}
	}
	if list := helpCommands.FindStringSubmatch(help); list != nil {
		for _, sub := range helpCommand.FindAllStringSubmatch(list[1], -1) {
			lines = append(lines, commands(c, append(slices.Clone(path), sub[1]))...)
		}
	}
	return lines
}

// routes lists the API's routes and their parameters, as its description shows them.
func routes(t *testing.T) (lines []string) {
	response := httptest.NewRecorder()
	api.New(&app.Services{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	var description struct {
		Paths map[string]map[string]struct{ Parameters []struct{ In, Name string } }
	}
	if err := json.Unmarshal(response.Body.Bytes(), &description); err != nil {
		t.Fatal(err)
	}
	for path, methods := range description.Paths {
		for method, operation := range methods {
			route := "route " + strings.ToUpper(method) + " " + path
			lines = append(lines, route)
			for _, p := range operation.Parameters {
				if p.In != "path" {
					lines = append(lines, fmt.Sprintf("%s %s %s", route, p.In, p.Name))
				}
			}
		}
	}
	return lines
}

func suiteKeys(prefix string, settings reflect.Type) (lines []string) {
	switch settings.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return suiteKeys(prefix, settings.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(settings) {
			if key := field.Tag.Get("yaml"); !field.Anonymous && key != "" && key != "-" {
				lines = append(lines, "suite "+prefix+key)
				lines = append(lines, suiteKeys(prefix+key+".", field.Type)...)
			}
		}
	}
	return lines
}

// jsonFields lists the JSON names in the exported types: those of bodies, --json, events and the stack's settings.
// apidiff does not look at them.
func jsonFields(t *testing.T) (lines []string) {
	for _, pattern := range []string{"pkg/*/*.go", "infra/*.go"} {
		for _, path := range lt.Must(filepath.Glob(filepath.Join(testenv.Root(), pattern)))(t) {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file := lt.Must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))(t)
			for node := range ast.Preorder(file) {
				if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.IsExported() {
					lines = append(lines, jsonNames(file.Name.Name+"."+spec.Name.Name, spec)...)
				}
			}
		}
	}
	return lines
}

func jsonNames(owner string, spec *ast.TypeSpec) (lines []string) {
	for node := range ast.Preorder(spec) {
		if field, ok := node.(*ast.Field); ok && field.Tag != nil {
			tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
			if name, _, _ := strings.Cut(tag.Get("json"), ","); name != "" && name != "-" {
				lines = append(lines, "json "+owner+" "+name)
			}
		}
	}
	return lines
}
