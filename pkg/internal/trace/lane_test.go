package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/sqlite"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/cloudwatch"
	"evalgate/pkg/internal/trace/tracetest"
)

// lanes are those of one run, on a simulated clock. They share nothing but a store.
type lanes struct {
	rig
	store   store.Store
	seconds atomic.Int64
}

func newLanes(t *testing.T) *lanes {
	db, err := sqlite.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	l := &lanes{rig: newRig(t), store: db.Store()}
	l.Now = func() time.Time { return noon.Add(time.Duration(l.seconds.Load()) * time.Second) }
	l.Put(spansGroup, noon)
	return l
}

func (l *lanes) lane(number int) trace.Lane {
	return trace.Lane{Store: l.store, Key: store.Key{Table: store.Runs, Partition: "dataset", Sort: "run"}, Number: number}
}

// ended returns a conversation of a lane that ends now, a second after it began.
func (l *lanes) ended(lane int) *eval.Transcript {
	t := finished(fmt.Sprintf("evalgate-%s-%s", l.lane(lane).Stamp(), store.NewID()), 1)
	t.StartedAt, t.EndedAt = l.Now().Add(-time.Second), l.Now()
	t.Turns[0].StartedAt = t.StartedAt
	return t
}

// pass is one invocation of a lane. It returns the conversations that wait on.
func (l *lanes) pass(lane int, ts ...*eval.Transcript) (waiting []*eval.Transcript, _ error) {
	settings, err := config.LoadDefaultConfig(l.Context(), config.WithRetryMaxAttempts(1))
	if err != nil {
		return nil, err
	}
	c := trace.NewCollector(cloudwatch.New(settings), []string{spansGroup}, 0)
	c.Now = l.Now
	c.Share(l.lane(lane))
	ready, err := c.Collect(l.Context(), ts)
	for i := range ready {
		if !ready[i] {
			waiting = append(waiting, ts[i])
		}
	}
	return waiting, err
}

// await passes every ten seconds, and returns when the conversation was ready.
func (l *lanes) await(lane int, t *eval.Transcript) time.Duration {
	l.Helper()
	for ; l.seconds.Load() < 3600; l.seconds.Add(10) {
		if waiting, err := l.pass(lane, t); err != nil {
			l.Fatal(err)
		} else if waiting == nil {
			return l.Now().Sub(t.EndedAt)
		}
	}
	l.Fatal("it was never ready")
	return 0
}

// simulate has every lane end a conversation each minute, and pass every 20 seconds, a quarter of them at once.
func (l *lanes) simulate(count int, length, lag time.Duration) (longest time.Duration) {
	var all, travelling []*eval.Transcript
	waiting := make([][]*eval.Transcript, count)
	for tick := 0; l.Now().Sub(noon) < length || slices.Concat(waiting...) != nil; tick++ {
		l.seconds.Add(5)
		for ; len(travelling) > 0 && l.Now().Sub(travelling[0].EndedAt) >= lag; travelling = travelling[1:] {
			t := travelling[0]
			l.Put(spansGroup, t.StartedAt, research(t.SessionID, t.StartedAt).Unified(tracetest.Strands)...)
		}
		var passes sync.WaitGroup
		for lane := range count {
			if lane%12 == tick%12 && l.Now().Sub(noon) < length {
				t := l.ended(lane)
				all, travelling, waiting[lane] = append(all, t), append(travelling, t), append(waiting[lane], t)
			}
			if lane%4 == tick%4 && waiting[lane] != nil {
				longest = max(longest, l.Now().Sub(waiting[lane][0].EndedAt))
				passes.Go(func() {
					var err error
					if waiting[lane], err = l.pass(lane, waiting[lane]...); err != nil {
						l.Error(err)
					}
				})
			}
		}
		passes.Wait()
	}
	for _, t := range all {
		if describe(t.Calls()) != researchCalls {
			l.Fatalf("session %s has the calls %s: %s", t.SessionID, describe(t.Calls()), t.ToolsNote)
		}
	}
	return longest
}

