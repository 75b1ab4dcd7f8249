package eval

import (
	"net/url"
	"slices"
	"strings"

	"evalgate/pkg/fault"
)

// AgentKind is the name of the setting that says where an agent is.
type AgentKind string

// The kinds.
const (
	AgentURL      AgentKind = "url"
	AgentRuntime  AgentKind = "runtime"
	AgentLambda   AgentKind = "lambda"
	AgentCode     AgentKind = "code"
	AgentModel    AgentKind = "model"
	AgentRecorded AgentKind = "recorded"
	AgentTarget   AgentKind = "target"
)

type agentKind struct {
	name    AgentKind
	address func(*Agent) *string
	// settings are all the others that the kind reads. Any more are refused, unless they are tolerated.
	settings []string
}

var (
	// exchangeSettings are those of every agent that is sent a request.
	exchangeSettings = []string{"protocol", "request", "response", "tools", "context", "traces", "role", "timeout"}
	httpSettings     = slices.Concat(exchangeSettings, []string{"secret", "secret_header", "oauth", "headers"})
	runtimeSettings  = slices.Concat(httpSettings, []string{"endpoint", "max_sessions"})
	// With url, a model is on an OpenAI-compatible server.
	modelSettings = []string{"system", "temperature", "top_p", "max_tokens", "fields", "url", "secret", "secret_header", "context", "timeout"}
)

// agentKinds is what a suite may say. The table of the same name in runs/agent says how each kind is called.
var agentKinds = []agentKind{
	{AgentURL, func(a *Agent) *string { return &a.URL }, httpSettings},
	{AgentRuntime, func(a *Agent) *string { return &a.Runtime }, runtimeSettings},
	{AgentLambda, func(a *Agent) *string { return &a.Lambda }, exchangeSettings},
	{AgentCode, func(a *Agent) *string { return &a.Code }, []string{"traces", "timeout"}},
	{AgentModel, func(a *Agent) *string { return &a.Model }, modelSettings},
	{AgentRecorded, func(a *Agent) *string { return &a.Recorded }, []string{"tools", "context"}},
	// A target is checked again once the stack has said which kind it stands for.
	{AgentTarget, func(a *Agent) *string { return &a.Target }, runtimeSettings},
}

// tolerated are settings that a kind accepts and does not read, because released suites may have them.
var tolerated = map[AgentKind][]string{
	AgentModel:  {"request", "response", "tools", "role"},
	AgentTarget: {"system", "temperature", "top_p", "max_tokens"},
}

// AgentKinds lists the kinds.
func AgentKinds() []AgentKind {
	names := make([]AgentKind, len(agentKinds))
	for i, kind := range agentKinds {
		names[i] = kind.name
	}
	return names
}

// Takes reports whether agents of this kind read a setting, given by its name in a suite.
func (k AgentKind) Takes(setting string) bool {
	return slices.ContainsFunc(agentKinds, func(kind agentKind) bool { return kind.name == k && slices.Contains(kind.settings, setting) })
}

// kinds returns the kinds whose address is set, less any that is only a setting of another. A valid agent has one.
func (a Agent) kinds() []agentKind {
	var set []agentKind
	for _, kind := range agentKinds {
		if *kind.address(&a) != "" {
			set = append(set, kind)
		}
	}
	return slices.DeleteFunc(slices.Clone(set), func(kind agentKind) bool {
		return slices.ContainsFunc(set, func(other agentKind) bool { return slices.Contains(other.settings, string(kind.name)) })
	})
}

// Kind returns the agent's kind, or "" if it has no address.
func (a Agent) Kind() AgentKind {
	if kinds := a.kinds(); len(kinds) > 0 {
		return kinds[0].name
	}
	return ""
}

// Address returns the value of the setting that Kind names.
func (a Agent) Address() string {
	if kinds := a.kinds(); len(kinds) > 0 {
		return *kinds[0].address(&a)
	}
	return ""
}

// At returns the same agent at another address of its kind.
func (a Agent) At(address string) Agent {
	if kinds := a.kinds(); len(kinds) > 0 {
		*kinds[0].address(&a) = address
	}
	return a
}

func kindNames(kinds []agentKind, separator string) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind.name)
	}
	return strings.Join(names, separator)
}

func (v *validator) agent(a Agent) {
	kinds := a.kinds()
	if !v.require(len(kinds) > 0, "agent", "needs one of %s", kindNames(agentKinds, ", ")) ||
		!v.require(len(kinds) == 1, "agent", "has %s; keep one", kindNames(kinds, " and ")) {
		return
	}
	for _, name := range given(a) {
		if name != string(kinds[0].name) && name != "timeout" { // every parsed agent has a timeout
			v.agentSetting(kinds[0].name, name)
		}
	}
	if a.URL != "" {
		v.webAddress("agent.url", a.URL)
	}
	v.request(a)
	v.oauth(a)
	v.require(a.MaxSessions >= 0, "agent.max_sessions", "is negative; write the most sessions to keep at once")
	v.require(!strings.HasPrefix(a.Context, "$") || a.Kind().Takes("request"), "agent.context",
		"is a path, and this agent has no reply to follow it in; name a column")
	v.require(a.Timeout > 0, "agent.timeout", "must be above zero, such as 60s")
	v.require(a.Traces == nil || a.Traces.Wait >= 0, "agent.traces.wait", "is negative; write how long a trace may take to arrive")
	if a.Kind() == AgentModel {
		v.modelServer("agent", a.PlainModel())
	}
	v.sampling("agent", a.Sampling)
}

func (v *validator) agentSetting(kind AgentKind, name string) {
	takers := slices.DeleteFunc(slices.Clone(agentKinds), func(other agentKind) bool {
		return other.name == AgentTarget || !slices.Contains(other.settings, name)
	})
	accepted := kind.Takes(name) || slices.Contains(tolerated[kind], name)
	v.require(accepted, "agent."+name, "applies only to an agent given by %s; remove it", kindNames(takers, " or "))
}

// timeoutProblems finds a timeout that nothing would read, which only the text can tell from the default.
func (d *decoder) timeoutProblems(a Agent) []fault.Problem {
	var v validator
	if d.lines["agent.timeout"] != 0 && len(a.kinds()) == 1 {
		v.agentSetting(a.Kind(), "timeout")
	}
	return v.problems
}

func (v *validator) webAddress(field, text string) {
	address, err := url.Parse(text)
	valid := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Host != ""
	if v.require(valid, field, "is not a web address; write one such as http://127.0.0.1:8080/invocations") {
		v.require(address.User == nil, field, "holds credentials, which runs would store; use secret: env:NAME")
	}
}
