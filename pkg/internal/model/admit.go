package model

import (
	"slices"
	"strings"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// Admit refuses, as Forbidden, a model that a stack's project does not list. It returns the model with its server's
// secret, which a request may repeat but not choose. Admitting its own result changes nothing.
func Admit(name string, project deployment.Project, m eval.Model) (eval.Model, error) {
	refuse := func(what, setting string) error {
		return fault.New(fault.Forbidden, "project %s may not %s; add it to projects.%[1]s.%[3]s in the stack's settings, and deploy",
			name, what, setting)
	}
	if m.URL == "" {
		if !slices.Contains(project.Models, m.Model) {
			return m, refuse("use the model "+m.Model, "models")
		}
		return m, nil
	}
	i := slices.IndexFunc(project.ModelServers, func(server deployment.ModelServer) bool {
		return strings.TrimRight(server.URL, "/") == strings.TrimRight(m.URL, "/") && slices.Contains(server.Models, m.Model)
	})
	if i < 0 {
		return m, refuse("use the model "+m.Model+" at "+m.URL, "modelServers")
	}
	server := project.ModelServers[i]
	if m.Secret != "" && m.Secret != server.Secret || m.SecretHeader != "" && !strings.EqualFold(m.SecretHeader, server.SecretHeader) {
		return m, fault.New(fault.Forbidden, "on a stack, the key for %s is the one in projects.%s.modelServers in the stack's settings; "+
			"remove the model's own secret and secret_header", m.URL, name)
	}
	m.URL, m.Secret, m.SecretHeader = server.URL, server.Secret, server.SecretHeader
	return m, nil
}