// The log has the figures of docs/reference/cost.md.
func TestSixtyFourLanesStayWithinTheRatesAndReadEachMinuteAFewTimes(t *testing.T) {
	for _, lag := range []time.Duration{10 * time.Second, time.Minute, 3 * time.Minute} {
		t.Run(lag.String(), func(t *testing.T) {
			l := newLanes(t)
			longest := l.simulate(64, 10*time.Minute, lag)
			used, took := l.Usage(), l.Now().Sub(noon)
			t.Logf("%s: %d queries read %s, %.1f times the run; the longest wait was %s",
				took, used.Queries, used.Read, used.Read.Seconds()/took.Seconds(), longest)
			if used.Throttled > 0 || used.Read > 5*took {
				t.Errorf("in %s: %+v", took, used)
			}
		})
	}
}

func TestUsingOneLookTwiceShowsNoQuiet(t *testing.T) {
	l := newLanes(t)
	old := l.ended(0) // its long window puts the next look off
	l.seconds.Store(100)
	young := l.ended(1)
	l.Put(spansGroup, young.StartedAt, research(young.SessionID, young.StartedAt).Unified(tracetest.Strands)...)
	if _, err := l.pass(0, old); err != nil {
		t.Fatal(err)
	}
	for _, seconds := range []int64{100, 120} {
		l.seconds.Store(seconds)
		if waiting, err := l.pass(1, young); err != nil || waiting == nil || young.Arrival.Records == 0 || l.Usage().Queries != 1 {
			t.Fatalf("at %d s, after %+v: %+v, %v", seconds, l.Usage(), young, err)
		}
	}
	if l.await(1, young); describe(young.Calls()) != researchCalls {
		t.Errorf("got %+v", young)
	}
}

func TestALaneFindsTheSpansOfAnAgentWhoseClockIsBehind(t *testing.T) {
	l := newLanes(t)
	got := l.ended(3)
	start := got.StartedAt.Add(-90 * time.Second)
	l.Put(spansGroup, start, research(got.SessionID, start).Unified(tracetest.Strands)...)
	if l.await(3, got); describe(got.Calls()) != researchCalls {
		t.Errorf("got %+v", got)
	}
}

func TestALaneFindsSpansThatHaveOnlyTheirTracesID(t *testing.T) {
	l := newLanes(t)
	got := l.ended(63)
	for i, record := range research(got.SessionID, got.StartedAt).Unified(tracetest.Strands) {
		if i > 0 {
			record = []byte(strings.ReplaceAll(strings.ReplaceAll(string(record), `"session.id"`, `"other"`), got.SessionID, "other"))
		}
		l.Put(spansGroup, got.StartedAt, record)
	}
	if l.await(63, got); describe(got.Calls()) != researchCalls {
		t.Errorf("got %+v", got)
	}
}

func TestWhatStopsOneLanesLookReachesEveryLane(t *testing.T) {
	l := newLanes(t)
	first, second := l.ended(0), l.ended(1)
	l.Refuse("StartQuery", "AccessDeniedException")
	if _, err := l.pass(0, first); fault.CodeOf(err) != fault.Forbidden {
		t.Errorf("got %v", err)
	}
	l.Refuse("StartQuery", "ThrottlingException")
	if waited := l.await(0, first); waited < 3*trace.DefaultWait {
		t.Errorf("gave up after %s", waited)
	}
	l.Refuse("StartQuery", "")
	if waiting, err := l.pass(1, second); err != nil || waiting != nil {
		t.Fatalf("%d wait: %v", len(waiting), err)
	}
	l.wantUnavailable(second, "ThrottlingException")
}

func TestALaneAsksByIDForASessionWithoutItsStamp(t *testing.T) {
	l, got := newLanes(t), finished("evalgate-earlier", 1)
	l.Put(spansGroup, noon, research(got.SessionID, noon).Unified(tracetest.Strands)...)
	if l.await(0, got); describe(got.Calls()) != researchCalls {
		t.Errorf("got %+v", got)
	}
}
