package eval

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// PlainModel returns the model and settings of an agent of the kind AgentModel.
func (a Agent) PlainModel() Model {
	return Model{Model: a.Model, URL: a.URL, Secret: a.Secret, SecretHeader: a.SecretHeader, Sampling: a.Sampling}
}

// Validate checks a model that is given outside a suite.
func (m Model) Validate() error {
	var v validator
	if v.model("model", &m); len(v.problems) > 0 {
		return fault.New(fault.Invalid, "the model's settings cannot work").With(v.problems...)
	}
	return nil
}

func (v *validator) model(field string, m *Model) {
	if m == nil {
		return
	}
	v.require(m.Model != "", field+".model", "is missing; give a Bedrock model id or inference profile, or the name of a model at url")
	if m.URL != "" {
		v.webAddress(field+".url", m.URL)
	}
	v.modelServer(field, *m)
	v.sampling(field, m.Sampling)
}

var headerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// modelServer checks what goes with a model's url.
func (v *validator) modelServer(field string, m Model) {
	const forBedrock = "applies only with url, since Bedrock takes your AWS credentials; add url, or remove it"
	v.require(m.URL != "" || m.Secret == "", field+".secret", forBedrock)
	v.require(m.URL != "" || m.SecretHeader == "", field+".secret_header", forBedrock)
	v.require(m.Secret == "" || strings.HasPrefix(m.Secret, "env:") || strings.HasPrefix(m.Secret, "arn:"), field+".secret",
		"is a reference, never the value: write env:NAME or a Secrets Manager ARN")
	v.require(m.SecretHeader == "" || headerName.MatchString(m.SecretHeader), field+".secret_header",
		"is not a header's name; write one such as api-key")
	if address, err := url.Parse(m.URL); err == nil {
		query, err := url.ParseQuery(address.RawQuery)
		query.Del("api-version")
		v.require(err == nil && len(query) == 0, field+".url", "has a query other than api-version, which runs would store; "+
			"give a key with secret: env:NAME")
		v.require(!strings.HasSuffix(strings.TrimRight(address.Path, "/"), "/chat/completions"), field+".url",
			"ends in /chat/completions, which is added to it; write what comes before")
	}
}

// ownFields are the request's fields that have a setting of their own, or on which reading the answer depends.
var ownFields = []string{"model", "messages", "stream", "n", "temperature", "top_p", "max_tokens", "max_completion_tokens"}

func (v *validator) sampling(field string, s Sampling) {
	v.require(s.Temperature == nil || *s.Temperature >= 0, field+".temperature", "is negative; write 0 or more")
	v.require(s.TopP == nil || *s.TopP >= 0 && *s.TopP <= 1, field+".top_p", "must be from 0 to 1")
	v.require(s.MaxTokens >= 0, field+".max_tokens", "is negative; write a number of tokens")
	if s.Fields == nil {
		return
	}
	members, ok := jsonval.Members(json.RawMessage(*s.Fields))
	v.require(ok, field+".fields", "must be keys and values, as in {reasoning_effort: low}")
	for _, member := range members {
		v.require(!slices.Contains(ownFields, member.Name), field+".fields."+member.Name,
			"is set by evalgate; remove it, and write max_tokens, temperature or top_p beside model")
	}
}
