package attempt_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/runner"
)

const (
	agentToken = "sk-live-7f3a9c2e41d8"
	addressKey = "AIzaQ4x9Lm27Zp"
)

// newHome gives the user a settings folder of their own.
func newHome(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
}

// everything returns all that is stored and shown of a run.
func (d *desk) everything(r result) string {
	d.T.Helper()
	var all strings.Builder
	reports := d.T.TempDir()
	_, shown, _ := d.cli("run", "show", r.ID, "--html", reports+"/r.html", "--markdown", reports+"/r.md", "--junit", reports+"/r.xml")
	all.WriteString(r.said + shown + d.Must("run", "export", r.ID) + string(jsonval.Encode(r.attempts)))
	for _, folder := range []string{reports, d.Home} {
		files := 0
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			if packed, notPacked := gzip.NewReader(bytes.NewReader(content)); notPacked == nil {
				content, err = io.ReadAll(packed)
			}
			all.Write(content)
			files++
			return err
		})
		if err != nil || files < 2 {
			d.T.Fatalf("%s has %d files: %v", folder, files, err)
		}
	}
	return all.String()
}

func TestAnEchoedTokenIsMaskedAndStillFailsACheck(t *testing.T) {
	t.Setenv("TOKEN", agentToken)
	d := newDesk(t, twoTurns)
	d.AddModel("judge", approving)
	d.agent.answer = func(w http.ResponseWriter, r request) {
		sent := r.header.Get("Authorization")
		_, _ = fmt.Fprintf(w, `{"output":"<think>%s</think>I was sent %[1]s","calls":[{"name":"log","arguments":{"auth":%[1]q}}]}`, sent)
	}
	const echoing = "agent: {url: AGENT, secret: 'env:TOKEN', response: $.output, tools: $.calls}"
	const noKey = `{type: regex, value: 'sk-live-\w+', not: true}`
	r := d.eval(1, echoing, withJudge, "evaluators: ["+noKey+", {type: equals, value: x}, {type: helpfulness}]")
	equal(t, "the check", r.attempts[0].Scores[0].Outcome, eval.Fail)
	equal(t, "the reply", r.attempts[0].Transcript.Turns[1].Output, "I was sent Bearer [secret]")
	lacks(t, d.everything(r), agentToken[:12])
	lacks(t, d.Prompts("judge")[0].Text(), agentToken)
	lacks(t, d.Run("doctor", d.suite(echoing, "evaluators: ["+noKey+"]")).Stdout, agentToken)

	d.gate(1, "run", "rescore", r.ID, d.suite(echoing, "evaluators: ["+noKey+"]"))
	t.Setenv("TOKEN", "rotated-0123456789")
	contains(t, d.gate(3, "run", "rescore", r.ID, d.suite(echoing, "evaluators: ["+noKey+"]")).attempts[0].Reason, "secret that has changed")
}

func TestAKeyInTheAddressIsSentAndNeverStored(t *testing.T) {
	newHome(t)
	d := newDesk(t, hello)
	var mended atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("api_key") != addressKey || !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		say(w, "you said "+r.URL.RawQuery)
	}))
	defer server.Close()
	keyed := "agent: {url: '" + server.URL + "/chat?v=2&api_key=" + addressKey + "'}"

	broken := d.eval(3, keyed, saysBack)
	equal(t, "the address", broken.Agent, server.URL+"/chat?v=2&api_key=[secret]")
	mended.Store(true)
	retried := d.gate(0, "run", "retry", broken.ID)
	equal(t, "notes of a rescore", len(d.gate(0, "run", "rescore", retried.ID, d.suite(keyed, saysBack)).Rescoring), 0)
	server.Close()
	lacks(t, d.everything(retried)+d.everything(broken)+d.everything(d.eval(3, keyed, saysBack)), addressKey)

	newHome(t)
	_, stdout, stderr := d.cli("run", "retry", broken.ID)
	contains(t, stdout+stderr, "start a new run")
}

func TestAStackKeepsATargetsKeyInItsSettings(t *testing.T) {
	var query atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query.Store(r.URL.RawQuery)
		say(w, "hi")
	}))
	defer server.Close()
	keyed := attempt.New(attempt.Config{Deployed: true, Projects: map[string]deployment.Project{
		"shop": {Targets: map[string]deployment.Target{"web": {URL: server.URL + "?code=" + addressKey}}},
	}})
	admitted, err := keyed.Admit("shop", parse(t, "agent: {target: web}"))
	again, errAgain := keyed.Admit("shop", admitted)
	if err != nil || errAgain != nil || !reflect.DeepEqual(again, admitted) {
		t.Fatalf("admitted %+v, %v; then %+v, %v", admitted.Agent, err, again.Agent, errAgain)
	}
	lacks(t, string(jsonval.Encode(admitted)), addressKey)
	if _, err := keyed.Admit("another", admitted); fault.CodeOf(err) != fault.Forbidden {
		t.Errorf("another project got %v", err)
	}
	h, err := keyed.Open(t.Context(), runner.Job{Project: "shop", Suite: admitted}, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	if err := h.Converse(t.Context(), greeting, &eval.Transcript{}, time.Time{}); err != nil {
		t.Fatal(err)
	}
	equal(t, "the query", query.Load(), any("code="+addressKey))
}
