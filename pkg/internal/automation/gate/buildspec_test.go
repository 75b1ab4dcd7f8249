package gate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestTheExampleBuildspecFailsWithTheGateAndLeavesItsReports(t *testing.T) {
	type files struct {
		Base  string `yaml:"base-directory"`
		Files []string
	}
	var spec struct {
		Phases    map[string]struct{ Commands []string }
		Reports   map[string]files
		Artifacts files
	}
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "pipeline", "buildspec.yml"))
	if err == nil {
		err = yaml.Unmarshal(text, &spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := gatetest.NewStack(t)
	s.Agent.Say("no")
	t.Chdir(s.Dir)
	s.Exits(1, strings.Fields(spec.Phases["build"].Commands[0])[1:])
	for _, kept := range []files{spec.Reports["evalgate"], spec.Artifacts} {
		if junit, err := os.ReadFile(filepath.Join(kept.Base, kept.Files[0])); !strings.Contains(string(junit), "<failure") {
			t.Errorf("%+v holds %q: %v", kept, junit, err)
		}
	}
}
