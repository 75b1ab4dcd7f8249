package cost_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/cost"
)

var large = flag.Bool("large", false, "also cost runs of 100,000 and 1,000,000 attempts, which takes minutes")

// As the stack has them.
const (
	workerMB, apiMB = 1769, 1024
	workTime        = 855 * time.Second
	pollEvery       = 3 * time.Second
	// requestTime is allowed for each API request, which takes no time on the test's clock.
	requestTime = 100 * time.Millisecond
)

func TestPricesAreAppliedByTheirUnits(t *testing.T) {
	var u cost.Usage
	u.WriteRecords(1025)
	u.WriteRecords(1, 1024)
	u.ReadRecords(4097)
	u.Invoke(512, 4*time.Second)
	if want := (cost.Usage{WriteUnits: 6, ReadUnits: 2, Invocations: 1, GBSeconds: 2}); u != want {
		t.Errorf("got %+v", u)
	}
	if got := (cost.Usage{Transitions: 1000, BlobWrites: 1000}).Dollars(); got != 0.03 {
		t.Errorf("got $%v", got)
	}
}

// The real runner works on a simulated clock, with an agent that takes from 5 to 15 seconds.
func TestARunCostsUnderTwoCentsAThousandAttempts(t *testing.T) {
	for _, c := range []struct{ scenarios, trials, concurrency int }{{250, 4, 50}, {10_000, 10, 1024}, {10_000, 100, 4096}} {
		attempts := c.scenarios * c.trials
		t.Run(fmt.Sprint(attempts), func(t *testing.T) {
			if attempts > 1000 && !*large {
				t.Skip("add -large")
			}
			synctest.Test(t, func(t *testing.T) {
				m, api := metered(t, c.scenarios)
				suite := fmt.Sprintf("dataset: d@draft\nagent: {url: 'http://127.0.0.1:1'}\ntrials: %d\nconcurrency: %d\nevaluators: [{type: contains, value: ok}]", c.trials, c.concurrency)
				run, err := api.StartRun(t.Context(), "d", eval.Request{Name: "s", Suite: suite})
				for err == nil && run.Status == eval.Running {
					time.Sleep(pollEvery)
					run, err = api.Run(t.Context(), run.ID)
				}
				if err != nil || run.Passed != attempts {
					t.Fatalf("%+v %q: %v", run.Tally, run.Reasons, err)
				}
				synctest.Wait()
				u, took := m.usage, run.FinishedAt.Sub(run.StartedAt)
				t.Logf("concurrency %d, %s, $%.4f, %.0f write units a second, %+v", c.concurrency, took.Round(time.Second), u.Dollars(), float64(u.WriteUnits)/took.Seconds(), u)
				if u.Dollars() > 0.02*float64(attempts)/1000 {
					t.Error("that is too much")
				}
			})
		})
	}
}

// metered returns a client of services that hold the dataset d, and a meter that stands at zero.
func metered(t *testing.T, scenarios int) (*meter, *client.Client) {
	m := &meter{records: map[store.Key]store.Record{}, blobs: map[string][]byte{}}
	d := &machine{t: t, meter: m}
	l, err := local.Open(t.TempDir(), func(c *app.Config) {
		c.Store, c.Pace, c.Driver = store.Store{Records: m, Blobs: meteredBlobs{nil, m}}, runner.CloudPace, d
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	d.runner, l.Runner.Harnesses = l.Runner, &slowAgent{random: rand.New(rand.NewPCG(1, 2))}
	routes := l.Handler
	l.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.count(func(u *cost.Usage) { u.Requests++; u.Invoke(apiMB, requestTime) })
		routes.ServeHTTP(w, r)
	})
	c := l.Client("default")
	_, err = c.CreateDataset(t.Context(), "d", dataset.Spec{})
	var batch dataset.Batch
	for i := 0; i < scenarios && err == nil; i++ {
		batch.Items = append(batch.Items, dataset.Item{Data: fmt.Appendf(nil, `{"scenario_id":"s%d","turns":[{"input":"Hello"}]}`, i)})
		if len(batch.Items) == 250 {
			_, err = c.WriteItems(t.Context(), "d", batch)
			batch.Items = nil
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	m.usage = cost.Usage{}
	return m, c
}

// machine takes the steps as the state machine does.
type machine struct {
	runner.Driver
	*meter
	t      *testing.T
	runner *runner.Runner
}

func (m *machine) Start(_ context.Context, ref runner.Ref) error {
	ctx := m.t.Context()
	step := func(call func() error) {
		began := time.Now()
		if err := call(); err != nil {
			m.t.Error(err)
		}
		m.count(func(u *cost.Usage) { u.Transitions += 4; u.Invoke(workerMB, time.Since(began)) })
	}
	go func() {
		var lanes int
		var working sync.WaitGroup
		step(func() (err error) { lanes, err = m.runner.Plan(ctx, ref); return err })
		for lane := range lanes {
			working.Go(func() {
				for next := (runner.Step{}); !next.Done && !m.t.Failed(); time.Sleep(time.Duration(next.WaitSeconds) * time.Second) {
					step(func() (err error) {
						next, err = m.runner.Work(ctx, runner.Task{Ref: ref, Lane: lane}, time.Now().Add(workTime))
						return err
					})
				}
			})
		}
		working.Wait()
		step(func() error { _, err := m.runner.Finish(ctx, ref); return err })
	}()
	return nil
}

// slowAgent is a harness that only waits: a real one's sockets would hold the simulated clock still.
type slowAgent struct {
	runner.Harness
	mutex  sync.Mutex
	random *rand.Rand
}

func (*slowAgent) Admit(_ string, suite eval.Suite) (eval.Suite, error) { return suite, nil }

func (*slowAgent) Prepare(_ context.Context, _ runner.Job, scenarios iter.Seq2[runner.Candidate, error]) (p runner.Preparation, err error) {
	for _, err = range scenarios {
	}
	return p, err
}

func (a *slowAgent) Open(context.Context, runner.Job, json.RawMessage) (runner.Harness, error) {
	return a, nil
}

func (a *slowAgent) Converse(_ context.Context, _ dataset.Scenario, t *eval.Transcript, until time.Time) error {
	if time.Until(until) < time.Minute { // the default timeout of a turn
		return runner.ErrLater
	}
	a.mutex.Lock()
	wait := time.Duration(5000+a.random.IntN(10_000)) * time.Millisecond
	a.mutex.Unlock()
	*t = eval.Transcript{SessionID: store.NewID(), StartedAt: time.Now(), Turns: []eval.Exchange{{Input: []byte(`"Hello"`), Output: "ok"}}, Stop: eval.StopScript}
	time.Sleep(wait)
	return nil
}

func (*slowAgent) Score(context.Context, dataset.Scenario, eval.Transcript, []eval.Score, time.Time) ([]eval.Score, eval.Spend, error) {
	return []eval.Score{{Evaluator: "contains", Type: "contains", Outcome: eval.Pass}}, eval.Spend{}, nil
}
