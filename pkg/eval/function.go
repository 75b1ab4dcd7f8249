package eval

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// DefaultFunctionTimeout bounds one call of a Function that sets no timeout.
const DefaultFunctionTimeout = Duration(time.Minute)

// Function is a user's own function, which takes one JSON object and returns one JSON value.
// Exactly one of Code, URL and Lambda is set.
type Function struct {
	// Code is FILE:NAME, in Python or JavaScript. The file is relative to the suite's Folder.
	Code string `json:"code,omitempty" yaml:"code"`
	// URL is posted the object.
	URL    string `json:"url,omitempty" yaml:"url"`
	Lambda string `json:"lambda,omitempty" yaml:"lambda"`
	// Secret is "env:NAME" or a Secrets Manager ARN. It is sent to URL as a bearer token.
	Secret string `json:"secret,omitempty" yaml:"secret"`
	// Timeout bounds one call. Zero means DefaultFunctionTimeout.
	Timeout Duration `json:"timeout,omitempty" yaml:"timeout"`
}

// Address returns whichever of Code, URL and Lambda is set.
func (f Function) Address() string { return cmp.Or(f.Code, f.URL, f.Lambda) }

// SplitCode returns the two parts of FILE:NAME.
func SplitCode(code string) (file, name string) {
	colon := strings.LastIndex(code, ":")
	return code[:max(colon, 0)], code[colon+1:]
}

// OwnFunction returns what a code or http evaluator calls. For any other it has no address.
func (e Evaluator) OwnFunction() Function {
	return Function{Code: e.Code, URL: e.URL, Secret: e.Secret, Timeout: e.Timeout}
}

// OwnFunction returns what a code agent calls. For any other it has no address.
func (a Agent) OwnFunction() Function { return Function{Code: a.Code, Timeout: a.Timeout} }

// FunctionUse is a function under the name of the setting that has it.
type FunctionUse struct {
	Setting string
	Function
}

// Functions lists the suite's own functions: the agent, the setup, the teardown and then the evaluators.
func (s Suite) Functions() []FunctionUse {
	var uses []FunctionUse
	add := func(setting string, f *Function) {
		if f != nil && f.Address() != "" {
			uses = append(uses, FunctionUse{setting, *f})
		}
	}
	add("agent", new(s.Agent.OwnFunction()))
	add("setup", s.Setup)
	add("teardown", s.Teardown)
	for i, e := range s.Evaluators {
		add(fmt.Sprintf("evaluators[%d]", i), new(e.OwnFunction()))
	}
	return uses
}

// Code lists the FILE:NAME of those functions that are code.
func (s Suite) Code() []string {
	var code []string
	for _, use := range s.Functions() {
		if use.Code != "" {
			code = append(code, use.Code)
		}
	}
	return code
}

var functionName = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*$`)

func (v *validator) functions(s Suite) {
	v.hook("setup", s.Setup, s.Agent)
	v.hook("teardown", s.Teardown, s.Agent)
	for _, use := range s.Functions() {
		at := use.Setting + "."
		file, name := SplitCode(use.Code)
		v.require(use.Code == "" || file != "" && functionName.MatchString(name), at+"code",
			"is %.80q; write a file and a function in it, as in checks.py:score", use.Code)
		if use.URL != "" {
			v.webAddress(at+"url", use.URL)
		}
		reference := strings.HasPrefix(use.Secret, "env:") || strings.HasPrefix(use.Secret, "arn:")
		v.require(use.Secret == "" || reference, at+"secret", "is a reference, never the value: write env:NAME or a Secrets Manager ARN")
		v.require(use.Secret == "" || use.URL != "", at+"secret", "applies only to a function given by url; remove it")
		v.require(use.Timeout >= 0 || use.Setting == "agent", at+"timeout", "is negative; write how long a call may take, such as 60s")
	}
	if t := s.Agent.Traces; t != nil {
		v.traces(*t)
	}
}

func (v *validator) hook(field string, f *Function, agent Agent) {
	if f == nil {
		return
	}
	addresses := given(Function{Code: f.Code, URL: f.URL, Lambda: f.Lambda})
	v.require(len(addresses) > 0, field, "needs one of code, url, lambda")
	v.require(len(addresses) < 2, field, "has %s; keep one", strings.Join(addresses, " and "))
	v.require(agent.Kind() != AgentRecorded, field, "cannot affect or inspect a recording; remove it")
}
