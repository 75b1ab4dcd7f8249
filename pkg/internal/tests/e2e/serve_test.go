//go:build e2e

package e2e_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	control "github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/front/serve/servetest"
)

// serve forwards to the stack, as the user, until the test ends.
func (u user) serve() (s servetest.Server) {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), stack.binary("evalgate"), "serve", "--addr=127.0.0.1:0", "--json")
	cmd.Dir, cmd.Env = u.dir, u.env
	printed, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
	if err := json.NewDecoder(printed).Decode(&s); err != nil {
		u.t.Fatal("serve printed no address:", err)
	}
	return s
}

func TestTheConsoleReachesTheStackWithItsToken(t *testing.T) {
	u := newUser(t)
	stack.play(t, &agent{}, "/web")
	u.publish("browsed", 1, 1)
	run, s := ask[eval.Run](u, 0, "eval", u.suite("browsed", "web")), u.serve()
	cookie, _, _ := strings.Cut(servetest.Do(t, "GET", s.Console, "").Header.Get("Set-Cookie"), ";")
	for path, want := range map[string]string{
		"/ui/p/default/": "browsed", "/ui/p/default/datasets/browsed": "s0 turn 0", "/ui/p/default/datasets/browsed/runs": run.ID,
		"/projects/default/read/datasets/browsed/item?id=s0": "s0 turn 0",
	} {
		if got := servetest.Do(t, "GET", s.URL+path, "", "Cookie", cookie); got.Status != http.StatusOK || !strings.Contains(got.Body, want) {
			t.Errorf("%s answered %d without %q: %.500s", path, got.Status, want, got.Body)
		}
		if got := servetest.Do(t, "GET", s.URL+path, ""); got.Status != http.StatusForbidden {
			t.Errorf("without the token, %s answered %d", path, got.Status)
		}
	}
}

func TestAStockAgentCoreClientWorksOnTheStackAsTheUser(t *testing.T) {
	u, ctx := newUser(t), t.Context()
	s := u.serve()
	api := control.New(control.Options{Region: "us-east-1", BaseEndpoint: &s.URL, Credentials: credentials.NewStaticCredentialsProvider(s.Token, "any", "")})
	example := func(id string) types.DataSourceType {
		scenario := map[string]any{"scenario_id": id, "turns": []map[string]string{{"input": "Hello " + id}}}
		return &types.DataSourceTypeMemberInlineExamples{Value: types.InlineExamplesSource{Examples: []document.Interface{document.NewLazyDocument(scenario)}}}
	}
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	created, err := api.CreateDataset(ctx, &control.CreateDatasetInput{DatasetName: new("stock"), Source: example("a")})
	check(created, err)
	check(api.CreateDatasetVersion(ctx, &control.CreateDatasetVersionInput{DatasetId: created.DatasetId}))
	check(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: created.DatasetId, Source: example("b")}))
	check(api.TagResource(ctx, &control.TagResourceInput{ResourceArn: created.DatasetArn, Tags: map[string]string{"team": "pay"}}))
	first, err := api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: created.DatasetId, DatasetVersion: new("1")})
	check(first, err)
	if got := servetest.Do(t, "GET", *first.DownloadUrl, "").Body; !strings.Contains(got, "Hello a") || strings.Contains(got, "Hello b") {
		t.Errorf("version 1 downloads as %s", got)
	}
	u.expectDraft("stock", "Hello a", "Hello b")
	u.exits(0, "stock", "dataset", "list", "--tag", "team=pay")
	if log := ask[[]dataset.LogEntry](u, 0, "dataset", "log", "stock"); log[0].Author != session("administrator") {
		t.Errorf("the last write is by %q", log[0].Author)
	}
	check(api.DeleteDataset(ctx, &control.DeleteDatasetInput{DatasetId: created.DatasetId}))
	u.exits(2, "stock", "dataset", "show", "stock")
}
