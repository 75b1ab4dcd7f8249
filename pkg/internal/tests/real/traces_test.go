//go:build real

package real

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
)

// tracedAgent answers in text alone, so only its spans show its calls. It is a function, or else a server.
type tracedAgent struct {
	name, code, server string
	// calls are those of two turns, where they are not just get_weather twice.
	calls string
	env   []string
}

var tracedAgents = []tracedAgent{
	{name: "pydantic-ai", server: "traced_pydantic.py"},
	{name: "vercel", code: "traced_vercel.ts:reply"},
	{name: "adk", code: "traced_adk.py:reply", env: []string{
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY", "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental",
	}},
	{name: "adk without content", code: "traced_adk.py:reply"},
	{name: "smolagents", code: "traced_smolagents.py:reply", calls: "get_weather, final_answer, get_weather, final_answer"},
	{name: "smolagents in code", code: "traced_smolagents.py:reply_in_code", calls: "get_weather, final_answer, get_weather, final_answer"},
}

func TestTracesOfRealFrameworks(t *testing.T) {
	for _, agent := range tracedAgents {
		t.Run(agent.name, func(t *testing.T) {
			c := clitest.New(t)
			c.Publish("weather",
				`{"scenario_id":"right","turns":[{"input":"What is the weather in Paris?"},{"input":"And in Rome?"}]}`,
				`{"scenario_id":"wrong","turns":[{"input":"What is the weather in Paris?"},{"input":"And in Oslo?"}]}`,
				`{"scenario_id":"crash","turns":[{"input":"What is the weather in Atlantis?"}]}`)
			suite := agent.suite(t)

			run := clitest.JSON[eval.Run](c, 0, "eval", suite, "--id", "right", "--trials", "2")
			var lastReply time.Time
			for _, a := range lt.All(t, c.Client().Attempts(t.Context(), run.ID, eval.AttemptQuery{Transcripts: true})) {
				if a.Transcript.EndedAt.After(lastReply) {
					lastReply = a.Transcript.EndedAt
				}
			}
			t.Logf("the run ended %.1f s after its last reply", run.FinishedAt.Sub(lastReply).Seconds())
			c.Exits(1, []string{"eval", suite, "--id", "wrong"}, "delete_city")
			c.Exits(3, []string{"eval", suite, "--id", "crash"}, "turn 1")
		})
	}
}

// suite starts the agent if it is a server, and returns the path of a suite that gates it.
func (a tracedAgent) suite(t *testing.T) string {
	address, folder := "127.0.0.1:"+freePort(t), workFolder(t)
	env := append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "HF_HUB_OFFLINE=1"}, a.env...)
	where := "code: '" + a.code + "'"
	if a.server != "" {
		where = "url: " + serve(t, env, "python", a.server) + "/invocations, response: $.output"
	}
	for _, setting := range append(append(environment(t), env...), "VIRTUAL_ENV="+tool(t, "python")) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	text := "dataset: weather\nconcurrency: 1\nagent: {" + where + ", traces: {listen: '" + address + "'}}\nevaluators:\n" +
		"- {type: forbidden_tools, tools: [delete_city]}\n- {type: contains, value: 18 degrees}\n" +
		"- {type: trajectory, mode: exact, tools: [" + cmp.Or(a.calls, "get_weather, get_weather") + "]}\n"
	path := filepath.Join(folder, "suite.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
