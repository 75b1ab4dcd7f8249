package function_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/serve/servetest"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

const onlyFromAFile = "runs only from a suite file"

// marksItsImport leaves a file beside itself as soon as it is loaded.
const marksItsImport = `
import pathlib
pathlib.Path(__file__).with_name("imported").touch()

def f(call):
    raise OSError("down")
`

func (d desk) checkNothingWasImported() {
	d.t.Helper()
	if _, err := os.Stat(filepath.Join(d.Dir, "imported")); err == nil {
		d.t.Error("the code was loaded")
	}
}

func expectRefusal(t *testing.T, what string, err error) {
	t.Helper()
	if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), onlyFromAFile) {
		t.Errorf("%s gave %v", what, err)
	}
}

func serverOf(d desk) *client.Client {
	server := servetest.Start(d.t, d.CLI)
	return lt.Must(client.New(server.URL, client.WithToken(server.Token)))(d.t)
}

func TestCodeIsRefusedUnlessTheCommandReadItsSuiteFromAFile(t *testing.T) {
	d := newDesk(t, "a")
	code, agent := "code: '"+d.File("own.py", marksItsImport)+":f'", echoAgent(t)
	plain := d.eval(0, agent, "evaluators: [{type: contains, value: a}]")
	server := servetest.Start(t, d.CLI)
	t.Setenv("EVALGATE_TOKEN", server.Token)
	clients := map[string]*client.Client{
		"the API":      lt.Must(client.New(server.URL, client.WithToken(server.Token)))(t),
		"a Go program": d.Client(),
	}
	for _, settings := range []string{
		"agent: {" + code + "}", agent + "\nsetup: {" + code + "}", agent + "\nteardown: {" + code + "}",
		agent + "\nevaluators: [{type: code, " + code + "}]",
	} {
		// The request says what the command line would.
		request := eval.Request{Suite: "dataset: d\n" + settings, Files: map[string]string{eval.SuiteFolder: d.Dir}}
		for name, c := range clients {
			_, err := c.StartRun(t.Context(), "d", request)
			expectRefusal(t, "a run through "+name, err)
			if strings.Contains(settings, "evaluators") {
				_, err = c.RescoreRun(t.Context(), plain.ID, request)
				expectRefusal(t, "a rescore through "+name, err)
			}
		}
		d.Exits(2, []string{"suite", "put", d.suite(settings)}, onlyFromAFile)
		d.Exits(2, []string{"eval", d.suite(settings), "--endpoint", server.URL}, onlyFromAFile)
	}
	d.checkNothingWasImported()
}

func TestAServerDoesNotRepeatARunThatHasCode(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "a")
	d.File("own.py", marksItsImport)
	run := d.eval(3, "agent: {code: 'own.py:f'}", saysOK)
	if err := os.Remove(filepath.Join(d.Dir, "imported")); err != nil {
		t.Fatal(err)
	}
	_, err := serverOf(d).RetryRun(t.Context(), run.ID)
	expectRefusal(t, "a retry", err)
	d.checkNothingWasImported()
}

func TestAStackCallsOnlyWhatTheProjectLists(t *testing.T) {
	const (
		secret   = "arn:aws:secretsmanager:us-east-1:123456789012:secret:hooks-AbCdEf"
		teardown = "arn:aws:lambda:us-east-1:123456789012:function:teardown"
	)
	w, aws := newWorld(t, "a-long-hook-token"), attempttest.Start(t)
	aws.AddSecret(secret, "a-long-hook-token")
	aws.AddFunction(teardown, func(event json.RawMessage) (string, error) {
		var c call
		err := json.Unmarshal(event, &c)
		return w.answer("/teardown", c), err
	})
	stack := lt.Open(t, func(c *app.Config) {
		c.AWS, c.Deployed, c.Code = aws.Config, true, true
		c.Projects = map[string]deployment.Project{
			"default": {
				Targets:   map[string]deployment.Target{"shop": {URL: w.URL + "/agent"}},
				Functions: []deployment.Function{{URL: w.URL + "/setup", Secret: secret}, {URL: w.URL + "/score", Secret: secret}, {Lambda: teardown}},
			},
			"other": {Functions: []deployment.Function{{URL: w.URL + "/others"}}},
		}
	})
	stack.Publish(t, "d", []dataset.Item{lt.Scenario("a", "one", "two")})
	start := func(lines ...string) (eval.Run, error) {
		request := eval.Request{Suite: "dataset: d\n" + strings.Join(lines, "\n"), Files: map[string]string{eval.SuiteFolder: t.TempDir()}}
		return stack.Client.StartRun(t.Context(), "d", request)
	}

	run := stack.Wait(start(w.agent(), "setup: {url: "+w.URL+"/setup}", "teardown: {lambda: '"+teardown+"'}",
		"evaluators: [{type: cel, expression: 'state.orders == 2'}, {type: http, url: "+w.URL+"/score}]"))(t)
	if run.Verdict != eval.Pass {
		t.Errorf("with all listed, the run is %+v", run)
	}
	const target, unlisted = "agent: {target: shop}\n", "projects.default.functions"
	for settings, want := range map[string]string{
		target + "setup: {url: " + w.URL + "/others}":                              unlisted,
		target + "setup: {url: '" + w.URL + "/setup?more'}":                        unlisted,
		target + "teardown: {lambda: teardown}":                                    unlisted,
		target + "evaluators: [{type: http, url: " + w.URL + "/agent}]":            unlisted,
		target + "setup: {url: " + w.URL + "/setup, secret: 'env:AWS_REGION'}":     "send this secret",
		target + "setup: {url: " + w.URL + "/setup, timeout: 13m}":                 "13 minutes",
		target + "setup: {code: 'own.py:f'}":                                       onlyFromAFile,
		"agent: {target: shop, traces: {listen: '127.0.0.1:" + freePort(t) + "'}}": "a deployed stack has none",
	} {
		if _, err := start(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", settings, err, want)
		}
	}
}
