package agent

import (
	"context"
)

// interpreted does what is the same for the replies of every kind of agent.
type interpreted struct {
	Agent
	// context is the setting of that name.
	context string
}

func (a *interpreted) Send(ctx context.Context, call *Call) (Reply, error) {
	reply, err := a.Agent.Send(ctx, call)
	if err == nil {
		err = setReasoningApart(&reply)
	}
	if err != nil {
		return reply, err
	}
	addReadings(&reply)
	// A row does not say which turn its passages are for, so they go with its last scripted turn and any after it.
	if reply.Context == nil && len(call.Earlier) >= len(call.Scenario.Turns)-1 {
		reply.Context, err = columnPassages(a.context, &call.Scenario)
	}
	return reply, err
}

func (a *interpreted) StopSession(ctx context.Context, sessionID string) error {
	if stopper, ok := a.Agent.(SessionStopper); ok {
		return stopper.StopSession(ctx, sessionID)
	}
	return nil
}
