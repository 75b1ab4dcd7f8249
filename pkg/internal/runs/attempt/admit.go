package attempt

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator/registry"
)

// maxDeployedTimeout leaves a turn room in one invocation of a Lambda function.
const maxDeployedTimeout = 13 * time.Minute

// Admit implements runner.Harnesses.
func (hs *Harnesses) Admit(project string, suite eval.Suite) (eval.Suite, error) {
	evaluators, err := registry.CompileSuite(suite)
	if err != nil {
		return suite, err
	}
	if suite, err = hs.admitFunctions(project, suite); err != nil {
		return suite, err
	}
	suite.Agent.URL = hs.restore(project, suite.Agent.URL)
	if hs.config.Deployed {
		if suite, err = (allowance{project, hs.config.Projects[project]}).admit(suite, evaluators); err != nil {
			return suite, err
		}
	} else if suite.Agent.Target != "" {
		return suite, fault.New(fault.Invalid, "agent.target names an agent in a deployed stack's settings, and there are none here").
			Advise("set EVALGATE_ENDPOINT to the stack and leave out %s, or give the agent's url, runtime or lambda", fault.Parameter("here"))
	}
	if suite.Agent.Kind() == eval.AgentURL {
		suite.Agent.URL = hs.conceal(project, suite.Agent.URL)
	}
	return suite, agent.Validate(suite.Agent)
}

// allowance is what one project of a deployed stack may call.
type allowance struct {
	name string
	deployment.Project
}

func (a allowance) admit(suite eval.Suite, evaluators []*registry.Compiled) (eval.Suite, error) {
	if time.Duration(suite.Agent.Timeout) > maxDeployedTimeout {
		return suite, fault.New(fault.Invalid, "agent.timeout is over the limit of 13 minutes a turn on AWS").
			Advise("lower it, or run with %s", fault.Parameter("here"))
	}
	suite, err := a.admitModels(suite)
	if err != nil {
		return suite, err
	}
	for _, e := range evaluators {
		if function := e.Needs.Function; function != "" && !slices.Contains(a.Evaluators, function) {
			return suite, a.refuse("use the evaluator "+function, "evaluators")
		}
	}
	switch spec := suite.Agent; {
	case spec.Model == "" && spec.Recorded == "":
		if suite.Agent, err = a.resolve(spec); err == nil {
			err = suite.Validate() // only now is the agent's kind known
		}
	case spec.Role != "" || spec.Secret != "" && spec.URL == "" || spec.Traces != nil:
		err = fault.New(fault.Invalid, "agent.role, agent.secret and agent.traces do not apply to a model or a recording; remove them")
	}
	return suite, err
}

// admitModels gives each model on a server the key that the project lists for it.
func (a allowance) admitModels(suite eval.Suite) (eval.Suite, error) {
	for _, setting := range []**eval.Model{&suite.Judge, &suite.Actor} {
		if *setting == nil {
			continue
		}
		admitted, err := model.Admit(a.name, a.Project, **setting)
		if err != nil {
			return suite, err
		}
		*setting = &admitted
	}
	if suite.Agent.Kind() != eval.AgentModel {
		return suite, nil
	}
	plain, err := model.Admit(a.name, a.Project, suite.Agent.PlainModel())
	suite.Agent.URL, suite.Agent.Secret, suite.Agent.SecretHeader = plain.URL, plain.Secret, plain.SecretHeader
	return suite, err
}

func (a allowance) refuse(what, setting string) error {
	return fault.New(fault.Forbidden, "project %s may not %s; add it to projects.%[1]s.%[3]s in the stack's settings, and deploy", a.name, what, setting)
}

