package cloud_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/tests/testenv"
)

func goTool(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = testenv.Root(), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestProgramsLinkOnlyWhatTheyNeed(t *testing.T) {
	for packages, c := range map[string]struct{ has, lacks string }{
		"./functions/...": {"service/dynamodb", `modernc\.org|aws-cdk-go|jsii|cobra|evalgate/pkg/(cli|internal/local)$|^testing$`},
		"./cmd/evalgate":  {"modernc.org/sqlite", `aws-cdk-go|jsii|service/dynamodb|^testing$`},
		"./pkg/client":    {"net/http", `modernc\.org|aws-cdk-go|aws-sdk-go-v2/service/(s3|dynamodb|bedrock)|huma`},
		"./pkg/dataset ./pkg/eval ./pkg/deployment": {"encoding/json", `github\.com/aws/|modernc\.org`},
	} {
		list := goTool(t, append([]string{"list", "-deps"}, strings.Fields(packages)...)...)
		if found := regexp.MustCompile(`(?m)` + c.lacks).FindString(list); found != "" || !strings.Contains(list, c.has) {
			t.Errorf("%s: links %q, or lacks %s", packages, found, c.has)
		}
	}
}

// BenchmarkStartUp times each function, built for this machine, from its launch until it asks Lambda for an event.
// After `make functions` it also reports the size of what is deployed.
func BenchmarkStartUp(b *testing.B) {
	dir := b.TempDir()
	goTool(b, "build", "-tags", "lambda.norpc", "-o", dir+"/", "./functions/...")
	ready := make(chan struct{})
	runtimeAPI := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ready <- struct{}{}
		<-r.Context().Done()
	}))
	defer runtimeAPI.Close()
	variables, err := deployment.Settings{Bucket: "bucket", Console: &deployment.Console{}}.Environment(regexp.MustCompile(`\$\{Token`))
	programs, listErr := os.ReadDir(dir)
	if err != nil || listErr != nil {
		b.Fatal(err, listErr)
	}
	env := append(testenv.AWS(testenv.Nowhere), "AWS_LAMBDA_RUNTIME_API="+runtimeAPI.Listener.Addr().String())
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	for _, program := range programs {
		b.Run(program.Name(), func(b *testing.B) {
			for b.Loop() {
				cmd, exited := exec.Command(filepath.Join(dir, program.Name())), make(chan error, 1)
				cmd.Env, cmd.Stderr = env, os.Stderr
				if err := cmd.Start(); err != nil {
					b.Fatal(err)
				}
				go func() { exited <- cmd.Wait() }()
				select {
				case err := <-exited:
					b.Fatal("it exited:", err)
				case <-ready:
				}
				_ = cmd.Process.Kill()
				<-exited
			}
			if built, err := os.Stat(filepath.Join(testenv.Root(), "dist", "arm64", program.Name(), "bootstrap")); err == nil {
				b.ReportMetric(float64(built.Size())/1e6, "arm64-MB")
			}
		})
	}
}
