package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync"

	"evalgate/pkg/fault"
)

// Notice confirms the action that led here. The words are fixed, so a link cannot put its own on the page.
func (v *visit) Notice() string {
	return map[string]string{
		"created": "The dataset was created.", "saved": "Saved.", "deleted": "Deleted.", "imported": "The file was imported.",
		"skipped":   "The file was imported, without the rows that were refused.",
		"published": "The version was published.", "restored": "The draft now equals that version.",
		"approve": "This run is now the baseline.", "cancel": "The run was asked to stop.",
		"overruled": "Your verdict is recorded. It counts when the run is scored again.",
		"withdrawn": "The overrule is withdrawn.",
		"accept":    "The items were added to the draft.", "discard": "The items were discarded.",
		"staged": "The items are staged, and wait below.", "some staged": "The items are staged, without those that were unusable.",
		"captured": "The conversation is now in the draft, with personal data masked. Say here what should have happened.",
	}[v.Form.Get("done")]
}

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

func (v *visit) answerJSON(body json.RawMessage) error {
	v.w.Header().Set("Content-Type", "application/json")
	_, _ = v.w.Write(body) // the browser has gone
	return nil
}

// finish ends an action: at the address if it worked, and else on the page it came from, with the error and what was typed.
func (v *visit) finish(err error, address string, from func(*visit) error) error {
	if err == nil {
		return v.redirect(address)
	}
	if v.Error = fault.Public(err); v.Error.Code == fault.Stale {
		v.Error = fault.New(fault.Stale, "someone changed the draft after this page was opened, so nothing was done; "+
			"it now shows their changes, so check it and try again")
		if err := v.readMeanwhile(); err != nil {
			return err
		}
	}
	return from(v)
}

// readMeanwhile finds the last few writes since the revision that the form was drawn at.
func (v *visit) readMeanwhile() error {
	const most = 5
	log, _, err := take(v.client.Log(v.ctx, v.Name), 0, most)
	for _, entry := range log {
		if entry.Revision > int64(v.number("revision")) {
			v.Meanwhile = append(v.Meanwhile, entry)
		}
	}
	return err
}

// blame shows err beside a control too, if it is a refusal of what was typed, and returns it.
func (v *visit) blame(control string, err error) error {
	if code := fault.CodeOf(err); code == fault.Invalid || code == fault.Conflict {
		v.Wrong[control] = sentence(fault.Public(err).Worded(labelOf).Message)
	}
	return err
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
	if v.Error != nil && v.outOfTime() {
		v.Error, v.status = nil, http.StatusAccepted
		return v.render("waiting", "", "Still working", v.repetition())
	}
	v.Tab, v.Title, v.Page = tab, title, page
	if v.Error != nil {
		v.Error, v.status = withoutTerminalAdvice(v.Error, tab).Worded(labelOf), v.Error.Code.Status()
	}
	return v.write(name)
}

// outOfTime reports that the request has used up Hosting.Patience. A job that it began goes on.
func (v *visit) outOfTime() bool { return errors.Is(v.ctx.Err(), context.DeadlineExceeded) }

func (v *visit) write(name string) error {
	var out bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&out, "layout", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Cache-Control", "private, no-cache")
	v.w.WriteHeader(cmp.Or(v.status, http.StatusOK))
	_, _ = out.WriteTo(v.w) // the browser has gone
	return nil
}

func (v *visit) fail(err error) {
	if v.r.Context().Err() != nil {
		return
	}
	if v.Error = fault.Public(err); v.Error.Code == fault.Internal && !v.outOfTime() {
		slog.ErrorContext(v.ctx, "could not serve a page", "route", v.r.Pattern, "error", err)
	}
	status, message := v.Error.Code.Status(), v.Error.Message
	if v.render("error", "", http.StatusText(status), nil) != nil {
		http.Error(v.w, message, status)
	}
}