// resolve finds the target that the agent names, or whose address it gives.
func (a allowance) resolve(spec eval.Agent) (eval.Agent, error) {
	names := slices.Sorted(maps.Keys(a.Targets))
	if spec.Target != "" {
		if !slices.Contains(names, spec.Target) {
			return spec, fault.New(fault.Forbidden, "%w%s", a.refuse("call the target "+spec.Target, "targets"), text.Hint(spec.Target, names))
		}
		return a.bind(spec, spec.Target)
	}
	// Several targets can share an address. One that adds nothing wins, so that a resolved suite resolves to itself.
	var fitting []eval.Agent
	refusal := a.refuse("call "+cmp.Or(secret.HideInAddress(spec.URL), spec.Runtime, spec.Lambda), "targets")
	for _, name := range names {
		if target := a.Targets[name]; target.URL != spec.URL || target.Runtime != spec.Runtime || target.Lambda != spec.Lambda {
			continue
		}
		bound, err := a.bind(spec, name)
		switch {
		case err != nil:
			refusal = err
		case bound.Secret == spec.Secret && bound.SecretHeader == spec.SecretHeader && bound.Role == spec.Role &&
			(bound.OAuth == nil) == (spec.OAuth == nil):
			return bound, nil
		default:
			fitting = append(fitting, bound)
		}
	}
	switch len(fitting) {
	case 0:
		return spec, refusal
	case 1:
		return fitting[0], nil
	}
	return spec, fault.New(fault.Invalid, "several of project %s's targets have this address; name one with agent.target (it has %s)", a.name, strings.Join(names, ", "))
}

// bind gives the agent its target's address, credentials, role and log groups. A suite may repeat them, but not choose others.
func (a allowance) bind(spec eval.Agent, name string) (eval.Agent, error) {
	target, setting := a.Targets[name], "targets."+name+"."
	switch {
	case strings.HasPrefix(spec.Secret, secret.Env):
		return spec, fault.New(fault.Forbidden, "a deployed stack reads no secret from its environment; remove agent.secret, "+
			"and put a Secrets Manager ARN in projects.%s.%ssecret in the stack's settings", a.name, setting)
	case spec.Secret != "" && spec.Secret != target.Secret:
		return spec, a.refuse("send this agent.secret to "+name, setting+"secret")
	case spec.OAuth != nil && (target.OAuth == nil || *spec.OAuth != eval.OAuth(*target.OAuth)):
		return spec, a.refuse("sign in to "+name+" with this agent.oauth", setting+"oauth")
	case spec.SecretHeader != "" && !strings.EqualFold(spec.SecretHeader, target.SecretHeader):
		return spec, a.refuse("send the secret in "+spec.SecretHeader, setting+"secretHeader")
	case spec.Role != "" && spec.Role != target.Role:
		return spec, a.refuse("assume "+spec.Role, setting+"role")
	}
	spec.Target, spec.URL, spec.Runtime, spec.Lambda = "", target.URL, target.Runtime, target.Lambda
	spec.Secret, spec.SecretHeader, spec.Role = target.Secret, target.SecretHeader, target.Role
	if target.OAuth != nil {
		spec.OAuth = new(eval.OAuth(*target.OAuth))
	}

	endpoints := target.Endpoints
	if target.Runtime != "" {
		if len(endpoints) == 0 {
			endpoints = []string{agent.DefaultEndpoint}
		}
		spec.Endpoint = cmp.Or(spec.Endpoint, endpoints[0])
	}
	if spec.Endpoint != "" && !slices.Contains(endpoints, spec.Endpoint) {
		return spec, a.refuse("call the endpoint "+spec.Endpoint, setting+"endpoints")
	}
	if spec.Traces == nil {
		return spec, nil
	}
	traces := *spec.Traces
	if len(traces.LogGroups) == 0 {
		traces.LogGroups = target.LogGroups
	}
	spec.Traces = &traces
	for _, group := range agent.LogGroups(spec) {
		if !slices.Contains(target.LogGroups, group) {
			return spec, a.refuse("read the log group "+group, setting+"logGroups")
		}
	}
	return spec, nil
}
