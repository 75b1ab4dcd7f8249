package acceptance_test

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/joshdk/go-junit"
	"go.yaml.in/yaml/v3"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/testenv"
)

// job is a runner's workspace, with what the workflow's checkouts would have put there.
type job struct {
	shell
	endpoint string
}

func newJob(t *testing.T) job {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("the workflows need curl")
	}
	j := job{shell: newShell(t)}
	example := filepath.Join(testenv.Root(), "examples", "github-actions", "evals")
	if err := os.CopyFS(filepath.Join(j.dir, "evals"), os.DirFS(example)); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(testenv.Root(), filepath.Join(j.dir, "evalgate-source")); err != nil {
		t.Skip(err)
	}
	return j
}

func (j job) read(name string) string {
	return string(lt.Must(os.ReadFile(filepath.Join(j.dir, name)))(j))
}

// run does a workflow's commands as GitHub does, and returns the names of the steps that failed.
// agentFlags go to the example agent.
func (j job) run(workflow, agentFlags string) (failed []string) {
	var parsed struct {
		Jobs map[string]struct {
			Steps []struct{ Name, If, Run string }
		}
	}
	source := lt.Must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "github-actions", "workflows", workflow)))(j)
	if err := yaml.Unmarshal(source, &parsed); err != nil {
		j.Fatal(err)
	}
	address := freeAddress(j)
	j.write("summary", nil)
	defer func() {
		if pid, err := strconv.Atoi(strings.TrimSpace(j.read("agent.pid"))); err == nil {
			_ = lt.Must(os.FindProcess(pid))(j).Kill()
		}
	}()
	for _, step := range parsed.Jobs["gate"].Steps {
		if step.Run == "" || failed != nil && step.If == "" {
			continue
		}
		cmd := j.program("bash", "-e", "-c", strings.Replace(step.Run, " -addr ", " "+agentFlags+" -addr ", 1))
		cmd.Env = append(cmd.Env, "AGENT_ADDRESS="+address, "EVALGATE_ENDPOINT="+j.endpoint, "NO_PROXY=127.0.0.1",
			"RUNNER_TEMP="+j.dir, "GITHUB_PATH=path", "GITHUB_STEP_SUMMARY=summary",
			"PATH="+filepath.Join(j.dir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
		if out, err := cmd.CombinedOutput(); err != nil {
			j.Logf("%s: %v\n%s", step.Name, err, out)
			failed = append(failed, step.Name)
		}
	}
	return failed
}

func (j job) gatesBothAgents(workflow string) {
	for _, c := range []struct {
		flags, failed, verdict string
		failures               int
	}{{"", "", "PASS", 0}, {"-faulty", "Gate", "FAIL", 5}} {
		if failed := strings.Join(j.run(workflow, c.flags), ", "); failed != c.failed {
			j.Fatalf("with %q, these steps failed: %s", c.flags, failed)
		}
		if !strings.Contains(j.read("summary"), c.verdict) || !strings.Contains(j.read("reports/report.html"), c.verdict+": pull-request") {
			j.Errorf("the reports lack %s:\n%s", c.verdict, j.read("summary"))
		}
		var total junit.Totals
		for _, suite := range lt.Must(junit.Ingest([]byte(j.read("reports/junit.xml"))))(j) {
			total.Tests, total.Failed, total.Error = total.Tests+suite.Totals.Tests, total.Failed+suite.Totals.Failed, total.Error+suite.Totals.Error
		}
		// Two rules, and four trials of two scenarios. The stale price fails one rule and one scenario.
		if total.Tests != 10 || total.Failed != c.failures || total.Error != 0 {
			j.Errorf("with %q, JUnit has %+v", c.flags, total)
		}
	}
}

func TestTheWorkflowGatesWithFiles(t *testing.T) { newJob(t).gatesBothAgents("files.yml") }

func TestTheWorkflowGatesWithAnEndpointsData(t *testing.T) {
	j, home := newJob(t), lt.Open(t)
	stack, good := httptest.NewServer(home.Handler), httptest.NewServer(agent.New(false))
	defer stack.Close()
	defer good.Close()
	j.endpoint = stack.URL
	j.must("--endpoint", stack.URL, "dataset", "create", "market", "--from", "evals/cases.yaml")
	j.must("--endpoint", stack.URL, "dataset", "publish", "market")
	first := home.Wait(home.Client.StartRun(t.Context(), "market", eval.Request{Suite: j.read("evals/stack.yaml"), Agent: good.URL + "/invocations"}))(t)
	j.must("--endpoint", stack.URL, "run", "approve", first.ID)
	j.gatesBothAgents("stack.yml")
}
