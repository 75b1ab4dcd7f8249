package web

import (
	"cmp"
	"io"
	"maps"
	"mime"
	"net/http"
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

func hasFile(v *visit, name string) bool {
	return v.r.MultipartForm != nil && len(v.r.MultipartForm.File[name]) > 0
}

// upload stores the posted file, and returns the address of its preview.
func upload(v *visit, settings ...string) (string, error) {
	file, header, err := v.r.FormFile("file")
	if err != nil {
		return "", fault.New(fault.Invalid, "no file was sent; choose one, or drop it on the page")
	}
	defer file.Close() //nolint:errcheck // only read
	id, err := v.client.Upload(v.ctx, v.Name, file, header.Size, v.progress())
	return link(v.Base()+"/import", append(settings, "file", id, "filename", header.Filename)...), err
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
	how := importOptions(v)
	how.DryRun, how.SkipInvalid = true, true
	result, err := v.client.ImportUploaded(v.ctx, v.Name, v.word("file"), how, v.progress())
	if err != nil {
		v.Error = fault.Public(err)
		for _, heading := range slices.Concat(slices.Sorted(maps.Keys(how.Map)), slices.Sorted(maps.Keys(how.Types))) {
			if mapping := (dataset.Mapping{Heading: heading}); !slices.Contains(result.Mapping, mapping) {
				result.Mapping = append(result.Mapping, mapping)
			}
		}
	}
	settings := maps.Clone(v.Form)
	for _, name := range []string{"task", "revision", "skip_invalid"} {
		settings.Del(name)
	}
	settings.Set("mapped_sheet", how.Sheet)
	return v.render("import", "files", "Import "+v.word("filename"), struct {
		dataset.ImportResult
		Ready  bool
		Grid   grid
		Action string
	}{result, err == nil, v.grid(result.Layout, result.Preview), v.Base() + "/import?" + settings.Encode()})
}

func importFile(v *visit) error {
	how := importOptions(v)
	how.SkipInvalid = v.Form.Has("skip_invalid")
	result, err := v.client.ImportUploaded(v.ctx, v.Name, v.word("file"), how, v.unchanged(), v.progress())
	done := "imported"
	if result.Refused.Rows > 0 {
		done = "skipped"
	}
	return v.finish(err, link(v.Base(), "done", done), previewImport)
}

// attachment starts a download at its first byte, so that a refusal before that can still be a page.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/octet-stream")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.w.Write(p)
}

// download answers with the file that write produces. One that breaks off ends the connection, so it cannot pass for whole.
func (v *visit) download(name string, write func(io.Writer) error) error {
	file := &attachment{w: v.w, name: name}
	err := write(file)
	if err != nil && file.begun {
		panic(http.ErrAbortHandler)
	}
	if err == nil {
		_, err = file.Write(nil)
	}
	return err
}

func downloadRefused(v *visit) error {
	return v.download(v.Name+"-refused.csv", func(w io.Writer) error { return v.client.Download(v.ctx, v.Name, v.word("file"), w) })
}

func exportDataset(v *visit) error {
	how := dataset.ExportOptions{Format: dataset.Format(v.word("format")), Template: v.Form.Has("template")}
	edition := cmp.Or(v.word("version"), dataset.Draft)
	if how.Template {
		edition = "template"
	}
	return v.download(v.Name+"-"+edition+"."+string(how.Format), func(w io.Writer) error {
		_, err := v.client.Export(v.ctx, v.ref(), how, w)
		return err
	})
}

func exportRun(v *visit) error {
	id, format := v.r.PathValue("run"), v.word("format")
	return v.download(id+"."+format, func(w io.Writer) error {
		_, err := v.client.ExportRun(v.ctx, id, dataset.Format(format), w)
		return err
	})
}
