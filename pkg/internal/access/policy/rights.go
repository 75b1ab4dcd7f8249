package policy

import (
	"slices"
	"strings"
)

// Groups has each sign-in group's roles, by project.
type Groups map[string]map[string][]string

// Rights has the actions that someone may use, by project.
type Rights map[string][]string

// Rights returns all that the roles of some groups allow.
func (g Groups) Rights(memberOf []string) Rights {
	rights := Rights{}
	for _, group := range memberOf {
		for project, roles := range g[group] {
			for _, role := range roles {
				rights[project] = append(rights[project], actions[role]...)
			}
		}
	}
	return rights
}

// Allow decides a request of the API by its path, as IAM does with the Document of the same roles.
func (r Rights) Allow(path string) bool {
	rest, inProject := strings.CutPrefix(path, "/projects/")
	parts := strings.SplitN(rest, "/", 3)
	return inProject && len(parts) == 3 && slices.Contains(r[parts[0]], parts[1])
}
