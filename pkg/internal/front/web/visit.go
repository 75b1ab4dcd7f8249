package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// formMemory is how much of a form is held in memory. Larger files wait on disk.
const formMemory = 16 << 20

// visit is one request. Its exported fields and methods are what every template can use.
type visit struct {
	*console
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	client *client.Client
	// drawing identifies the drawing of the form that was sent. See once.
	drawing string
	// status, unless zero, is the answer's.
	status int

	// Person is nil unless the console is hosted.
	Person  *Person
	Project string
	// Name is the dataset's, and Dataset is set once it has been read.
	Name    string
	Dataset dataset.Dataset
	// Form has the query and what was posted.
	Form  url.Values
	Error *fault.Error
	// Wrong has what to show beside a control, by its name.
	Wrong map[string]string
	// Meanwhile has the writes that made this one stale.
	Meanwhile []dataset.LogEntry
	Title     string
	Tab       string
	// Page is the data of one page's template.
	Page any
}

func (c *console) serve(w http.ResponseWriter, r *http.Request, route route) {
	v := &visit{console: c, w: w, r: r, ctx: r.Context(), Project: c.defaultProject, Wrong: map[string]string{}}
	if r.Method == http.MethodPost {
		// A second click ends the first request, which must not leave an action of several steps half done.
		v.ctx = context.WithoutCancel(v.ctx)
	}
	if c.hosting != nil {
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithTimeout(v.ctx, c.hosting.Patience)
		defer cancel()
		v.Person = c.hosting.Person(r)
	}
	err := v.readForm()
	if r.MultipartForm != nil {
		defer r.MultipartForm.RemoveAll() //nolint:errcheck // temporary files
	}
	if err == nil {
		err = v.follow(route)
	}
	if err != nil {
		v.fail(err)
	}
}

func (v *visit) follow(route route) (err error) {
	if v.Hosted() && v.Person == nil {
		return v.askToSignIn()
	}
	if project := v.r.PathValue("project"); project != "" {
		if err := dataset.CheckName("project", project); err != nil {
			return err
		}
		v.Project = project
	}
	if err := v.admit(route.needs); err != nil {
		return err
	}
	v.client, v.Name = v.clients(v.Project), v.r.PathValue("dataset")
	if run := v.r.PathValue("run"); run != "" {
		if v.Name, err = eval.DatasetOf(run); err != nil {
			return err
		}
	}
	return route.serve(v)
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
	v.Form, v.drawing = v.r.Form, cmp.Or(v.r.Form.Get("once"), rand.Text())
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

// word returns a field without the spaces around it.
func (v *visit) word(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

// text returns a field as it was typed. Browsers send each line break as CRLF.
func (v *visit) text(name string) string { return asTyped(v.Form.Get(name)) }

var formChanges = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

// asTyped returns text as it comes back from a form in which nobody touched it.
func asTyped(text string) string { return formChanges.Replace(text) }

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

// number returns a field as a count, or 0 if it is not one.
func (v *visit) number(name string) int {
	n, _ := strconv.ParseUint(v.word(name), 10, 31)
	return int(n)
}

func (v *visit) ref() dataset.Ref { return dataset.Ref{Name: v.Name, Version: v.word("version")} }

// unchanged makes a write fail if the draft has moved on since the form was drawn.
func (v *visit) unchanged() client.CallOption { return client.IfMatch(int64(v.number("revision"))) }

// progress lets the browser follow a call, through showProgress. A hosted console keeps nothing between requests.
func (v *visit) progress() client.CallOption {
	task := v.Form.Get("task")
	return client.OnProgress(func(p dataset.Progress) {
		if v.Hosted() {
			return
		}
		if _, known := v.tasks.Swap(task, p); !known {
			context.AfterFunc(v.r.Context(), func() { v.tasks.Delete(task) })
		}
	})
}

func showProgress(v *visit) error {
	stored, _ := v.tasks.Load(v.r.PathValue("task"))
	progress, _ := stored.(dataset.Progress)
	return v.answerJSON(jsonval.Encode(progress))
}
