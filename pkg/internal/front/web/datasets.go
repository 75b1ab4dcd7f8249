package web

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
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
	shown, pages := pageOf(v, v.Root()+"/", found)
	return v.render("datasets", "", "Datasets", struct {
		Datasets []dataset.Dataset
		Pager    pager
	}{shown, pages})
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
	if hasFile(v, "file") {
		if _, err := v.client.Dataset(v.ctx, v.Name); err == nil {
			return v.finish(fault.New(fault.Conflict, "there is already a dataset %q; pick another name, or import into that one", v.Name), "", newDataset)
		}
		address, err := upload(v, "create", "on", "title", v.word("title"), "description", v.text("description"))
		return v.finish(err, address, newDataset)
	}
	spec := dataset.Spec{Title: v.word("title"), Description: v.text("description")}
	spec.Schema = dataset.Schema(v.word("start"))
	if columns, err := dataset.Preset(v.word("start")); err == nil {
		spec.Layout = dataset.Layout{Schema: dataset.Table, Columns: columns}
	}
	_, err := v.client.CreateDataset(v.ctx, v.Name, spec)
	return v.finish(err, link(v.Base(), "done", "created"), newDataset)
}

// tagLines writes tags one to a line, as the settings form takes them.
func tagLines(tags map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tags[key] != "" {
			key += "=" + tags[key]
		}
		lines = append(lines, key)
	}
	return strings.Join(lines, "\n")
}

func showSettings(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	log, _, err := take(v.client.Log(v.ctx, v.Name), 0, pageSize)
	if err != nil {
		return err
	}
	seen := dataset.Spec{Title: v.Dataset.Title, Description: v.Dataset.Description, Tags: v.Dataset.Tags}
	return v.render("settings", "settings", "Settings", struct {
		Seen, Tags string
		Log        []dataset.LogEntry
	}{string(jsonval.Encode(seen)), tagLines(seen.Tags), log})
}

// saveSettings writes only what differs from the settings that the form was drawn with.
func saveSettings(v *visit) error {
	var seen dataset.Spec
	if err := v.hidden("seen", &seen); err != nil {
		return err
	}
	update := dataset.Update{Title: v.edited("title", seen.Title), Description: v.edited("description", seen.Description), SetTags: map[string]string{}, Seen: &seen}
	for line := range strings.Lines(v.text("tags")) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(line) != "" {
			update.SetTags[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	for key := range seen.Tags {
		if _, kept := update.SetTags[key]; !kept {
			update.RemoveTags = append(update.RemoveTags, key)
		}
	}
	_, err := v.client.UpdateDataset(v.ctx, v.Name, update)
	if fault.CodeOf(err) == fault.Conflict && v.load() == nil {
		err = fault.New(fault.Conflict, "someone changed these settings meanwhile, so yours were not saved; saving again replaces theirs").With(
			fault.Problem{Field: "Their title", Message: v.Dataset.Title}, fault.Problem{Field: "Their description", Message: v.Dataset.Description},
			fault.Problem{Field: "Their tags", Message: tagLines(v.Dataset.Tags)})
	}
	return v.finish(err, link(v.Base()+"/settings", "done", "saved"), showSettings)
}

// edited returns a field's text, or nil if it is still the stored one.
func (v *visit) edited(name, stored string) *string {
	if typed := v.text(name); v.Form.Has(name) && typed != asTyped(stored) {
		return &typed
	}
	return nil
}

// hidden decodes the JSON that a form carries for the server.
func (v *visit) hidden(name string, into any) error {
	if err := json.Unmarshal([]byte(v.Form.Get(name)), into); err != nil {
		return fault.New(fault.Invalid, "the form is incomplete; open its page again")
	}
	return nil
}

func deleteDataset(v *visit) error {
	if v.word("confirm") != v.Name {
		return v.finish(fault.New(fault.Invalid, "nothing was deleted; type the dataset's name, %s, to confirm", v.Name), "", showSettings)
	}
	_, err := v.client.DeleteDataset(v.ctx, v.Name)
	return v.finish(err, link(v.Root()+"/", "done", "deleted"), showSettings)
}
