package acceptance_test

import (
	"net"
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

// asScript does what a reader of a page does: it fills in RUN, expects the exit codes that comments give, and finds free ports.
func asScript(t *testing.T, commands string) string {
	const preamble = `trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
remember() { "$@" 2>&1 | tee -a .printed; }
last_run() { awk '$1 == "Run" { id = $2 } END { print id }' .printed; }
listening() { for _ in $(seq 600); do (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return; sleep 0.1; done; }
`
	for _, started := range regexp.MustCompile(`-addr 127\.0\.0\.1:(\d+) .*&\n(sleep 1)`).FindAllStringSubmatch(commands, -1) {
		_, port, _ := net.SplitHostPort(freeAddress(t))
		commands = strings.Replace(commands, started[2], "listening "+port, 1)
		commands = strings.ReplaceAll(commands, "127.0.0.1:"+started[1], "127.0.0.1:"+port)
	}
	commands = regexp.MustCompile(`(?m)^(.*?) +# exits (\d)$`).ReplaceAllString(commands, `code=0; remember $1 || code=$$?; [ $$code = $2 ]`)
	return preamble + strings.ReplaceAll(commands, " RUN ", ` "$(last_run)" `)
}

func freeAddress(t testing.TB) string {
	listener := lt.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	_ = listener.Close() // only its port is wanted
	return listener.Addr().String()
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
				if out, err := s.program("bash", "-euxo", "pipefail", s.write(".page.sh", []byte(asScript(t, script)))).CombinedOutput(); err != nil {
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
