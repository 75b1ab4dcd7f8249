package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func TestAFilesNameIsNeverSentAsAPromptOrARubric(t *testing.T) {
	c := newCheckout(t)
	chat := (&attempttest.Chat{Model: func(attempttest.Prompt) attempttest.Answer {
		return attempttest.Answer{Text: `{"reason": "It is brief.", "score": 1}`}
	}}).Start(t)
	eval := func(system, rubric string) []string {
		return []string{"eval", c.File("s.yaml", fmt.Sprintf("dataset: ./cases.csv\ncolumns: {input: question}\n"+
			"agent: {model: m, url: %[1]s, system: '%[2]s'}\njudge: {model: m, url: %[1]s}\n"+
			"evaluators: [{type: rubric, rubric: '%[3]s'}]", chat.URL, system, rubric))}
	}
	c.File("house style.rules", "Be brief.")
	for _, name := range []string{"prompt.md", "prompts/v2.TXT", `.\prompt.md`, "house style.rules"} {
		c.Exits(2, eval(name, "Is it brief?"), "agent.system", "starts with ./")
		c.Exits(2, eval("Be brief.", name), "evaluators[0].rubric", "starts with ./")
	}
	if sent := chat.Bodies(); len(sent) > 0 {
		t.Errorf("the model was sent %s", sent)
	}
	c.Must(eval("/no_think", "Does it cite README.md")...)
}

func TestADatasetThatLooksLikeAFileIsToldHowToNameOne(t *testing.T) {
	c := newCheckout(t)
	for _, name := range []string{"cases.csv", "data/cases.jsonl"} {
		c.Exits(2, []string{"eval", c.File("s.yaml", "dataset: "+name+"\nagent: {url: "+c.agent.URL+"}")}, "write ./"+name)
	}
}

func TestMistakenPathsInColumnsAreNamed(t *testing.T) {
	c := newCheckout(t)
	c.File("tasks.jsonl", `{"task": {"question": "France", "tag": "easy"}, "source": {"tag": "atlas"}, "tag": "x", "reference_output": "Paris"}`)
	eval := func(columns string) []string {
		return []string{"eval", c.File("s.yaml", "dataset: ./tasks.jsonl\nevaluators: [{type: contains}]\nagent: {url: "+c.agent.URL+"}\ncolumns: "+columns)}
	}
	c.Exits(2, eval("{input: task.qestion}"), "task.qestion: is empty, as the row has no such path")
	c.Exits(2, eval("{input: task.question, metadata: [task.tag, source.tag]}"), `task.tag and source.tag would both be the key "tag"`)
	c.Exits(2, eval("{input: task.question, metadata: [tag, source.tag]}"), `tag and source.tag would both be the key "tag"`)
	c.Must(eval("{input: task.question, metadata: [task.tag, task.tag]}")...)
}

func TestOneChatRowIsNotTakenForAListOfItems(t *testing.T) {
	c := newCheckout(t)
	for i, file := range []struct {
		content string
		noted   bool
	}{
		{`{"messages": [{"role": "user", "content": "France"}]}`, false},
		{`{"conversations": [{"from": "human", "value": "France"}]}`, false},
		{`{"conversations": [{"input": "France"}]}`, true},
	} {
		got := c.Exits(0, []string{"dataset", "create", fmt.Sprint("d", i), "--from", c.File("one.jsonl", file.content)})
		if strings.Contains(got.Stderr, "is one object") != file.noted {
			t.Errorf("%s gave the notes %q", file.content, got.Stderr)
		}
	}
}

func TestDoctorShowsTheAgentsRefusalRatherThanAMissingCard(t *testing.T) {
	c := newCheckout(t)
	for _, status := range []int{http.StatusNotImplemented, http.StatusForbidden} {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.WriteHeader(status)
				return
			}
			http.Error(w, "ticket is required", http.StatusUnprocessableEntity)
		}))
		c.Exits(3, []string{"doctor", "--agent", agent.URL}, "ticket is required", "agent.request")
		agent.Close()
	}
}
