package cli_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/internal/tests/clitest"
)

// fastAPIRoute refuses as FastAPI does: each problem quotes the request, and a strict model names the keys that it lacks.
func fastAPIRoute(t *testing.T, strict bool, keys []string) string {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /ask", func(w http.ResponseWriter, r *http.Request) {
		var request map[string]any
		_ = json.NewDecoder(r.Body).Decode(&request) // what is not an object lacks every key
		var problems []map[string]any
		for _, key := range keys {
			if text, _ := request[key].(string); text == "" {
				problems = append(problems, map[string]any{"type": "missing", "loc": []string{"body", key}, "input": request})
			}
		}
		for _, key := range slices.Sorted(maps.Keys(request)) {
			if strict && !slices.Contains(keys, key) {
				problems = append(problems, map[string]any{"type": "extra_forbidden", "loc": []string{"body", key}, "input": request[key]})
			}
		}
		w.Header().Set("Content-Type", "application/json")
		reply := map[string]any{"answer": starterAnswer}
		if problems != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			reply = map[string]any{"detail": problems}
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL + "/ask"
}

func TestARefusalThatQuotesTheRequestIsNotTakenForAProtocol(t *testing.T) {
	for keys, want := range map[string]string{
		"prompt":                     "response: $.answer",
		"question":                   `request: {question: "{{input}}"}`,
		"user_id session_id message": `request: {message: "{{input}}", session_id: "{{session_id}}", user_id: "{{user_id}}"}`,
		"prompt chat_id":             `request: {chat_id: "{{session_id}}", prompt: "{{input}}"}`,
	} {
		for _, strict := range []bool{false, true} {
			cli := clitest.New(t)
			folder := filepath.Join(cli.Dir, "evals")
			cli.Exits(0, []string{"init", folder, "--agent", fastAPIRoute(t, strict, strings.Fields(keys))}, want)
			cli.Exits(0, []string{"eval", filepath.Join(folder, "suite.yaml")}, "9 passed, 0 failed")
		}
	}
	url := fastAPIRoute(t, true, []string{"utterance"})
	if printed := clitest.New(t).Exits(3, []string{"doctor", "--agent", url}, "write that as agent.request").Stdout; strings.Contains(printed, "Put this") {
		t.Error(printed)
	}
}

func TestAMistakeInAFlagOfDoctorIsNotBlamedOnASuite(t *testing.T) {
	cli := clitest.New(t)
	cli.Exits(2, []string{"doctor", "--agent", "127.0.0.1:1/chat"}, "evalgate: --agent is not a web address")
}
