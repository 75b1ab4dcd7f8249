package eval

// OAuth says where an agent's bearer token comes from, by the client credentials grant.
type OAuth struct {
	TokenURL string `json:"token_url" yaml:"token_url"`
	ClientID string `json:"client_id" yaml:"client_id"`
	// Secret is the client's, as "env:NAME" or a Secrets Manager ARN.
	Secret string `json:"secret" yaml:"secret"`
	// Scope is separated by spaces.
	Scope string `json:"scope,omitempty" yaml:"scope"`
	// Audience names the API, for the servers that ask for it.
	Audience string `json:"audience,omitempty" yaml:"audience"`
}

func (v *validator) oauth(a Agent) {
	if a.OAuth == nil {
		return
	}
	v.require(a.Secret == "", "agent.oauth", "and agent.secret both give the token; keep one")
	v.webAddress("agent.oauth.token_url", a.OAuth.TokenURL)
	v.require(a.OAuth.ClientID != "", "agent.oauth.client_id", "is missing; give the client's id")
	v.require(a.OAuth.Secret != "", "agent.oauth.secret", "is missing; write env:NAME or a Secrets Manager ARN")
}
