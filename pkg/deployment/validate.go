package deployment

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// Validate names every project, target and rule that is malformed. Text in ${…} is taken on trust,
// since it is known only at deployment.
func (s Settings) Validate() error {
	var c checker
	for _, name := range slices.Sorted(maps.Keys(s.Projects)) {
		c.project("projects."+name, name, s.Projects[name])
	}
	for i, rule := range s.Rules {
		at := fmt.Sprintf("rules[%d]", i)
		key, value, _ := strings.Cut(rule.Tag, "=")
		c.require(key != "" && value != "" && key == strings.TrimSpace(key) && value == strings.TrimSpace(value),
			at+".tag", "write it as KEY=VALUE, such as classification=pii")
		c.ruleGroups(at, rule, s.Console)
		c.require(len(rule.Roles)+len(rule.Groups) > 0, at+".roles", "list at least one role, or nobody could use or untag these datasets")
		for _, role := range rule.Roles {
			c.arn(at+".roles", role, "iam", "role/")
		}
	}
	c.console(s.Console)
	c.require(s.RunRetentionDays >= 0, "runRetentionDays", "give a number of days, or 0 to keep runs for good")
	if len(c) > 0 {
		return fault.New(fault.Invalid, "the stack's settings have %d problem(s)", len(c)).With(c...)
	}
	return nil
}

type checker []fault.Problem

func (c *checker) require(ok bool, field, format string, args ...any) {
	if !ok {
		*c = append(*c, fault.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

func (c *checker) project(at, name string, p Project) {
	c.require(dataset.CheckName("project", name) == nil, at, "a project's name is a letter, then letters, digits, _ or -")
	for _, model := range p.Models {
		c.exact(at+".models", model)
	}
	for _, evaluator := range p.Evaluators {
		c.evaluator(at+".evaluators", evaluator)
	}
	c.modelServers(at+".modelServers", p.ModelServers)
	c.functions(at+".functions", p.Functions)
	for _, name := range slices.Sorted(maps.Keys(p.Targets)) {
		c.target(at+".targets."+name, p.Targets[name])
	}
}

func (c *checker) target(at string, t Target) {
	addresses := slices.DeleteFunc([]string{t.URL, t.Runtime, t.Lambda}, func(a string) bool { return a == "" })
	c.require(len(addresses) == 1, at, "set exactly one of url, runtime and lambda")
	if t.URL != "" {
		c.url(at+".url", t.URL)
	}
	for _, a := range []struct{ field, value, service, resource string }{
		{"runtime", t.Runtime, "bedrock-agentcore", "runtime/"},
		{"lambda", t.Lambda, "lambda", "function:"},
		{"role", t.Role, "iam", "role/"},
	} {
		if a.value != "" {
			c.arn(at+"."+a.field, a.value, a.service, a.resource)
		}
	}
	c.secret(at+".secret", t.Secret)
	if o := t.OAuth; o != nil {
		c.require(t.Secret == "", at+".oauth", "it and `secret` both give the token; keep one")
		c.require(t.Lambda == "", at+".oauth", "a function is sent no token")
		c.url(at+".oauth.tokenUrl", o.TokenURL)
		c.require(o.ClientID != "", at+".oauth.clientId", "give the client's id")
		c.require(o.Secret != "", at+".oauth.secret", "give the ARN of the client's secret")
		c.secret(at+".oauth.secret", o.Secret)
	}
	c.require(!t.ForUser || t.Runtime != "", at+".forUser", "only a runtime is called for a user")
	c.require(len(t.Endpoints) == 0 || t.Runtime != "", at+".endpoints", "only a runtime has endpoints")
	for _, endpoint := range t.Endpoints {
		c.exact(at+".endpoints", endpoint)
	}
	for _, group := range t.LogGroups {
		c.exact(at+".logGroups", group)
		c.require(!strings.HasPrefix(group, "arn:"), at+".logGroups", "give the log group's name, not its ARN")
	}
}

func (c *checker) url(field, value string) {
	u, err := url.Parse(value)
	c.require(late(value) || err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http"),
		field, "give an http or https address, with any password in `secret` instead")
}

// secret accepts none.
func (c *checker) secret(field, value string) {
	if value == "" {
		return
	}
	c.arn(field, value, "secretsmanager", "secret:")
	// Secrets Manager would find a secret by part of its ARN, but IAM matches the whole.
	c.require(!strings.HasPrefix(value, "arn:") || late(value) || regexp.MustCompile(`-[A-Za-z0-9]{6}$`).MatchString(value),
		field, "give the secret's complete ARN, which ends in a hyphen and six random characters")
}

// exact refuses wildcards, which IAM would honour and the functions' own checks would not.
func (c *checker) exact(field, value string) {
	c.require(value != "" && !strings.ContainsAny(value, "*? "), field, "%q must name one thing, without wildcards or spaces", value)
}

func (c *checker) arn(field, value, service, resource string) {
	c.exact(field, value)
	parts := strings.SplitN(value, ":", 6)
	c.require(late(value) || len(parts) == 6 && parts[0] == "arn" && parts[2] == service && strings.HasPrefix(parts[5], resource),
		field, "%q is not an ARN like arn:aws:%s:…:%sNAME", value, service, resource)
}

func late(value string) bool { return strings.Contains(value, "${") }
