package monitor_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"pgregory.net/rapid"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/automation/monitor"
	"evalgate/pkg/internal/datasets/capture"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
	"evalgate/pkg/internal/trace/tracetest"
)

// withLogs gives a stack's monitors logs to read, and returns a wait group of the jobs that its triggers start.
func withLogs(t *testing.T, s *gatetest.Stack, logs *cloudwatchtest.Logs) *sync.WaitGroup {
	server := httptest.NewServer(logs)
	t.Cleanup(server.Close)
	s.Config.AWS = func(ctx context.Context) (aws.Config, error) { return (&attempttest.AWS{URL: server.URL}).Config(ctx) }
	var jobs sync.WaitGroup
	s.Jobs.Start = func(_ context.Context, ref job.Ref) error {
		jobs.Go(func() {
			if err := s.Jobs.Run(t.Context(), ref); err != nil {
				t.Error(err)
			}
		})
		return nil
	}
	return &jobs
}

func TestAScheduleScoresEachWindowOnceAndMakesUpForOneThatFailed(t *testing.T) {
	s, logs := gatetest.NewStack(t), &cloudwatchtest.Logs{}
	jobs := withLogs(t, s, logs)
	s.Must("suite", "put", s.File("production.yaml", "dataset: support\nevaluators: [{type: pii}]"))
	s.Exits(2, []string{"schedule", "create", "support", "production", "--rate=1 hour"}, "agent")
	for range 2 {
		s.Must("schedule", "create", "support", "production", "--rate=1 hour", "--log-group=spans")
	}
	say := func(session string, minutes int, output string) {
		said := turn(session, "Question of "+session, output)
		said.Start = noon.Add(time.Duration(minutes) * time.Minute)
		logs.Put("spans", said.Start, said.Unified(tracetest.Strands)...)
	}
	fire := func(hour int) eval.Run {
		var firing deployment.Firing
		if err := json.Unmarshal(gatetest.Payload(s.AWS.Schedules()[0].Target.Input, noon.Add(time.Duration(hour)*time.Hour)), &firing); err != nil {
			t.Fatal(err)
		}
		var twice sync.WaitGroup
		for range 2 {
			twice.Go(func() {
				if err := s.Schedules.Fire(t.Context(), deployment.Binding{Project: "default"}, firing); err != nil {
					t.Error(err)
				}
			})
		}
		twice.Wait()
		jobs.Wait()
		return s.Runs()[0]
	}
	say("first", 10, "ana@example.com")
	if run := fire(1); run.Failed != 1 || run.Monitor.Staged != 1 || run.Author != gatetest.Developer || !strings.HasPrefix(run.Trigger, "schedule production") {
		t.Fatalf("got %+v", run)
	}
	if len(s.AWS.Events(eval.RunFinishedType, `"verdict":"fail"`)) != 1 || !strings.Contains(s.Metrics.String(), `"PassRate":0`) {
		t.Errorf("the events are %+v, and the metrics %s", s.AWS.Events(eval.RunFinishedType, ""), s.Metrics.String())
	}
	say("late", 20, "Hello")
	say("second", 70, "Hello")
	logs.Refuse("StartQuery", "AccessDeniedException")
	if run := fire(5); run.Verdict != eval.Error {
		t.Fatalf("got %+v", run)
	}
	logs.Refuse("StartQuery", "")
	last := fire(6)
	if fire(2); last.Tally != (eval.Tally{Passed: 2}) || len(s.Runs()) != 3 {
		t.Errorf("%d runs, the last with %+v", len(s.Runs()), last.Tally)
	}
	s.Exits(0, []string{"schedule", "list", "support"}, last.ID)

	s.Must("run", "delete", last.ID, "--yes")
	if run := fire(7); run.Attempts != 0 || !strings.Contains(strings.Join(run.Notes, ""), "previous run is gone") {
		t.Errorf("got %+v", run)
	}
	s.Must("suite", "delete", "support", "production")
	if fire(8); len(s.AWS.Events(eval.RunNotStartedType, "no saved suite")) != 1 {
		t.Error("nobody was told that the suite is gone")
	}
}

func TestTheStacksOwnScheduleMonitorsWhatItsSettingsSay(t *testing.T) {
	s, logs := gatetest.NewStack(t), &cloudwatchtest.Logs{}
	jobs := withLogs(t, s, logs)
	logs.Put("spans", noon, greetings(1)[0].Unified(tracetest.Strands)...)
	s.Must("suite", "put", s.File("production.yaml", "dataset: support\nevaluators: [{type: pii}]"))
	spec := eval.ScheduleSpec{Name: "hourly", Suite: "production", Monitor: &eval.ScheduledMonitor{LogSource: eval.LogSource{LogGroups: []string{"spans"}}}}
	s.Schedules.InStack = map[string][]eval.Schedule{"default": {{ScheduleSpec: spec, Dataset: "support", InStack: true}}}
	firing := deployment.Firing{Dataset: "support", Suite: "release", Schedule: "hourly", Time: "2025-03-01T13:00:00Z"}
	if err := s.Schedules.Fire(t.Context(), deployment.Binding{Project: "default", Caller: gatetest.Privacy}, firing); err != nil {
		t.Fatal(err)
	}
	jobs.Wait()
	if run := s.Runs()[0]; run.Suite != "production" || run.Passed != 1 || run.Author != gatetest.Privacy {
		t.Errorf("got %+v", run)
	}
}

