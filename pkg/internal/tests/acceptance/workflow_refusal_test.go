package acceptance_test

import (
	"strings"
	"testing"
)

func TestTheWorkflowSummarisesARefusal(t *testing.T) {
	j := newJob(t)
	j.write("evals/baseline.json", []byte("<<<<<<< HEAD\n"))
	if failed := strings.Join(j.run("files.yml", ""), ", "); failed != "Gate" || !strings.Contains(j.read("summary"), "Nothing was run") {
		t.Errorf("these steps failed: %s; the summary is %q", failed, j.read("summary"))
	}
}
