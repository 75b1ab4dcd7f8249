// Package eval defines suites, transcripts, scores and runs. It does no I/O.
package eval

import "evalgate/pkg/dataset"

// Limits on a run.
const (
	MaxTrials      = 100
	MaxAttempts    = 1_000_000
	MaxSuiteBytes  = 100 << 10
	MaxConcurrency = 4096
	// MaxTranscriptBytes keeps any one attempt small enough for an API response.
	MaxTranscriptBytes = 3 << 20
)

// Suite says what to run and what counts as passing. ParseSuite fills in the defaults.
type Suite struct {
	Name    string `json:"name" yaml:"name"`
	Dataset string `json:"dataset" yaml:"dataset"`
	Agent   Agent  `json:"agent" yaml:"agent"`
	Trials  int    `json:"trials" yaml:"trials"`
	// Concurrency is the most conversations in flight at once.
	Concurrency int `json:"concurrency" yaml:"concurrency"`
	// Rate is the most agent calls a second; 0 is no limit.
	Rate float64 `json:"rate,omitempty" yaml:"rate"`
	// Deadline bounds the whole run; 0 is no limit.
	Deadline   Duration    `json:"deadline,omitempty" yaml:"deadline"`
	Filter     Filter      `json:"filter,omitzero" yaml:"filter"`
	Evaluators []Evaluator `json:"evaluators,omitempty" yaml:"evaluators"`
	Judge      *Model      `json:"judge,omitempty" yaml:"judge"`
	Actor      *Model      `json:"actor,omitempty" yaml:"actor"`
	// Prices are by model id.
	Prices map[string]Price `json:"prices,omitempty" yaml:"prices"`
	// Budget, in dollars, stops the run once models have cost that much; 0 is no limit.
	Budget  float64       `json:"budget,omitempty" yaml:"budget"`
	Gate    *Gate         `json:"gate,omitempty" yaml:"gate"`
	Columns dataset.Roles `json:"columns,omitzero" yaml:"columns"`
	Stop    Stopping      `json:"stop,omitempty" yaml:"stop"`
	// Setup is called before each attempt, and Teardown after it, whatever happened.
	Setup    *Function `json:"setup,omitempty" yaml:"setup"`
	Teardown *Function `json:"teardown,omitempty" yaml:"teardown"`
	// Folder is where the file of a suite with code is. No suite's text can set it.
	Folder string `json:"folder,omitempty" yaml:"-"`
}

// Agent is the thing under test. Exactly one of URL, Runtime, Lambda, Code, Model, Recorded and Target is set.
type Agent struct {
	URL      string `json:"url,omitempty" yaml:"url"`
	Runtime  string `json:"runtime,omitempty" yaml:"runtime"`
	Lambda   string `json:"lambda,omitempty" yaml:"lambda"`
	Model    string `json:"model,omitempty" yaml:"model"`
	Recorded string `json:"recorded,omitempty" yaml:"recorded"`
	Target   string `json:"target,omitempty" yaml:"target"`
	// Code is FILE:NAME, a function on this machine.
	Code string `json:"code,omitempty" yaml:"code"`

	// Endpoint is a runtime's endpoint name.
	Endpoint string `json:"endpoint,omitempty" yaml:"endpoint"`
	// Role is assumed to reach a runtime, a function or its logs.
	Role string `json:"role,omitempty" yaml:"role"`
	// Secret is "env:NAME" or a Secrets Manager ARN. It is sent as a bearer token, or in SecretHeader.
	Secret       string            `json:"secret,omitempty" yaml:"secret"`
	SecretHeader string            `json:"secret_header,omitempty" yaml:"secret_header"`
	Headers      map[string]string `json:"headers,omitempty" yaml:"headers"`
	// OAuth gives the token in place of Secret.
	OAuth *OAuth `json:"oauth,omitempty" yaml:"oauth"`
	// MaxSessions bounds a run's sessions on a runtime, those that wait for their traces included; 0 is the default.
	MaxSessions int `json:"max_sessions,omitempty" yaml:"max_sessions"`
	// System is a plain model's system prompt.
	System   string `json:"system,omitempty" yaml:"system"`
	Sampling `yaml:",inline"`

	// Protocol names a framework's wire format, which sets the request and says where the reply's parts are.
	Protocol string `json:"protocol,omitempty" yaml:"protocol"`
	// Request is the body's template. With a Protocol, it adds or replaces top-level keys.
	Request JSON `json:"request,omitempty" yaml:"request"`
	// Response and Tools are JSONPaths into the reply. For a recorded agent, Tools names a column.
	Response string  `json:"response,omitempty" yaml:"response"`
	Tools    string  `json:"tools,omitempty" yaml:"tools"`
	Traces   *Traces `json:"traces,omitempty" yaml:"traces"`
	// Context is a JSONPath to the retrieved passages in the reply, or the name of a column that has them.
	Context string `json:"context,omitempty" yaml:"context"`
	// Timeout bounds one turn's whole reply.
	Timeout Duration `json:"timeout,omitempty" yaml:"timeout"`
}

