package notify_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func waiting(t *testing.T, s *gatetest.Stack) []store.Record {
	records, err := s.Outbox.Store.Records.List(t.Context(), store.Query{Table: store.Runs, Partition: "outbox", Limit: 10})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// run returns once the run has been announced.
func run(t *testing.T, s *gatetest.Stack, code int, flags ...string) eval.Run {
	t.Helper()
	finished := clitest.JSON[eval.Run](s.CLI, code, append([]string{"eval", "support", "--saved", "release"}, flags...)...)
	gatetest.Eventually(t, "the outbox to empty", func() bool { return len(waiting(t, s)) == 0 })
	return finished
}

func TestAVersionIsAnnounced(t *testing.T) {
	s := gatetest.NewStack(t)
	events := s.AWS.Events(eval.VersionPublishedType, "")
	if len(events) != 1 || events[0].Source != "evalgate" {
		t.Fatalf("got %+v", events)
	}
	got := decode[eval.VersionPublished](t, events[0].Detail)
	if got.Origin != (eval.Origin{Deployment: "Test", Project: "default", Dataset: "support"}) || got.Version != 1 || got.Items != 6 || got.Author != gatetest.Developer {
		t.Errorf("got %+v", got)
	}
}

func TestARegressionIsAnnouncedOnceWithNoScenarioText(t *testing.T) {
	s := gatetest.NewStack(t)
	baseline := run(t, s, 0)
	s.Agent.Say("a private answer")
	worse := run(t, s, 1, "--baseline", baseline.ID)
	events, messages := s.AWS.Events(eval.RunFinishedType, worse.ID), s.AWS.Messages(worse.ID)
	if len(events) != 1 || len(messages) != 1 {
		t.Fatalf("got %+v and %+v", events, messages)
	}
	if got := decode[eval.RunFinished](t, events[0].Detail); got.Verdict != eval.Fail || got.Failed != 6 || got.NewlyFailing != 6 || got.Baseline != baseline.ID {
		t.Errorf("got %+v", got)
	}
	m := messages[0]
	if m.Subject != "evalgate FAIL: default/support" || !strings.Contains(m.Text, "Newly failing: 6 (s0") || m.Attributes["verdict"] != "fail" || m.Attributes["trigger"] != "api" {
		t.Errorf("got %+v", m)
	}
	if said := events[0].Detail + m.Text + s.Metrics.String(); strings.Contains(said, "private") {
		t.Errorf("scenario text was sent: %s", said)
	}
}

func TestMetricsAreInTheEmbeddedFormat(t *testing.T) {
	s := gatetest.NewStack(t)
	s.Save("release", "name: 发布")
	run(t, s, 0)
	run(t, s, 0, "--id", "s0")
	type line struct {
		AWS struct {
			Timestamp         int64
			CloudWatchMetrics []struct {
				Namespace  string
				Dimensions [][]string
				Metrics    []struct{ Name string }
			}
		} `json:"_aws"`
		Suite    string
		PassRate *float64
	}
	first, second, _ := strings.Cut(s.Metrics.String(), "\n")
	whole, values := decode[line](t, first), decode[map[string]json.RawMessage](t, first)
	directive := whole.AWS.CloudWatchMetrics[0]
	if directive.Namespace != "evalgate" || len(directive.Metrics) != 3 || *whole.PassRate != 100 || whole.Suite != `\u53d1\u5e03` || time.UnixMilli(whole.AWS.Timestamp).Year() < 2025 {
		t.Errorf("got %s", first)
	}
	for _, name := range append(directive.Dimensions[0], directive.Metrics[0].Name, directive.Metrics[1].Name, directive.Metrics[2].Name) {
		if values[name] == nil {
			t.Errorf("%s has no value in %s", name, first)
		}
	}
	if decode[line](t, second).PassRate != nil {
		t.Errorf("a filtered run has a pass rate: %s", second)
	}
}

func TestAFailedEntryIsRetriedUntilItIsAccepted(t *testing.T) {
	s := gatetest.NewStack(t)
	expect := func(version string, n int) {
		t.Helper()
		if got := s.AWS.Events(eval.VersionPublishedType, `"version":`+version); len(got) != n {
			t.Fatalf("version %s has %d events, want %d", version, len(got), n)
		}
	}
	s.AWS.RejectEntries(2)
	s.Must("dataset", "publish", "support")
	expect("2", 1)

	s.AWS.RejectEntries(100)
	s.Must("dataset", "publish", "support")
	s.Skip(5 * time.Minute)
	if err := s.Outbox.Redeliver(t.Context()); err == nil || !strings.Contains(err.Error(), "InternalFailure") {
		t.Errorf("during the outage: %v", err)
	}
	expect("3", 0)
	s.AWS.RejectEntries(0)
	for range 2 {
		s.Skip(5 * time.Minute)
		if err := s.Outbox.Redeliver(t.Context()); err != nil {
			t.Error(err)
		}
		expect("3", 1)
	}
}

func TestOnlyThePartThatFailedIsSentAgain(t *testing.T) {
	s := gatetest.NewStack(t)
	s.AWS.Deny("sns", true)
	finished := clitest.JSON[eval.Run](s.CLI, 0, "eval", "support", "--saved", "release")
	gatetest.Eventually(t, "the first try", func() bool { return !strings.Contains(string(waiting(t, s)[0].Data), `"detail"`) })
	s.AWS.Deny("sns", false)
	s.Skip(5 * time.Minute)
	if err := s.Outbox.Redeliver(t.Context()); err != nil {
		t.Fatal(err)
	}
	events, messages := s.AWS.Events(eval.RunFinishedType, finished.ID), s.AWS.Messages(finished.ID)
	if metrics := strings.Count(s.Metrics.String(), "\n"); len(events) != 1 || len(messages) != 1 || metrics != 1 {
		t.Errorf("%d events, %d messages and %d lines of metrics", len(events), len(messages), metrics)
	}
}

func TestUndeliverableNoticesHoldUpNoOthers(t *testing.T) {
	s := gatetest.NewStack(t)
	s.AWS.Deny("sns", true)
	var notices []store.Write
	for range 60 {
		notices = append(notices, s.Outbox.RunNotStarted("default", "support", "rule r", "a reason"))
	}
	s.Skip(time.Second)
	notices = append(notices, s.Outbox.VersionPublished(dataset.Dataset{Name: "newer"}, dataset.Version{}))
	if err := s.Outbox.Store.Commit(t.Context(), notices...); err != nil {
		t.Fatal(err)
	}
	s.Skip(5 * time.Minute)
	err := s.Outbox.Redeliver(t.Context())
	if sent := s.AWS.Events(eval.VersionPublishedType, "newer"); len(sent) != 1 || err == nil || !strings.Contains(err.Error(), "60 notice") {
		t.Errorf("sent %+v: %v", sent, err)
	}
}

func TestTheManualNamesEveryFieldOfEveryEvent(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "guide", "schedules.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Events")
	for _, event := range []reflect.Type{reflect.TypeFor[eval.RunFinished](), reflect.TypeFor[eval.RunNotStarted](), reflect.TypeFor[eval.VersionPublished]()} {
		for _, field := range reflect.VisibleFields(event) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && !strings.Contains(section, "`"+name+"`") {
				t.Errorf("%s has the undocumented field %s", event, name)
			}
		}
	}
}