func TestTheRightToRunDoesNotScheduleAMonitor(t *testing.T) {
	s := gatetest.NewStack(t)
	body := `{"name":"m","suite":"release","rate":"1 hour","monitor":{"log_groups":["spans"]}}`
	response, err := http.Post(s.Endpoint+"/projects/default/run/datasets/support/schedules", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusForbidden || len(s.AWS.Schedules()) > 0 {
		t.Errorf("got %s", response.Status)
	}
}

// arrivals is logs whose records show up some time after they were written. It answers at once, which the property needs.
type arrivals struct {
	now     time.Time
	records []arrival
}

type arrival struct {
	session          string
	written, arrives time.Time
	record           json.RawMessage
}

func (l *arrivals) each(in trace.Window, visit func(arrival)) {
	for _, a := range l.records {
		if !a.arrives.After(l.now) && !a.written.Before(in.From) && !a.written.After(in.To) {
			visit(a)
		}
	}
}

func (l *arrivals) Sessions(_ context.Context, in trace.Window, _ int) (ids []string, _ error) {
	l.each(in, func(a arrival) { ids = append(ids, a.session) })
	return ids, nil
}

func (l *arrivals) Records(_ context.Context, in trace.Window, ids []string, each func(json.RawMessage)) error {
	l.each(in, func(a arrival) {
		if slices.Contains(ids, a.session) {
			each(a.record)
		}
	})
	return nil
}

func TestEveryTurnIsScoredOnceHoweverSpansAndFiringsArrive(t *testing.T) {
	h, logs, datasets := localtest.Open(t), &arrivals{}, 0
	monitors := &monitor.Service{
		Store: h.Config.Store, Catalog: h.Catalog, Runner: h.Runner, Now: time.Now,
		Captures: &capture.Service{Store: h.Config.Store, Jobs: h.Jobs, Review: h.Review},
	}
	testenv.Check(t, 15, func(rt *rapid.T) {
		datasets++
		name, want := fmt.Sprint("d", datasets), map[string]int{}
		localtest.Must(h.Client.CreateDataset(t.Context(), name, dataset.Spec{}))(rt)
		minutes := func(most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(rt, "minutes")) * time.Minute
		}
		logs.records = nil
		for i := range rapid.IntRange(1, 12).Draw(rt, "turns") {
			said := turn(fmt.Sprint("s", rapid.IntRange(0, 4).Draw(rt, "session")), fmt.Sprint("Question ", i), "Hello", "lookup")
			said.Start, want[said.Input] = noon.Add(minutes(300)+time.Duration(i)*time.Second), 1
			spans, events := said.Split(tracetest.Strands)
			for _, records := range [][]json.RawMessage{spans, events} {
				arrives := said.Start.Add(minutes(120))
				for _, record := range records {
					logs.records = append(logs.records, arrival{said.Session, said.Start, arrives, record})
				}
			}
		}
		got, runs := map[string]int{}, map[string]bool{}
		for due := noon; due.Before(noon.Add(12 * time.Hour)); due = due.Add(30*time.Minute + minutes(150)) {
			f := monitor.Firing{Series: "hourly", Due: due}
			f.Suite, f.LogGroups = "dataset: "+name+"\nevaluators: [{type: pii}, {type: forbidden_tools, tools: [wipe]}]", []string{"spans"}
			for i := range rapid.IntRange(1, 2).Draw(rt, "deliveries") {
				logs.now = due.Add(time.Duration(i) * time.Minute)
				task := &job.Task{Target: catalog.Target{Project: "default", Name: name}}
				runs[localtest.Must(monitors.Next(t.Context(), task, logs, f))(rt).ID] = true
			}
		}
		for id := range runs {
			for _, a := range localtest.All(rt, h.Client.Attempts(t.Context(), id, eval.AttemptQuery{Transcripts: true})) {
				for _, exchange := range a.Transcript.Turns {
					got[cmp.Or(a.Reason, jsonval.Text(exchange.Input))]++
				}
			}
		}
		if !maps.Equal(got, want) {
			rt.Fatalf("scored %v, want %v", got, want)
		}
	})
}

func BenchmarkMonitorOfAThousandConversations(b *testing.B) {
	h := localtest.Open(b)
	localtest.Must(h.Client.CreateDataset(b.Context(), "support", dataset.Spec{}))(b)
	var records []json.RawMessage
	for i := range 1000 {
		records = append(records, turn(fmt.Sprint("s", i), fmt.Sprint("Who has order ", i), fmt.Sprintf("user%d@example.com", i), "lookup").Unified(tracetest.Strands)...)
	}
	content := string(jsonval.Array(records))
	for b.Loop() {
		files := []client.SpanFile{{Name: "spans.json", Content: strings.NewReader(content), Size: int64(len(content))}}
		run := localtest.Must(h.Client.MonitorFiles(b.Context(), "support", files, eval.Monitor{Suite: "dataset: support\nevaluators: [{type: pii}]"}))(b)
		if run.Failed != 1000 {
			b.Fatalf("got %+v", run.Tally)
		}
	}
}
