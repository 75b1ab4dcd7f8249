// Package iamtest evaluates IAM policies as AWS documents it, for the parts of the language that evalgate writes.
// Emulators enforce no IAM, so tests use this instead.
package iamtest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Policy is a policy document.
type Policy struct {
	Statement []Statement
	// Source is the document as it was written, for other evaluators.
	Source json.RawMessage `json:"-"`
}

// UnmarshalJSON keeps the source.
func (p *Policy) UnmarshalJSON(data []byte) error {
	type plain Policy
	p.Source = slices.Clone(data)
	return json.Unmarshal(data, (*plain)(p))
}

// Statement is one of a policy's statements.
type Statement struct {
	Effect           string
	Action, Resource List
	Condition        map[string]map[string]List
}

// List is a string or an array of them.
type List []string

// UnmarshalJSON takes either form.
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// Request is what is being authorised. Context has condition keys, such as aws:PrincipalTag/project.
type Request struct {
	Action, Resource string
	Context          map[string]string
}

// Allows reports whether some statement allows the request, and none denies it.
func (p Policy) Allows(r Request) (allowed bool) {
	for _, s := range p.Statement {
		if s.applies(r) {
			if s.Effect != "Allow" {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

var variable = regexp.MustCompile(`\$\{[^}]+\}`)

func (s Statement) applies(r Request) bool {
	for operator, keys := range s.Condition {
		for key, values := range keys {
			if value, present := r.Context[key]; !holds(operator, value, present, values) {
				return false
			}
		}
	}
	return slices.ContainsFunc(s.Action, func(action string) bool { return like(strings.ToLower(action), strings.ToLower(r.Action)) }) &&
		slices.ContainsFunc(s.Resource, func(resource string) bool {
			known := true
			resource = variable.ReplaceAllStringFunc(resource, func(name string) string {
				value, present := r.Context[name[2:len(name)-1]]
				known = known && present
				return value
			})
			return known && like(resource, r.Resource)
		})
}

func holds(operator, value string, present bool, values List) bool {
	switch operator {
	case "StringEquals":
		return present && slices.Contains(values, value)
	case "StringNotLike":
		return !present || !slices.ContainsFunc(values, func(pattern string) bool { return like(pattern, value) })
	case "ForAllValues:StringLike": // a request here has at most one value for a key
		return !present || slices.ContainsFunc(values, func(pattern string) bool { return like(pattern, value) })
	case "Null":
		return present == (values[0] == "false")
	}
	panic("iamtest does not know the condition operator " + operator)
}

// like matches IAM's wildcards, of which * crosses slashes.
func like(pattern, text string) bool {
	switch {
	case pattern == "":
		return text == ""
	case pattern[0] == '*':
		return like(pattern[1:], text) || text != "" && like(pattern, text[1:])
	}
	return text != "" && (pattern[0] == '?' || pattern[0] == text[0]) && like(pattern[1:], text[1:])
}
