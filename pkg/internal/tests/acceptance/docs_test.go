package acceptance_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, path := range append(lt.Must(filepath.Glob(filepath.Join(testenv.Root(), "docs", "*", "*.md")))(t), filepath.Join(testenv.Root(), "README.md")) {
		texts[path] = string(lt.Must(os.ReadFile(path))(t))
	}
	return texts
}

func blocks(text, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// A page's sh blocks run in order, as one script, in a folder that holds the examples.
func TestTheDocsCommandsRun(t *testing.T) {
	for path, text := range pages(t) {
		if script := strings.Join(blocks(text, "sh"), "\n"); script != "" {
			t.Run(filepath.Base(path), func(t *testing.T) {
				s := newShell(t)
				if err := os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS(filepath.Join(testenv.Root(), "examples"))); err != nil {
					t.Fatal(err)
				}
				if out, err := s.program("bash", "-euxo", "pipefail", s.write(".page.sh", []byte(script))).CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out[max(0, len(out)-3000):])
				}
			})
		}
	}
}

// Console blocks need AWS, a model or an agent, so only their commands and flags are checked.
func TestTheDocsOtherCommandsExist(t *testing.T) {
	s := newShell(t)
	invocation, flag := regexp.MustCompile(`(?m)^(?:\$ )?evalgate((?: [a-z]+){1,3})([^|#;&\n]*)`), regexp.MustCompile(` (--[a-z-]+)`)
	for path, text := range pages(t) {
		for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(strings.Join(blocks(text, "console"), ""), "\\\n", ""), -1) {
			help, err := run(s.evalgate(append(strings.Fields(match[1]), "--help")...))
			if err != nil || strings.Contains(string(help), "Available Commands") && strings.Count(match[1], " ") > 1 {
				t.Errorf("%s: no such command: %s", filepath.Base(path), match[0])
			}
			for _, name := range flag.FindAllStringSubmatch(match[2], -1) {
				if !strings.Contains(string(help), name[1]+" ") {
					t.Errorf("%s: no flag %s: %s", filepath.Base(path), name[1], match[0])
				}
			}
		}
	}
}

func TestTheDocsSettingsAreValidYAML(t *testing.T) {
	for path, text := range pages(t) {
		for _, block := range blocks(text, "yaml") {
			if err := yaml.Unmarshal([]byte(block), &yaml.Node{}); err != nil {
				t.Errorf("%s: %v\n%s", filepath.Base(path), err, block)
			}
		}
	}
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t) {
		for _, match := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Errorf("%s links to %s", filepath.Base(path), match[1])
			}
		}
	}
}
