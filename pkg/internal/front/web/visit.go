package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"html/template"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

const (
	pageSize = 50
	// formMemory is how much of a form is held in memory. Larger files wait on disk.
	formMemory = 16 << 20
)

// visit is one request. Its exported fields and methods are what every template can use.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	client *client.Client
	// tasks holds the dataset.Progress of the requests under way, by the id that the browser chose.
	tasks *sync.Map

	Project string
	// Name is the dataset's, and Dataset is set once it has been read.
	Name    string
	Dataset dataset.Dataset
	// Form has the query and what was posted.
	Form  url.Values
	Error *fault.Error
	Title string
	Tab   string
	// Page is the data of one page's template.
	Page any
}

func (v *visit) begin(clients func(string) *client.Client) error {
	project := cmp.Or(v.r.PathValue("project"), v.Project)
	if err := dataset.CheckName("project", project); err != nil {
		return err
	}
	v.Project, v.client, v.Name = project, clients(project), v.r.PathValue("dataset")
	if run := v.r.PathValue("run"); run != "" {
		var err error
		if v.Name, err = eval.DatasetOf(run); err != nil {
			return err
		}
	}
	return v.readForm()
}

func (v *visit) readForm() error {
	limit, parse := int64(formMemory), v.r.ParseForm
	tooLarge := fault.New(fault.Invalid, "the form is over the limit of 16 MB; import a file instead")
	if strings.HasPrefix(v.r.Header.Get("Content-Type"), "multipart/") {
		limit, parse = dataset.MaxFileBytes+formMemory, func() error { return v.r.ParseMultipartForm(formMemory) }
		tooLarge = fault.New(fault.Invalid, "the file is over the limit of 500 MB; split it")
	}
	if v.r.ContentLength > limit {
		return tooLarge
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := parse()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return fault.New(fault.Invalid, "the form could not be read: %w; go back and send it again", err)
	}
	v.Form = v.r.Form
	return nil
}

// load reads the dataset that the path names.
func (v *visit) load() (err error) {
	v.Dataset, err = v.client.Dataset(v.ctx, v.Name)
	return err
}

// Root is the project's path.
func (v *visit) Root() string { return "/ui/p/" + v.Project }

// Base is the dataset's path.
func (v *visit) Base() string { return v.Root() + "/datasets/" + url.PathEscape(v.Name) }

// Run is a run's path.
func (v *visit) Run(id string) string { return v.Root() + "/runs/" + id }

// Typed returns what was sent for a field, so that a refused form keeps it, or else the stored value.
func (v *visit) Typed(name, stored string) string {
	if v.Form.Has(name) {
		return v.Form.Get(name)
	}
	return stored
}

// Notice confirms the action that led here. The words are fixed, so a link cannot put its own on the page.
func (v *visit) Notice() string {
	return map[string]string{
		"created": "The dataset was created.", "saved": "Saved.", "deleted": "Deleted.", "imported": "The file was imported.",
		"skipped":   "The file was imported, without the rows that were refused.",
		"published": "The version was published.", "restored": "The draft now equals that version.",
		"approve": "This run is now the baseline.", "cancel": "The run was asked to stop.",
		"overruled": "Your verdict is recorded. It counts when the run is scored again.",
		"accept":    "The items were added to the draft.", "discard": "The items were discarded.",
		"captured": "The conversation is now in the draft, with personal data masked. Say here what should have happened.",
	}[v.Form.Get("done")]
}

