package attempt

import (
	"slices"
	"time"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/function"
)

// admitFunctions refuses the user's own functions, and a port for spans, where they cannot or may not be used.
func (hs *Harnesses) admitFunctions(project string, suite eval.Suite) (eval.Suite, error) {
	if err := hs.admitCode(suite); err != nil {
		return suite, err
	}
	for _, use := range suite.Functions() {
		if err := function.Validate(use.Setting, use.Function); err != nil {
			return suite, err
		}
	}
	if !hs.config.Deployed {
		return suite, nil
	}
	if traces := suite.Agent.Traces; traces != nil && traces.Listen != "" {
		return suite, fault.New(fault.Invalid, "agent.traces.listen needs a port, and a deployed stack has none").
			Advise("send the spans to CloudWatch Logs, or run with %s", fault.Parameter("here"))
	}
	return allowance{project, hs.config.Projects[project]}.admitFunctions(suite)
}

// admitCode lets code run only in the command's own process, and only from a suite that it read from a file.
func (hs *Harnesses) admitCode(suite eval.Suite) error {
	for _, use := range suite.Functions() {
		if use.Code != "" && (!hs.config.Code || hs.config.Deployed || suite.Folder == "") {
			return fault.New(fault.Invalid, "%s.code runs only from a suite file given to the command line, on that machine; "+
				"the API, the web page, saved suites and pipelines refuse it", use.Setting).
				Advise("put the function behind a url, or use %s (with %s if there is an endpoint)",
					fault.Action("eval", "SUITE.yaml"), fault.Parameter("here"))
		}
	}
	return nil
}

// admitFunctions gives each function the secret that the project lists for it. A suite may repeat it, but not choose another.
func (a allowance) admitFunctions(suite eval.Suite) (eval.Suite, error) {
	forHooks := timeFor(suite.Setup) + timeFor(suite.Teardown)
	if forHooks > 0 && forHooks+time.Duration(suite.Agent.Timeout) > maxDeployedTimeout {
		return suite, fault.New(fault.Invalid, "the timeouts of the setup, the agent and the teardown add up to more than the limit of 13 minutes on AWS").
			Advise("lower them, or run with %s", fault.Parameter("here"))
	}
	for _, hook := range []**eval.Function{&suite.Setup, &suite.Teardown} {
		if *hook == nil {
			continue
		}
		bound, err := a.bindFunction(**hook)
		if err != nil {
			return suite, err
		}
		*hook = &bound
	}
	suite.Evaluators = slices.Clone(suite.Evaluators)
	for i, e := range suite.Evaluators {
		if e.URL == "" {
			continue
		}
		if time.Duration(e.Timeout) > maxDeployedTimeout {
			return suite, fault.New(fault.Invalid, "the timeout of evaluator %q is over the limit of 13 minutes on AWS; lower it", e.Name)
		}
		bound, err := a.bindFunction(e.OwnFunction())
		if err != nil {
			return suite, err
		}
		suite.Evaluators[i].Secret = bound.Secret
	}
	return suite, nil
}

func (a allowance) bindFunction(f eval.Function) (eval.Function, error) {
	i := slices.IndexFunc(a.Functions, func(listed deployment.Function) bool { return listed.URL == f.URL && listed.Lambda == f.Lambda })
	switch {
	case i < 0:
		return f, a.refuse("call "+f.Address(), "functions")
	case f.Secret != "" && f.Secret != a.Functions[i].Secret:
		return f, a.refuse("send this secret to "+f.Address(), "functions")
	}
	f.Secret = a.Functions[i].Secret
	return f, nil
}
