// Package policy writes the IAM policies that give people and machines access to datasets.
package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// actions has the path parts that each role may use.
var actions = map[string][]string{
	"reader":    {"read"},
	"editor":    {"read", "edit"},
	"publisher": {"read", "publish"},
	"runner":    {"read", "run"},
	"approver":  {"read", "approve"},
	"admin":     {"read", "edit", "publish", "run", "approve", "admin"},
}

// verbs are spelt out, because a wildcard in their place would match slashes, and so any other path.
var verbs = []string{"GET", "POST", "PUT", "PATCH", "DELETE"}

// Roles returns the roles' names.
func Roles() []string { return slices.Sorted(maps.Keys(actions)) }

// Grant says who may do what, where.
type Grant struct {
	// API is the stack's ApiArn output.
	API   string
	Roles []string
	// ProjectTag, if set, takes the place of Project: the project is the value of that tag on the caller.
	Project, ProjectTag string
	// With neither Datasets nor DatasetTag, the grant covers the whole project.
	Datasets   []string
	DatasetTag string
}

// Document is an IAM policy.
type Document struct {
	Version   string
	Statement []Statement
}

// Statement is part of a Document.
type Statement struct {
	Effect    string
	Action    string
	Resource  []string
	Condition map[string]map[string]string `json:",omitempty"`
}

// Document returns the policy. Its only wildcards end a path, after a slash.
func (g Grant) Document() (Document, error) {
	if err := g.validate(); err != nil {
		return Document{}, err
	}
	statement := Statement{Effect: "Allow", Action: "execute-api:Invoke", Resource: []string{g.API + "/GET/openapi.json"}}
	tagged := func(key string) string {
		if statement.Condition == nil {
			statement.Condition = map[string]map[string]string{"StringNotLike": {}}
		}
		// A slash in the tag's value would reach into the rest of the path.
		statement.Condition["StringNotLike"]["aws:PrincipalTag/"+key] = "*/*"
		return "${aws:PrincipalTag/" + key + "}"
	}
	project, datasets := g.Project, slices.Clone(g.Datasets)
	if g.ProjectTag != "" {
		project = tagged(g.ProjectTag)
	}
	if g.DatasetTag != "" {
		datasets = append(datasets, tagged(g.DatasetTag))
	}
	var ends []string
	for _, name := range datasets {
		ends = append(ends, "/datasets/"+name, "/datasets/"+name+"/*")
	}
	if ends == nil {
		ends = []string{"/*"}
	}
	for _, action := range actions["admin"] {
		if !slices.ContainsFunc(g.Roles, func(role string) bool { return slices.Contains(actions[role], action) }) {
			continue
		}
		for _, end := range ends {
			for _, verb := range verbs {
				statement.Resource = append(statement.Resource, g.API+"/"+verb+"/projects/"+project+"/"+action+end)
			}
		}
	}
	return Document{Version: "2012-10-17", Statement: []Statement{statement}}, nil
}

func (g Grant) validate() error {
	if !regexp.MustCompile(`^arn:[a-z-]+:execute-api:[a-z0-9-]+:\d{12}:\w+/\w+$`).MatchString(g.API) {
		return fault.New(fault.Invalid, "%q is not a deployed API's ARN; use the ApiArn that `make deploy` printed", g.API)
	}
	for _, role := range g.Roles {
		if actions[role] == nil {
			return fault.New(fault.Invalid, "there is no role %q; choose from %s", role, strings.Join(Roles(), ", "))
		}
	}
	for _, key := range []string{g.ProjectTag, g.DatasetTag} {
		if !regexp.MustCompile(`^[\pL\pN_.:/=+@-]{0,128}$`).MatchString(key) {
			return fault.New(fault.Invalid, "%q is not a tag's key; use letters, digits and _ . : / = + @ -", key)
		}
	}
	for _, name := range g.Datasets {
		if err := dataset.CheckName("dataset", name); err != nil {
			return err
		}
	}
	return dataset.CheckName("project", g.Project)
}
