package dataset_test

import (
	"encoding/json"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// readRow returns the scenario as JSON, or the error's text.
func readRow(columns string, roles dataset.Roles, row string) string {
	read, err := dataset.NewScenarioReader(tableOf(columns), roles)
	if err != nil {
		return err.Error()
	}
	scenario, err := read(dataset.Item{ID: "r", Data: json.RawMessage(row)})
	if err != nil {
		return err.Error()
	}
	return string(jsonval.Encode(scenario)) + strings.Join(scenario.Lacks, ", ")
}

func TestChatRowsAreConversations(t *testing.T) {
	const twoTurns = `"turns":[{"input":"a","expected_response":"b"},{"input":"c"}]`
	for _, c := range []struct {
		column string
		roles  dataset.Roles
		chat   string
		want   string
	}{
		{"messages", dataset.Roles{}, `[{"role":"system","content":"s"},{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`, twoTurns},
		{"conversations", dataset.Roles{}, `[{"from":"gpt","value":"hi"},{"from":"human","value":"a"},{"from":"gpt","value":"b"},{"from":"human","value":"c"}]`, twoTurns},
		{"messages", dataset.Roles{}, `[{"role":"user","content":[{"type":"text","text":"a"}]},{"role":"assistant","content":"wait","tool_calls":[]},` +
			`{"role":"tool","content":"1"},{"role":"assistant","content":"b"},{"role":"assistant","content":null},{"role":"User","content":"c"}]`, twoTurns},
		{"messages", dataset.Roles{}, `"[{\"role\": \"user\", \"content\": \"a\"}]"`, `"turns":[{"input":"a"}]`},
		{"dialog", dataset.Roles{Chat: "dialog"}, `[{"role":"user","content":"a"}]`, `"turns":[{"input":"a"}]`},
		{"dialog", dataset.Roles{Turns: "dialog"}, `[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`, twoTurns},
		{"turns", dataset.Roles{}, `[{"role":"user","content":"a"}]`, `"turns":[{"input":{"role":"user","content":"a"}}]`},
		{"messages", dataset.Roles{}, `[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]}]`, `"multimodal":true`},
		{"messages", dataset.Roles{}, `[{"role":"user","content":"a"},{"role":"asistant","content":"b"}]`, `messages[1]: has the speaker "asistant"`},
		{"messages", dataset.Roles{}, `[{"role":"user","content":"a"},{"role":"assistant","content":[{"type":"audio"}]}]`, "not text"},
		{"messages", dataset.Roles{}, `[{"role":"user","content":""}]`, "messages[0]: is empty"},
		{"messages", dataset.Roles{}, `[{"role":"assistant","content":"b"}]`, "has 0 user messages"},
	} {
		if got := readRow(c.column+":json", c.roles, `{"`+c.column+`":`+c.chat+`}`); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.chat, got, c.want)
		}
	}
}

func TestRolesFollowPaths(t *testing.T) {
	const row = `{"task":{"ask":["a","b"],"user":{"who":"w","wants":"g","mood":"calm","secret":null},"steps":[{"name":"x"},{"name":"y"}],"limit":4},"text":"{\"k\": 1.50}"}`
	actor := &dataset.ActorRoles{Context: "task.user.who", Goal: "task.user.wants", Traits: "task.user.mood", UnknownInfo: "task.user.secret"}
	for _, c := range []struct {
		roles dataset.Roles
		want  string
	}{
		{dataset.Roles{Input: "task.ask.1", ReferenceOutput: "$.text.k"}, `"turns":[{"input":"b","expected_response":"1.50"}]`},
		{dataset.Roles{Turns: "task.ask", ExpectedTrajectory: "task.steps[*].name", Metadata: []string{"task.user.mood", "task.ask[0]"}},
			`"trajectory":[{"name":"x"},{"name":"y"}],"metadata":{"mood":"calm","ask":"a"}}`},
		{dataset.Roles{ActorProfile: actor, MaxTurns: "task.limit"}, `{"id":"r","actor":{"context":"w","goal":"g","traits":{"persona":"calm"}},"max_turns":4,`},
		{dataset.Roles{ActorProfile: actor, Input: "task.ask[0]"}, `"turns":[{"input":"a"}],"actor":`},
		{dataset.Roles{Input: "task.ask.0", Assertions: "task.claims"}, "assertions: task.claims"},
		{dataset.Roles{Input: "task.ask.2"}, "task.ask.2: is empty"},
		{dataset.Roles{Input: "tsk.ask"}, `did you mean "task"`},
		{dataset.Roles{ActorProfile: &dataset.ActorRoles{Goal: "task.user.wants"}}, "needs both context and goal"},
		{dataset.Roles{ActorProfile: actor, Turns: "task.ask"}, "both actor_profile and turns"},
		{dataset.Roles{ActorProfile: actor, ReferenceOutput: "text"}, "no simulated turn has"},
		{dataset.Roles{Input: "text", MaxTurns: "task.limit"}, "bounds a simulated user"},
	} {
		if got := readRow("task:object text:string", c.roles, row); !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %s, want %s", c.roles, got, c.want)
		}
	}
}