// Traces says where the agent's spans arrive: in CloudWatch Logs, or with Listen at this machine.
type Traces struct {
	// LogGroups defaults to a runtime's own group and aws/spans.
	LogGroups []string `json:"log_groups,omitempty" yaml:"log_groups"`
	// Wait is how long after a conversation its trace may still arrive.
	Wait Duration `json:"wait,omitempty" yaml:"wait"`
	// Listen is the HOST:PORT at which OTLP over HTTP is received during the run.
	Listen string `json:"listen,omitempty" yaml:"listen"`
	// Quiet is how long a trace must stop growing before it is taken. Zero leaves that to the evidence.
	Quiet Duration `json:"quiet,omitempty" yaml:"quiet"`
	// OutputTools are names under which a model gives its structured answer. Asking for one is no call.
	OutputTools []string `json:"output_tools,omitempty" yaml:"output_tools"`
}

// Model is a Bedrock model or inference profile, or with URL a model on an OpenAI-compatible server.
// Its id is passed on unchanged.
type Model struct {
	Model string `json:"model" yaml:"model"`
	// URL is the base of the server's API, which usually ends in /v1.
	URL string `json:"url,omitempty" yaml:"url"`
	// Secret is "env:NAME" or a Secrets Manager ARN. It is sent to URL as a bearer token, or in SecretHeader.
	Secret       string `json:"secret,omitempty" yaml:"secret"`
	SecretHeader string `json:"secret_header,omitempty" yaml:"secret_header"`
	Sampling     `yaml:",inline"`
	// Cache, for a judge, reuses its answer to an identical question within the project.
	Cache bool `json:"cache,omitempty" yaml:"cache"`
}

// Sampling holds a model's settings. Those left unset are not sent, and zero is not unset.
type Sampling struct {
	Temperature *float32 `json:"temperature,omitempty" yaml:"temperature"`
	TopP        *float32 `json:"top_p,omitempty" yaml:"top_p"`
	MaxTokens   int32    `json:"max_tokens,omitempty" yaml:"max_tokens"`
	// Fields is an object of the model's own request fields, such as its reasoning effort.
	Fields *JSON `json:"fields,omitempty" yaml:"fields"`
}

// Price is in dollars per million tokens.
type Price struct {
	Input  float64 `json:"input" yaml:"input"`
	Output float64 `json:"output" yaml:"output"`
}

// Match selects scenarios by metadata. Every key must match; a list on either side matches by any element.
type Match map[string]JSON

// Filter narrows a run to the scenarios that meet all of its parts.
type Filter struct {
	IDs      []string `json:"ids,omitempty" yaml:"ids"`
	Metadata Match    `json:"metadata,omitempty" yaml:"metadata"`
}

// IsZero reports whether the filter keeps everything.
func (f Filter) IsZero() bool { return len(f.IDs) == 0 && len(f.Metadata) == 0 }

// Evaluator is one check. Which settings apply depends on Type.
type Evaluator struct {
	Type string `json:"type" yaml:"type"`
	// Name is unique within a parsed suite.
	Name string `json:"name,omitempty" yaml:"name"`
	When Match  `json:"when,omitempty" yaml:"when"`
	// Turn counts from 1. The zero value is the evaluator's default.
	Turn TurnChoice `json:"turn,omitempty" yaml:"turn"`
	// Advisory scores are shown, and never decide an attempt.
	Advisory bool `json:"advisory,omitempty" yaml:"advisory"`

	Value      JSON     `json:"value,omitempty" yaml:"value"`
	Extract    string   `json:"extract,omitempty" yaml:"extract"`
	Not        bool     `json:"not,omitempty" yaml:"not"`
	IgnoreCase bool     `json:"ignore_case,omitempty" yaml:"ignore_case"`
	Tolerance  string   `json:"tolerance,omitempty" yaml:"tolerance"`
	Mode       string   `json:"mode,omitempty" yaml:"mode"`
	Arguments  string   `json:"arguments,omitempty" yaml:"arguments"`
	Tools      []string `json:"tools,omitzero" yaml:"tools"`
	Schema     JSON     `json:"schema,omitempty" yaml:"schema"`
	Max        Duration `json:"max,omitempty" yaml:"max"`
	Kinds      []string `json:"kinds,omitempty" yaml:"kinds"`
	Expression string   `json:"expression,omitempty" yaml:"expression"`
	// Pick is which match of Extract counts: first, the default, or last.
	Pick string `json:"pick,omitempty" yaml:"pick"`
	// IgnoreArguments are left out when tool calls are compared.
	IgnoreArguments []string `json:"ignore_arguments,omitempty" yaml:"ignore_arguments"`
	// K is how many of the retrieved passages count for recall. The zero value is all.
	K int `json:"k,omitempty" yaml:"k"`

	Rubric    string    `json:"rubric,omitempty" yaml:"rubric"`
	Scale     []float64 `json:"scale,omitempty" yaml:"scale"`
	Threshold *float64  `json:"threshold,omitempty" yaml:"threshold"`
	Function  string    `json:"function,omitempty" yaml:"function"`
	Level     string    `json:"level,omitempty" yaml:"level"`
	// Evaluator is the id or ARN of an AgentCore evaluator, and PassLabels those of its labels that pass.
	Evaluator  string   `json:"evaluator,omitempty" yaml:"evaluator"`
	PassLabels []string `json:"pass_labels,omitzero" yaml:"pass_labels"`

	// These are as in a Function, for the types code and http.
	Code    string   `json:"code,omitempty" yaml:"code"`
	URL     string   `json:"url,omitempty" yaml:"url"`
	Secret  string   `json:"secret,omitempty" yaml:"secret"`
	Timeout Duration `json:"timeout,omitempty" yaml:"timeout"`
}
