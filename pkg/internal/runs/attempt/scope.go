package attempt

import (
	"context"
	"slices"
	"sync"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/function"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/trace"
)

// scope is what a run holds on this machine from its preparation to its end: interpreters, a port for spans,
// and what its lanes have in common.
type scope struct {
	mutex     sync.Mutex
	functions *function.Host
	receiver  *receiver
	common    *common
}

type scopeKey struct{}

// Scope returns the context in which to drive one run on this machine. The harnesses that are opened in it share their
// interpreters and their port, until end is called. A suite that needs either cannot be opened outside one.
func (hs *Harnesses) Scope(ctx context.Context) (_ context.Context, end func()) {
	sc := &scope{}
	return context.WithValue(ctx, scopeKey{}, sc), func() {
		if sc.functions != nil {
			sc.functions.Close()
		}
		if sc.receiver != nil {
			hs.receivers.leave(sc.receiver)
		}
	}
}

var errNoScope = fault.New(fault.Unsupported, "code and agent.traces.listen work only in a run on your own machine")

// host returns what calls the run's own functions.
func (hs *Harnesses) host(ctx context.Context, job runner.Job) (*function.Host, error) {
	suite := job.Suite
	if job.ScoreOnly {
		suite.Agent, suite.Setup, suite.Teardown = eval.Agent{}, nil, nil
	}
	code := suite.Code()
	if code == nil {
		return function.NewHost("", nil, nil, hs.aws), nil
	}
	if err := hs.admitCode(suite); err != nil {
		return nil, err
	}
	sc, _ := ctx.Value(scopeKey{}).(*scope)
	if sc == nil {
		return nil, errNoScope
	}
	sc.mutex.Lock()
	defer sc.mutex.Unlock()
	if sc.functions == nil {
		sc.functions = function.NewHost(suite.Folder, slices.Compact(code), hs.config.Printed, hs.aws)
	}
	return sc.functions, nil
}

// collector returns what finds the spans of an agent that has Traces.
func (hs *Harnesses) collector(ctx context.Context, spec eval.Agent) (*trace.Collector, error) {
	var c *trace.Collector
	traces := *spec.Traces
	if traces.Listen != "" {
		inbox, err := hs.inbox(ctx, traces.ListenAddress())
		if err != nil {
			return nil, err
		}
		c = trace.NewInboxCollector(inbox, traces.ListenAddress(), time.Duration(traces.Wait))
	} else {
		config, err := agent.Account(ctx, spec, hs.aws)
		if err != nil {
			return nil, err
		}
		c = trace.NewCollector(hs.config.Logs(config), agent.LogGroups(spec), time.Duration(traces.Wait))
		c.Stamped = spec.Kind() == eval.AgentRuntime
	}
	if c.OutputTools = traces.OutputTools; traces.Quiet > 0 {
		c.SetQuiet(time.Duration(traces.Quiet))
	}
	return c, nil
}

func (hs *Harnesses) inbox(ctx context.Context, address string) (_ *trace.Inbox, err error) {
	sc, _ := ctx.Value(scopeKey{}).(*scope)
	if sc == nil || hs.config.Listen == nil {
		return nil, errNoScope
	}
	sc.mutex.Lock()
	defer sc.mutex.Unlock()
	if sc.receiver == nil {
		if sc.receiver, err = hs.receivers.join(address, hs.config.Listen); err != nil {
			return nil, err
		}
	}
	return &sc.receiver.inbox, nil
}

// receivers lets the runs of one process share a port.
type receivers struct {
	mutex     sync.Mutex
	byAddress map[string]*receiver
}

type receiver struct {
	address string
	inbox   trace.Inbox
	stop    func()
	runs    int
}

func (rs *receivers) join(address string, listen trace.Listen) (_ *receiver, err error) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	r := rs.byAddress[address]
	if r == nil {
		r = &receiver{address: address}
		if r.stop, err = listen(address, &r.inbox); err != nil {
			return nil, err
		}
		if rs.byAddress == nil {
			rs.byAddress = map[string]*receiver{}
		}
		rs.byAddress[address] = r
	}
	r.runs++
	return r, nil
}

func (rs *receivers) leave(r *receiver) {
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	if r.runs--; r.runs == 0 {
		r.stop()
		delete(rs.byAddress, r.address)
	}
}
