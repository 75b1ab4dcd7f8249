package trace

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// Window says where and when to look for records.
type Window struct {
	LogGroups []string
	From, To  time.Time
}

// Logs is where spans arrive. Its errors are Forbidden, Invalid, NotFound if none of the groups exists,
// or Unavailable.
type Logs interface {
	// Records calls each with every record that has one of ids, which are of sessions or traces, as a value.
	Records(ctx context.Context, in Window, ids []string, each func(json.RawMessage)) error
}

// Fetch returns the sessions that records with these session or trace ids belong to.
func Fetch(ctx context.Context, logs Logs, in Window, ids []string) ([]Session, error) {
	return fetch(ctx, logs, in, ids, Set{})
}

func fetch(ctx context.Context, logs Logs, in Window, ids []string, set Set) ([]Session, error) {
	if err := logs.Records(ctx, in, ids, set.Add); err != nil {
		return nil, err
	}
	// AgentCore puts the session id on every span. Elsewhere a tool's span may have only its trace id.
	stamped := map[string]bool{}
	for _, s := range set.spans {
		stamped[s.TraceID] = stamped[s.TraceID] || s.arrived && s.attr(sessionKey) != "" && s.classify() == Model
	}
	var partial []string
	for id, whole := range stamped {
		if !whole && !slices.Contains(ids, id) {
			partial = append(partial, id)
		}
	}
	if len(partial) > 0 {
		slices.Sort(partial)
		if err := logs.Records(ctx, in, partial, set.Add); err != nil {
			return nil, err
		}
	}
	return set.Sessions(), nil
}
