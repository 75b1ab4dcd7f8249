package stepfn_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/runs/runner/stepfn"
	"evalgate/pkg/internal/store/storetest"
)

func TestARunHasOneExecutionWhoseEndIsNoticed(t *testing.T) {
	statuses := map[string]string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Name, ExecutionArn string }
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil || len(in.Name) > 80 {
			t.Errorf("request %+v: %v", in, err)
		}
		started := "arn:aws:states:us-east-1:123456789012:execution:runs:" + in.Name
		switch {
		case in.Name != "" && statuses[started] == "":
			statuses[started] = "RUNNING"
			fmt.Fprint(w, `{}`)
		case in.Name != "":
			http.Error(w, `{"__type":"ExecutionAlreadyExists"}`, http.StatusBadRequest)
		case statuses[in.ExecutionArn] == "":
			http.Error(w, `{"__type":"ExecutionDoesNotExist"}`, http.StatusBadRequest)
		default:
			fmt.Fprintf(w, `{"status":%q}`, statuses[in.ExecutionArn])
		}
	}))
	defer server.Close()
	driver := stepfn.New(storetest.Config(t, server.URL), "arn:aws:states:us-east-1:123456789012:stateMachine:runs")
	ref := runner.Ref{UID: strings.Repeat("u", 20), Run: strings.Repeat("n", 64) + "-20260101000000-abcdefgh"}
	expect := func(want string) {
		t.Helper()
		if reason, gone, err := driver.Gone(t.Context(), ref); err != nil || gone != (want != "") || !strings.Contains(reason, want) {
			t.Errorf("got %q, %v, %v; want %q", reason, gone, err, want)
		}
	}

	expect("never started")
	for range 2 {
		if err := driver.Start(t.Context(), ref); err != nil || len(statuses) != 1 {
			t.Fatalf("executions %v: %v", statuses, err)
		}
	}
	expect("")
	for arn := range statuses {
		statuses[arn] = "TIMED_OUT"
	}
	expect("TIMED_OUT")
}
