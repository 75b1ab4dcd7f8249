package serve_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/front/serve"
	"evalgate/pkg/internal/front/serve/servetest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

const (
	list    = "/projects/default/read/datasets"
	console = "/ui/p/default/"
)

func TestTheCommandLineWorksThroughTheServer(t *testing.T) {
	servetest.BothWays(t, func(t *testing.T, s servetest.Server) {
		t.Setenv("EVALGATE_TOKEN", s.Token)
		through := clitest.New(t)
		through.Endpoint = s.URL
		const line = `{"scenario_id":"a b+c/é","turns":[{"input":"hi"}],"n":1.10}` + "\n"
		through.Must("dataset", "create", "support", "--from", through.File("in.jsonl", line))
		if got := through.Must("dataset", "export", "support"); got != line {
			t.Errorf("exported %s", got)
		}
		if got := clitest.JSON[dataset.Dataset](s.CLI, 0, "dataset", "show", "support"); got.Items != 1 {
			t.Errorf("the data behind the server has %d items", got.Items)
		}
		bearer := []string{"Authorization", "Bearer " + s.Token}
		for path, want := range map[string]string{list + "/support/item?id=a+b%2Bc%2F%C3%A9": "1.10", "/openapi.json": "listDatasets", console: "support"} {
			if got := servetest.Do(t, "GET", s.URL+path, "", bearer...); got.Status != 200 || !strings.Contains(got.Body, want) {
				t.Errorf("%s: %d %.200s", path, got.Status, got.Body)
			}
		}
		stale := append(bearer, "If-Match", `"99"`, "Content-Type", "application/json")
		if got := servetest.Do(t, "POST", s.URL+"/projects/default/publish/datasets/support/versions", "{}", stale...); got.Status != http.StatusPreconditionFailed {
			t.Errorf("a stale write: %d %s", got.Status, got.Body)
		}
		if got := servetest.Do(t, "GET", s.URL, "", bearer...); got.Header.Get("Location") != "/ui/" {
			t.Errorf("/ leads to %q", got.Header.Get("Location"))
		}
	})
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := servetest.Start(t, clitest.New(t))
	for _, c := range []struct {
		name, value string
		want        int
	}{
		{"Host", "localhost:9000", 200}, {"Host", "[::1]:9000", 200}, {"Origin", s.URL, 200},
		{"Host", "example.com", 403}, {"Host", "localhost.example.com", 403}, {"Host", "127.0.0.1.example.com:80", 403},
		{"Origin", "http://example.com", 403}, {"Origin", "null", 403}, {"Origin", "http://127.0.0.1:1", 403},
	} {
		for _, path := range []string{list, "/datasets"} {
			if got := servetest.Do(t, "GET", s.URL+path, "", c.name, c.value); got.Status != c.want {
				t.Errorf("%s with %s: %s answered %d, want %d", path, c.name, c.value, got.Status, c.want)
			}
		}
	}
}

func TestForwardingNeedsThisLaunchsToken(t *testing.T) {
	s := servetest.Forwarding(t)
	other := servetest.Start(t, s.CLI)
	link := servetest.Do(t, "GET", s.Console, "")
	cookie, err := http.ParseSetCookie(link.Header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || link.Header.Get("Location") != "/ui/" {
		t.Fatalf("the link answered %+v", link)
	}
	for token, want := range map[string]int{s.Token: 200, other.Token: 403, "": 403} {
		for _, header := range [][]string{
			{"Cookie", cookie.Name + "=" + token},
			{"Authorization", "Bearer " + token},
			{"Authorization", "AWS4-HMAC-SHA256 Credential=" + token + "/20260101/eu-west-1/bedrock-agentcore/aws4_request, Signature=0"},
		} {
			for _, path := range []string{list, "/datasets", "/openapi.json"} {
				if got := servetest.Do(t, "GET", s.URL+path, "", header...); got.Status != want {
					t.Errorf("%s with %q answered %d, want %d: %.200s", path, header, got.Status, want, got.Body)
				}
			}
		}
	}
	for _, url := range []string{s.URL + "/ui/", s.URL + "/?token=" + other.Token, s.URL + "/downloads/x/dataset.jsonl", s.CLI.Endpoint + list} {
		if got := servetest.Do(t, "GET", url, ""); got.Status != 403 || got.Header.Get("Set-Cookie") != "" {
			t.Errorf("%s answered %d", url, got.Status)
		}
	}
	without := clitest.New(t)
	without.Endpoint = s.URL
	without.Exits(2, []string{"dataset", "list"}, "EVALGATE_TOKEN")
}

func TestAStackOutOfReachIsNamed(t *testing.T) {
	c := clitest.New(t)
	c.Endpoint = testenv.Nowhere + "/live"
	s := servetest.Start(t, c)
	if got := servetest.Do(t, "GET", s.URL+list, "", "Authorization", "Bearer "+s.Token); got.Status != 503 || !strings.Contains(got.Body, "could not forward to 127.0.0.1:1") {
		t.Errorf("%d %s", got.Status, got.Body)
	}
}

func TestBadAddressesAreRefused(t *testing.T) {
	c := clitest.New(t)
	c.Exits(2, []string{"serve", "--addr", "0.0.0.0:0"}, "not a loopback address")
	c.Exits(2, []string{"serve", "--addr", "7410"}, "HOST:PORT")
	c.Exits(2, []string{"serve", "--addr", "127.0.0.1:99999"}, "HOST:PORT")
	c.Exits(2, []string{"serve", "--addr", "127.0.0.1:0", "--endpoint", "nonsense"}, "is not an address")
	c.Exits(3, []string{"serve", "--addr", strings.TrimPrefix(servetest.Start(t, c).URL, "http://")}, "pick another port")
}

func TestTheSweepRunsAtLaunchAndDailyEvenAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 49*time.Hour)
		defer cancel()
		sweeps := 0
		serve.Daily(ctx, func(context.Context) error {
			sweeps++
			return errors.New("the disk is busy")
		})
		if sweeps != 3 {
			t.Errorf("%d sweeps in 49 hours", sweeps)
		}
	})
}