// word returns a field without the spaces around it.
func (v *visit) word(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

// text returns a field as it was typed. Browsers send each line break as CRLF.
func (v *visit) text(name string) string { return asTyped(v.Form.Get(name)) }

var formChanges = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

// asTyped returns text as it comes back from a form in which nobody touched it.
func asTyped(text string) string { return formChanges.Replace(text) }

// number returns a field as a count, or 0 if it is not one.
func (v *visit) number(name string) int {
	n, _ := strconv.ParseUint(v.word(name), 10, 31)
	return int(n)
}

func (v *visit) ref() dataset.Ref { return dataset.Ref{Name: v.Name, Version: v.word("version")} }

// unchanged makes a write fail if the draft has moved on since the form was drawn.
func (v *visit) unchanged() client.CallOption { return client.IfMatch(int64(v.number("revision"))) }

// progress lets the browser follow a call, through showProgress.
func (v *visit) progress() client.CallOption {
	task := v.Form.Get("task")
	return client.OnProgress(func(p dataset.Progress) {
		if _, known := v.tasks.Swap(task, p); !known {
			context.AfterFunc(v.ctx, func() { v.tasks.Delete(task) })
		}
	})
}

func showProgress(v *visit) error {
	stored, _ := v.tasks.Load(v.r.PathValue("task"))
	progress, _ := stored.(dataset.Progress)
	v.w.Header().Set("Content-Type", "application/json")
	_, _ = v.w.Write(jsonval.Encode(progress)) // the browser has gone
	return nil
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// finish ends an action: at the address if it worked, and else on the page it came from, with the error and what was typed.
func (v *visit) finish(err error, address string, from func(*visit) error) error {
	if err == nil {
		return v.redirect(address)
	}
	if v.Error = fault.Public(err); v.Error.Code == fault.Stale {
		v.Error = fault.New(fault.Stale, "someone changed the draft after this page was opened, so nothing was done; it now shows their changes, so check it and try again")
	}
	return from(v)
}

var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(formats()).ParseFS(files, "pages/shared/*.html"))
	names, _ := fs.Glob(files, "pages/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
})

// render answers with a page. tab is the dataset's tab that it belongs to, if any.
func (v *visit) render(name, tab, title string, page any) error {
	v.Tab, v.Title, v.Page = tab, title, page
	if v.Error != nil {
		v.Error = v.Error.Worded(labelOf)
	}
	var out bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&out, "layout", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Cache-Control", "no-cache")
	if v.Error != nil {
		v.w.WriteHeader(v.Error.Code.Status())
	}
	_, _ = out.WriteTo(v.w) // the browser has gone
	return nil
}

func (v *visit) fail(err error) {
	if v.ctx.Err() != nil {
		return
	}
	if v.Error = fault.Public(err); v.Error.Code == fault.Internal {
		slog.Error("could not serve a page", "route", v.r.Pattern, "error", err)
	}
	if v.render("error", "", http.StatusText(v.Error.Code.Status()), nil) != nil {
		http.Error(v.w, v.Error.Message, v.Error.Code.Status())
	}
}

// pager links a page of a list to its neighbours. Total is 0 when it is not known.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// offset is where the page that was asked for starts. Pages count from 1.
func (v *visit) offset() int { return max(v.number("page")-1, 0) * pageSize }

// pager describes the page that was asked for, on which shown entries stand.
func (v *visit) pager(path string, shown, total int, more bool) pager {
	at := func(page int) string {
		query := maps.Clone(v.r.URL.Query())
		query.Del("done")
		query.Set("page", strconv.Itoa(page))
		return path + "?" + query.Encode()
	}
	p, page := pager{First: v.offset() + 1, Last: v.offset() + shown, Total: total}, max(v.number("page"), 1)
	if page > 1 {
		p.Previous = at(page - 1)
	}
	if more {
		p.Next = at(page + 1)
	}
	return p
}

// take returns up to most entries after the first skip, and whether there are more.
func take[T any](entries iter.Seq2[T, error], skip, most int) (taken []T, more bool, _ error) {
	for entry, err := range entries {
		switch {
		case err != nil:
			return nil, false, err
		case skip > 0:
			skip--
		case len(taken) == most:
			return taken, true, nil
		default:
			taken = append(taken, entry)
		}
	}
	return taken, false, nil
}

// pageOf cuts the page that was asked for out of a whole list.
func pageOf[T any](v *visit, path string, all []T) ([]T, pager) {
	from, to := min(v.offset(), len(all)), min(v.offset()+pageSize, len(all))
	return all[from:to], v.pager(path, to-from, len(all), to < len(all))
}
