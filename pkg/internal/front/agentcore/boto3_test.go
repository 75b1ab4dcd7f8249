//go:build e2e

package agentcore_test

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"evalgate/pkg/internal/front/serve/servetest"
)

func TestBoto3WorksUnchanged(t *testing.T) {
	python := os.Getenv("EVALGATE_E2E_PYTHON")
	if python == "" {
		t.Fatal("EVALGATE_E2E_PYTHON is not set; run `make e2e`")
	}
	servetest.BothWays(t, func(t *testing.T, s servetest.Server) {
		script := exec.CommandContext(t.Context(), python, "testdata/stock_client.py")
		script.Env = append(os.Environ(), "AWS_ENDPOINT_URL_BEDROCK_AGENTCORE_CONTROL="+s.URL, "AWS_ACCESS_KEY_ID="+cmp.Or(s.Token, "anyone"),
			"AWS_DEFAULT_REGION=us-east-1", "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
		out, err := script.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		t.Logf("%s", out)
		const want = `{"scenario_id":"a","turns":[{"input":"changed"}],"metadata":{"order":12345678901234567890123}}` + "\n"
		if got := s.CLI.Must("dataset", "export", "kept"); got != want {
			t.Errorf("evalgate holds %s", got)
		}
	})
}
