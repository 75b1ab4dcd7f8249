package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

func showFiles(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	versions, _, err := take(v.client.Versions(v.ctx, v.Name), 0, mostChoices)
	if err != nil {
		return err
	}
	return v.render("files", "files", "Import and export", versions)
}

// upload stores the posted file, and returns the address of its preview.
func upload(v *visit, settings ...string) (string, error) {
	file, err := v.receive("file")
	return link(v.Base()+"/import", append(settings, "file", file.id, "filename", file.name)...), v.blame("file", err)
}

func uploadFile(v *visit) error {
	address, err := upload(v)
	return v.finish(err, address, showFiles)
}

// importOptions reads the preview's settings. Those of a file's column are named "map:", "type:" or "omit:" and its heading.
func importOptions(v *visit) dataset.ImportOptions {
	how := dataset.ImportOptions{
		Mode: dataset.Mode(v.word("mode")), Key: v.word("key"), OnConflict: v.word("on_conflict"),
		Map: map[string]string{}, Types: map[string]dataset.Type{},
		Reading: dataset.Reading{
			Sheet: v.Form.Get("sheet"), HeaderRow: v.number("header_row"), NoHeader: v.Form.Has("no_header"),
			Delimiter: v.Form.Get("delimiter"), Encoding: v.word("encoding"),
		},
	}
	if v.Form.Has("create") {
		how.Create = &dataset.Spec{Title: v.word("title"), Description: v.text("description")}
	}
	for name := range v.Form {
		setting, escaped, _ := strings.Cut(name, ":")
		heading, _ := url.QueryUnescape(escaped)
		switch value := v.word(name); {
		case value == "":
		case setting == "omit":
			how.Map[heading] = ""
		case v.Form.Has("omit:" + escaped):
		case setting == "map":
			how.Map[heading] = value
		case setting == "type":
			how.Types[heading] = dataset.Type(value)
		}
	}
	return how
}

// previewImport shows what an import would do. Its settings are in the address, which the import is then posted to.
func previewImport(v *visit) error {
	if !v.Form.Has("create") {
		if err := v.load(); err != nil {
			return err
		}
	}
	if v.Form.Get("sheet") != v.Form.Get("mapped_sheet") { // another sheet has other headings
		maps.DeleteFunc(v.Form, func(name string, _ []string) bool { return strings.Contains(name, ":") })
	}
	result, err := v.dryRun()
	switched := err == nil && !v.Form.Has("mode") && wantsUpsert(result)
	if switched {
		v.Form.Set("mode", string(dataset.Upsert))
		result, err = v.dryRun()
	}
	if err != nil {
		v.explainRefusal(err, &result)
	}
	exists := false
	if err != nil && v.Form.Has("create") { // as when Back is pressed after the import
		_, missing := v.client.Dataset(v.ctx, v.Name)
		exists = missing == nil
	}
	settings := maps.Clone(v.Form)
	for _, name := range []string{"task", "once", "revision", "skip_invalid", "sheets"} {
		settings.Del(name)
	}
	settings.Set("mapped_sheet", v.Form.Get("sheet"))
	result.Notes = importNotes(result)
	return v.render("import", "files", "Import "+v.word("filename"), struct {
		dataset.ImportResult
		Ready, Switched, Exists bool
		Grid                    grid
		Action                  string
	}{result, err == nil, switched, exists, v.grid(result.Layout, result.Preview), v.Base() + "/import?" + settings.Encode()})
}

func (v *visit) dryRun() (dataset.ImportResult, error) {
	how := importOptions(v)
	how.DryRun, how.SkipInvalid = true, true
	return v.client.ImportUploaded(v.ctx, v.Name, v.word("file"), how, v.once("preview"), v.progress())
}

// wantsUpsert reports whether rows were refused only for being in the draft, as those of its own export are.
func wantsUpsert(result dataset.ImportResult) bool {
	return slices.ContainsFunc(result.Refused.Problems, func(p fault.Problem) bool {
		return slices.ContainsFunc(advised(p.Remedy), func(t fault.Term) bool { return t.Value == string(dataset.Upsert) })
	})
}

// explainRefusal shows why a file cannot be read beside the setting that would help, and keeps the form's choices on show.
func (v *visit) explainRefusal(err error, result *dataset.ImportResult) {
	v.Error, result.Sheets = fault.Public(err), v.Form["sheets"]
	if terms := advised(v.Error.Remedy); len(terms) > 0 {
		_ = v.blame(terms[0].Parameter, err) // it is v.Error already
		if terms[0].Parameter == "sheet" && terms[0].Choices != nil {
			result.Sheets = terms[0].Choices
		}
	}
	how := importOptions(v)
	for _, heading := range slices.Concat(slices.Sorted(maps.Keys(how.Map)), slices.Sorted(maps.Keys(how.Types))) {
		if mapping := (dataset.Mapping{Heading: heading}); !slices.Contains(result.Mapping, mapping) {
			result.Mapping = append(result.Mapping, mapping)
		}
	}
}

func importFile(v *visit) error {
	how := importOptions(v)
	how.SkipInvalid = v.Form.Has("skip_invalid")
	result, err := v.client.ImportUploaded(v.ctx, v.Name, v.word("file"), how, v.unchanged(), v.once("import"), v.progress())
	done := "imported"
	if result.Refused.Rows > 0 {
		done = "skipped"
	}
	return v.finish(err, link(v.Base(), "done", done), previewImport)
}

func downloadRefused(v *visit) error { return v.download(v.word("file"), v.Name+"-refused.csv") }

func exportDataset(v *visit) error {
	how := dataset.ExportOptions{Format: dataset.Format(v.word("format")), Template: v.Form.Has("template")}
	edition := cmp.Or(v.word("version"), dataset.Draft)
	if how.Template {
		edition = "template"
	}
	result, err := v.client.Export(v.ctx, v.ref(), how, nil, v.once("export"))
	if err != nil {
		return err
	}
	return v.download(result.File, v.Name+"-"+edition+"."+string(result.Format))
}
