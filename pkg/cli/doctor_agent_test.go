package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/internal/tests/clitest"
)

const starterAnswer = "We open at 9, and order 1042 is on its way."

// agentTaking serves an agent that refuses, as FastAPI does, a request without the key. It counts the turns that it took.
func agentTaking(t *testing.T, key, contentType, reply string) (url string, turns *atomic.Int32) {
	turns = new(atomic.Int32)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /chat", func(w http.ResponseWriter, r *http.Request) {
		var request map[string]json.RawMessage
		if json.NewDecoder(r.Body).Decode(&request) != nil || request[key] == nil {
			http.Error(w, `{"detail":[{"type":"missing","loc":["body","`+key+`"]}]}`, http.StatusUnprocessableEntity)
			return
		}
		turns.Add(1)
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, reply)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL + "/chat", turns
}

func TestInitWithAnAgentGivesAFirstResultInOneMoreCommand(t *testing.T) {
	for want, c := range map[string]struct{ key, contentType, reply string }{
		"protocol: vercel": {"messages", "text/event-stream",
			`data: {"type":"text-delta","delta":"` + starterAnswer + `"}` + "\n\n" + `data: {"type":"finish"}` + "\n\n"},
		"response: $.output\n  tools: $.tool_calls":                   {"prompt", "application/json", `{"output":"` + starterAnswer + `","tool_calls":[]}`},
		`request: {question: "{{input}}"}` + "\n  response: $.answer": {"question", "application/json", `{"answer":"` + starterAnswer + `"}`},
	} {
		cli := clitest.New(t)
		url, turns := agentTaking(t, c.key, c.contentType, c.reply)
		cli.Exits(0, []string{"doctor", "--agent", url}, starterAnswer, "agent:\n  url: "+url+"\n  "+want+"\n")
		if turns.Load() != 1 {
			t.Errorf("%s: the agent took %d messages, want 1", want, turns.Load())
		}
		commands := strings.Split(cli.Must("init", filepath.Join(cli.Dir, "evals"), "--agent", url), "  evalgate ")[1:]
		if len(commands) != 1 {
			t.Fatalf("init printed the commands %q", commands)
		}
		cli.Exits(0, strings.Fields(commands[0]), "9 passed, 0 failed")
	}
}

func TestAnAgentThatIsNotUnderstoodGetsNoSettings(t *testing.T) {
	for want, c := range map[string]struct{ key, path, reply string }{
		"set agent.request and agent.response by hand": {"prompt", "", `{"data":{"said":"hi"}}`},
		"write that as agent.request":                  {"utterance", "", "hi"},
		"the agent's own client is given":              {"prompt", "/misspelt", "hi"},
		"reported an error":                            {"prompt", "", `{"output":"hi","error":"no model"}`},
	} {
		cli := clitest.New(t)
		url, _ := agentTaking(t, c.key, "application/json", c.reply)
		if printed := cli.Exits(3, []string{"doctor", "--agent", url + c.path}, want).Stdout; strings.Contains(printed, "Put this") {
			t.Error(printed)
		}
		folder := filepath.Join(cli.Dir, "evals")
		cli.Exits(3, []string{"init", folder, "--agent", url + c.path}, "Nothing was written")
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s: init made its folder", want)
		}
	}
}

func TestDoctorSendsASecretAndPrintsOnlyItsName(t *testing.T) {
	const token = "token-of-the-shop"
	t.Setenv("SHOP_TOKEN", token)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "Hello.")
	}))
	defer server.Close()
	cli := clitest.New(t)
	cli.Exits(3, []string{"doctor", "--agent", server.URL}, "401")
	args := []string{"doctor", "--agent", server.URL, "--secret", "env:SHOP_TOKEN", "--secret-header", "X-Key"}
	if r := cli.Exits(0, args, "secret: env:SHOP_TOKEN", `secret_header: "X-Key"`); strings.Contains(r.Stdout+r.Stderr, token) {
		t.Error(r.Stdout)
	}
}

func TestDoctorRefusesFlagsThatDoNotGoTogether(t *testing.T) {
	cli := clitest.New(t)
	cli.Exits(2, []string{"doctor"}, "give a suite file, or an agent's address")
	cli.Exits(2, []string{"doctor", "--agent", "http://127.0.0.1:1", "--id", "a"}, "give the suite file")
	cli.Exits(2, []string{"doctor", "--agent", "127.0.0.1:1"}, "--agent")
}
