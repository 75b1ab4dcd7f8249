package web

import (
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// openProject goes to the project that was typed, or else to the only one that there is for this person.
func openProject(v *visit) error {
	if project := v.word("project"); project != "" {
		if err := dataset.CheckName("project", project); err != nil {
			return v.finish(v.blame("project", err), "", listProjects)
		}
		v.Project = project
	}
	if v.Project == "" {
		if len(v.Person.Actions) != 1 {
			return v.redirect("/ui/projects")
		}
		v.Project = slices.Collect(maps.Keys(v.Person.Actions))[0]
	}
	return v.redirect(v.Root() + "/")
}

// projectList is the projects that someone can open. Hidden reports a stack that does not tell.
type projectList struct {
	Names  []string
	Hidden bool
}

func (v *visit) projects() (projectList, error) {
	if v.Hosted() {
		return projectList{Names: slices.Sorted(maps.Keys(v.Person.Actions))}, nil
	}
	names, err := v.client.Projects(v.ctx)
	if code := fault.CodeOf(err); code == fault.Forbidden || code == fault.NotFound {
		return projectList{Hidden: true}, nil
	}
	return projectList{Names: names}, err
}

func listProjects(v *visit) error {
	projects, err := v.projects()
	if err != nil {
		return err
	}
	v.Project = ""
	return v.render("projects", "", "Projects", projects)
}
