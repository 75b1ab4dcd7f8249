package agent

import (
	"cmp"
	"context"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/secret"
)

// Kind is how one kind of agent is checked and called. Which settings it takes is in eval's table of the same name.
type Kind struct {
	// Remote kinds have an address of their own, which a deployed stack must list as a target.
	Remote bool
	// NewSessionsPerSecond is the hosting service's quota, or 0.
	NewSessionsPerSecond float64
	// validate may be nil. It makes no call.
	validate func(eval.Agent) error
	open     func(context.Context, eval.Agent, Options) (Agent, error)
}

var agentKinds = map[eval.AgentKind]Kind{
	eval.AgentURL:      {Remote: true, validate: validateHTTP, open: over(newWeb)},
	eval.AgentRuntime:  {Remote: true, NewSessionsPerSecond: NewSessionsPerSecond, validate: validateRuntime, open: over(newRuntime)},
	eval.AgentLambda:   {Remote: true, validate: validateExchange, open: over(newFunction)},
	eval.AgentCode:     {open: newCode},
	eval.AgentModel:    {open: newModel},
	eval.AgentRecorded: {open: newRecorded},
	eval.AgentTarget:   {Remote: true, validate: unresolved, open: openTarget},
}

// KindOf returns the row for an agent.
func KindOf(spec eval.Agent) Kind { return agentKinds[spec.Kind()] }

// New reads the agent's secret and assumes its role, but does not call it.
func New(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
	kind, known := agentKinds[spec.Kind()]
	if !known {
		return nil, fault.New(fault.Invalid, "the suite has no agent")
	}
	options.Mask = cmp.Or(options.Mask, new(secret.Mask))
	options.Mask.AddAddress(spec.URL)
	opened, err := kind.open(ctx, spec, options)
	if err != nil {
		return nil, err
	}
	return &interpreted{opened, spec.Context}, nil
}

// Validate refuses settings that cannot work, without any call.
func Validate(spec eval.Agent) error {
	if validate := KindOf(spec).validate; validate != nil {
		return validate(spec)
	}
	return nil
}

// unresolved refuses a target, which a deployed stack would have replaced with its address.
func unresolved(eval.Agent) error {
	return fault.New(fault.Invalid, "agent.target names an agent in a deployed stack's settings, and there are none here").
		Advise("set EVALGATE_ENDPOINT to the stack and leave out %s, or give the agent's url, runtime or lambda", fault.Parameter("here"))
}

func openTarget(_ context.Context, spec eval.Agent, _ Options) (Agent, error) {
	return nil, unresolved(spec)
}
