package web

import (
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/text"
)

func listDatasets(v *visit) error {
	search := strings.ToLower(v.word("q"))
	var found []dataset.Dataset
	for d, err := range v.client.Datasets(v.ctx, v.Form["tag"]...) {
		if err != nil {
			return err
		}
		if strings.Contains(strings.ToLower(strings.Join([]string{d.Name, d.Title, d.Description, tagLines(d.Tags)}, "\n")), search) {
			found = append(found, d)
		}
	}
	var others []string
	var meant string
	if len(found) == 0 && search == "" && !v.Form.Has("tag") {
		projects, err := v.projects()
		if err != nil {
			return err
		}
		others = slices.DeleteFunc(projects.Names, func(name string) bool { return name == v.Project })
		if text.Hint(v.Project, others) != "" {
			meant, _ = text.Nearest(v.Project, others)
		}
	}
	shown, pages := pageOf(v, v.Root()+"/", found)
	return v.render("datasets", "", "Datasets", struct {
		Datasets []dataset.Dataset
		Pager    pager
		// Others and Meant are the other projects and the one with a like name, when this one is empty.
		Others []string
		Meant  string
	}{shown, pages, others, meant})
}

// start is a way to begin an empty dataset: a schema, or one of dataset.Preset's tables.
type start struct{ Name, Title, Help string }

func newDataset(v *visit) error {
	return v.render("new", "", "New dataset", []start{
		{"scenarios", "Scenarios", "Scripted conversations and simulated users, mixed"},
		{"predefined", "Scripted scenarios", "Fixed turns with expected answers"},
		{"simulated", "Simulated scenarios", "A model plays a user who has a goal"},
		{"ideal-output", "Questions and answers", "A table of inputs and reference outputs"},
		{"workflow", "Workflow", "A table whose input is a set of parameters"},
		{"trajectory", "Trajectories", "A table with expected and recorded tool calls"},
		{"table", "Empty table", "Add your own columns"},
	})
}

func createDataset(v *visit) error {
	v.Name = v.word("name")
	if v.hasFile("file") {
		address, err := createFromFile(v)
		return v.finish(err, address, newDataset)
	}
	if v.Form.Has("chosen") && !v.Form.Has("start") {
		return v.finish(fault.New(fault.Invalid, "nothing was created; choose the file again, or a way to start empty"), "", newDataset)
	}
	spec := dataset.Spec{Title: v.word("title"), Description: v.text("description")}
	spec.Schema = dataset.Schema(v.word("start"))
	if columns, err := dataset.Preset(v.word("start")); err == nil {
		spec.Layout = dataset.Layout{Schema: dataset.Table, Columns: columns}
	}
	err := v.blame("name", dataset.CheckName("dataset", v.Name))
	if err == nil {
		if _, err = v.client.CreateDataset(v.ctx, v.Name, spec, v.once("create")); fault.CodeOf(err) == fault.Conflict {
			err = v.blame("name", err)
		}
	}
	return v.finish(err, link(v.Base(), "done", "created"), newDataset)
}

// createFromFile returns the address of the file's preview. A page cannot fill in a file's control, so after an error
// the form notes that one was chosen, and picks no way to start empty in its place.
func createFromFile(v *visit) (string, error) {
	v.Form.Set("chosen", "on")
	v.Form.Del("start")
	if err := dataset.CheckName("dataset", v.Name); err != nil {
		return "", v.blame("name", err)
	}
	if _, err := v.client.Dataset(v.ctx, v.Name); err == nil {
		return "", v.blame("name", fault.New(fault.Conflict, "there is already a dataset %q; pick another name, or import into that one", v.Name))
	}
	return upload(v, "create", "on", "title", v.word("title"), "description", v.text("description"))
}
