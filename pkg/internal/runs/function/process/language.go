package process

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"evalgate/pkg/fault"
)

var (
	//go:embed evalgate_shim.py
	pythonShim string
	//go:embed evalgate_shim.mjs
	nodeShim string
)

// Language is how the files of one language are run.
type Language struct {
	name       string
	extensions []string
	// variable names the interpreter, and candidates lists those to try without it.
	variable   string
	candidates func(folders []string) []string
	flags      []string
	// shimFile is the name under which shim is written and run.
	shimFile, shim string
}

var languages = []*Language{
	{
		name: "Python", extensions: []string{".py"}, variable: "EVALGATE_PYTHON", candidates: pythons,
		flags: []string{"-u"}, shimFile: "evalgate_shim.py", shim: pythonShim,
	},
	{
		name: "Node.js", extensions: []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"}, variable: "EVALGATE_NODE",
		candidates: func([]string) []string { return []string{"node"} }, shimFile: "evalgate_shim.mjs", shim: nodeShim,
	},
}

// LanguageOf returns a file's language by its extension, or nil.
func LanguageOf(file string) *Language {
	for _, language := range languages {
		if slices.Contains(language.extensions, strings.ToLower(filepath.Ext(file))) {
			return language
		}
	}
	return nil
}

// pythons lists the active virtual environment, then any that lies in one of folders, then the PATH.
func pythons(folders []string) []string {
	var found []string
	if active := os.Getenv("VIRTUAL_ENV"); active != "" {
		found = append(found, filepath.Join(active, venvPython))
	}
	for _, folder := range folders {
		found = append(found, filepath.Join(folder, ".venv", venvPython), filepath.Join(folder, "venv", venvPython))
	}
	return append(found, pathPythons...)
}

// interpreter returns the absolute path of the program to run. folders are where a project's own may be.
func (l *Language) interpreter(folders []string) (string, error) {
	candidates := l.candidates(folders)
	if chosen := os.Getenv(l.variable); chosen != "" {
		candidates = []string{chosen}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fault.New(fault.Unavailable, "%s was not found as %s; install it, or set %s to its path",
		l.name, candidates[len(candidates)-1], l.variable)
}
