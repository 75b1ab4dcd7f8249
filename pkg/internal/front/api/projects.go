package api

import (
	"net/http"

	"evalgate/pkg/fault"
)

// listProjects is the one route outside a project. IAM has no path by which to decide it, so a stack does not answer.
func (s *server) listProjects(w http.ResponseWriter, r *http.Request) {
	if s.Config.Deployed {
		writeError(w, r, fault.New(fault.Forbidden, "a stack does not list its projects, as each has its own rights"))
		return
	}
	names, err := s.Catalog.Projects(r.Context())
	if err != nil {
		writeError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = marshal(w, names) // the caller has gone
}
