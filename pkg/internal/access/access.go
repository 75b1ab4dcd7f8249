// Package access knows who is calling, and applies the deployment's tag rules. IAM decides everything else.
package access

import (
	"context"
	"slices"
	"strings"
)

// Caller is who makes a request: an IAM ARN or a Person on AWS, a user name in local mode.
type Caller string

// Person is someone who has signed in to the console. The prefix keeps any name from reading as an ARN.
func Person(name string) Caller { return Caller("console:" + name) }

type (
	callerKey struct{}
	groupsKey struct{}
)

// WithGroups returns a context whose caller is in these sign-in groups.
func WithGroups(ctx context.Context, groups []string) context.Context {
	return context.WithValue(ctx, groupsKey{}, groups)
}

// Groups returns the caller's sign-in groups. Only a Person has any.
func Groups(ctx context.Context) []string {
	groups, _ := ctx.Value(groupsKey{}).([]string)
	return groups
}

// With returns a context whose requests are made by caller, who is in no group.
func With(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(WithGroups(ctx, nil), callerKey{}, caller)
}

// From returns the context's caller. The empty caller passes no rule.
func From(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Principal reduces a role or session ARN to "ACCOUNT:role/NAME", dropping the path and the caller-chosen
// session name. Any other caller is returned whole.
func (c Caller) Principal() string {
	arn := strings.SplitN(string(c), ":", 6)
	if len(arn) < 6 || arn[0] != "arn" {
		return string(c)
	}
	resource := strings.Split(arn[5], "/")
	switch {
	case resource[0] == "assumed-role" && len(resource) > 1:
		return arn[4] + ":role/" + resource[1]
	case resource[0] == "role" && len(resource) > 1:
		return arn[4] + ":role/" + resource[len(resource)-1]
	}
	return string(c)
}

// Rule keeps the datasets that carry a tag for some roles and sign-in groups.
type Rule struct {
	Key, Value string
	Roles      []Caller
	Groups     []string
}

// Rules all apply.
type Rules []Rule

// Blocking returns the first rule that keeps the context's caller from a dataset with these tags.
func (rules Rules) Blocking(ctx context.Context, tags map[string]string) (Rule, bool) {
	caller := From(ctx).Principal()
	for _, rule := range rules {
		admitted := caller != "" && slices.ContainsFunc(rule.Roles, func(role Caller) bool { return role.Principal() == caller })
		member := slices.ContainsFunc(Groups(ctx), func(group string) bool { return slices.Contains(rule.Groups, group) })
		if !admitted && !member && rule.matches(tags) {
			return rule, true
		}
	}
	return Rule{}, false
}

// matches ignores case, so that a tag typed as Classification=PII is not left unprotected.
func (r Rule) matches(tags map[string]string) bool {
	for key, value := range tags {
		if strings.EqualFold(key, r.Key) && strings.EqualFold(value, r.Value) {
			return true
		}
	}
	return false
}
