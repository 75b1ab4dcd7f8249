package process_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/function/process"
	"evalgate/pkg/internal/tests/testenv"
)

func TestAnyTextComesBackWhateverIsPrinted(t *testing.T) {
	for interpreter, code := range map[string]struct{ file, source string }{
		"python3": {"echo.py", "def echo(call):\n    print(call['noise'], end='')\n    return call['text']\n"},
		"node":    {"echo.mjs", "export function echo(call) { process.stdout.write(call.noise); return call.text; }"},
	} {
		t.Run(interpreter, func(t *testing.T) {
			if exec.Command(interpreter, "--version").Run() != nil {
				t.Skipf("%s is not installed", interpreter)
			}
			echo := process.Function{Label: code.file, File: filepath.Join(t.TempDir(), code.file), Name: "echo"}
			if err := os.WriteFile(echo.File, []byte(code.source), 0o600); err != nil {
				t.Fatal(err)
			}
			pool := &process.Pool{Folder: filepath.Dir(echo.File), Functions: []process.Function{echo}}
			defer pool.Close()
			// Some readers take these for the end of a line.
			awkward := rapid.StringOf(rapid.RuneFrom([]rune("\n\r\x00\u0085\u2028\u2029\"\\{}😀")))
			texts := rapid.OneOf(rapid.String(), awkward, rapid.Just("{\"result\": \"printed\"}\n"))
			testenv.Check(t, 200, func(rt *rapid.T) {
				sent := texts.Draw(rt, "text")
				result, err := pool.Call(t.Context(), "s", echo, jsonval.Encode(map[string]string{"text": sent, "noise": texts.Draw(rt, "noise")}))
				var got string
				if err != nil || json.Unmarshal(result, &got) != nil || got != sent {
					rt.Fatalf("got %s, %v", result, err)
				}
			})
		})
	}
}
