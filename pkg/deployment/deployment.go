// Package deployment defines the settings that the stack hands its functions. It does no I/O.
package deployment

// Project lists what one project's suites may call. Anything else is refused before any call.
type Project struct {
	// Models are the ids or ARNs that may be a judge, an actor, a writer of items or a plain-model agent.
	Models []string `json:"models,omitempty"`
	// ModelServers are the OpenAI-compatible servers whose models may play the same parts.
	ModelServers []ModelServer `json:"modelServers,omitempty"`
	// Targets are the agents, by name.
	Targets map[string]Target `json:"targets,omitempty"`
	// Evaluators may score: Lambda functions and AgentCore's custom evaluators by ARN, and its built-in ones by id.
	Evaluators []string `json:"evaluators,omitempty"`
	// Functions may be a setup, a teardown or an http evaluator.
	Functions []Function `json:"functions,omitempty"`
}

// Target binds one agent to its secret, role and log groups. Exactly one of URL, Runtime and Lambda is set.
type Target struct {
	URL     string `json:"url,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	Lambda  string `json:"lambda,omitempty"`
	// Endpoints are the runtime endpoints that a suite may pick. The first is the default; with none it is DEFAULT.
	Endpoints []string `json:"endpoints,omitempty"`
	// Secret is a Secrets Manager ARN. It is sent as a bearer token, or in SecretHeader.
	Secret       string   `json:"secret,omitempty"`
	SecretHeader string   `json:"secretHeader,omitempty"`
	Role         string   `json:"role,omitempty"`
	LogGroups    []string `json:"logGroups,omitempty"`
	// OAuth gives the token in place of Secret. Its own secret is a Secrets Manager ARN.
	OAuth *OAuth `json:"oauth,omitempty"`
	// ForUser lets suites call a runtime on behalf of a user, with the header X-Amzn-Bedrock-AgentCore-Runtime-User-Id.
	ForUser bool `json:"forUser,omitempty"`
}

// OAuth says where a target's token comes from, by the client credentials grant.
type OAuth struct {
	TokenURL string `json:"tokenUrl"`
	ClientID string `json:"clientId"`
	Secret   string `json:"secret"`
	// Scope is separated by spaces.
	Scope string `json:"scope,omitempty"`
	// Audience names the API, for the servers that ask for it.
	Audience string `json:"audience,omitempty"`
}
