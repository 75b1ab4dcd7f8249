package web_test

import (
	"bytes"
	"cmp"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// page is an answer as a browser without script has it, after any redirects.
type page struct {
	t       tester
	handler http.Handler
	address *url.URL
	*httptest.ResponseRecorder
	root *html.Node
}

func send(t tester, handler http.Handler, r *http.Request) page {
	t.Helper()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	if w.Code == http.StatusSeeOther {
		return send(t, handler, httptest.NewRequest("GET", w.Header().Get("Location"), nil))
	}
	root, err := html.Parse(bytes.NewReader(w.Body.Bytes()))
	if err != nil {
		t.Fatalf("%s: %v", r.URL, err)
	}
	return page{t, handler, r.URL, w, root}
}

func attribute(n *html.Node, name string) (string, bool) {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val, true
	}
	return "", false
}

func get(n *html.Node, name string) string { value, _ := attribute(n, name); return value }

func has(n *html.Node, name string) bool { _, ok := attribute(n, name); return ok }

func elements(root *html.Node, tags ...string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (len(tags) == 0 || slices.Contains(tags, n.Data)) {
			found = append(found, n)
		}
	}
	return found
}

func textOf(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func (p page) text() string { return strings.Join(strings.Fields(textOf(p.root)), " ") }

// shows fails unless the page has the status, and the texts in this order.
func (p page) shows(status int, texts ...string) page {
	p.t.Helper()
	if p.Code != status {
		p.t.Fatalf("%s answered %d, want %d: %s", p.address, p.Code, status, p.text())
	}
	rest, found := p.text(), false
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, text); !found {
			p.t.Fatalf("%s lacks %q, or has it too early: %s", p.address, text, p.text())
		}
	}
	return p
}

func (p page) lacks(text string) page {
	p.t.Helper()
	if strings.Contains(p.text(), text) {
		p.t.Fatalf("%s has %q: %s", p.address, text, p.text())
	}
	return p
}

func (p page) named(tag, text string) *html.Node {
	p.t.Helper()
	for _, n := range elements(p.root, tag) {
		if strings.TrimSpace(textOf(n)) == text {
			return n
		}
	}
	p.t.Fatalf("%s has no %s %q: %s", p.address, tag, text, p.text())
	return nil
}

func (p page) follow(text string) page {
	p.t.Helper()
	return send(p.t, p.handler, httptest.NewRequest("GET", get(p.named("a", text), "href"), nil))
}

// control finds a control by its name, or by how its label starts.
func (p page) control(name string) *html.Node {
	p.t.Helper()
	for _, n := range elements(p.root, "input", "textarea", "select") {
		if get(n, "name") == name || get(n, "aria-label") == name || n.Parent.Data == "label" && strings.HasPrefix(strings.TrimSpace(textOf(n.Parent)), name) {
			return n
		}
	}
	p.t.Fatalf("%s has no control %q: %s", p.address, name, p.text())
	return nil
}

// fill types into a control or ticks it. A file input takes the file's content.
func (p page) fill(name, value string) page {
	p.t.Helper()
	n := p.control(name)
	n.Attr = append([]html.Attribute{{Key: "typed", Val: value}}, n.Attr...)
	return p
}

func (p page) tick(name string) page {
	p.t.Helper()
	return p.fill(name, cmp.Or(get(p.control(name), "value"), "on"))
}

func valueOf(n *html.Node) (value string, sent bool) {
	switch kind := get(n, "type"); {
	case has(n, "typed"):
		return get(n, "typed"), true
	case n.Data == "textarea":
		return textOf(n), true
	case n.Data == "select":
		options := elements(n, "option")
		chosen := options[max(slices.IndexFunc(options, func(o *html.Node) bool { return has(o, "selected") }), 0)]
		if has(chosen, "value") {
			return get(chosen, "value"), true
		}
		return textOf(chosen), true
	case kind == "checkbox" || kind == "radio":
		return cmp.Or(get(n, "value"), "on"), has(n, "checked")
	case kind == "hidden":
		return get(n, "value"), true
	}
	return strings.NewReplacer("\r", "", "\n", "").Replace(get(n, "value")), get(n, "type") != "file"
}

// press submits the form of the first button that has the text.
func (p page) press(text string) page {
	p.t.Helper()
	button := p.named("button", text)
	form := elements(p.root, "form")[slices.IndexFunc(elements(p.root, "form"), func(f *html.Node) bool {
		if has(button, "form") {
			return get(f, "id") == get(button, "form")
		}
		return slices.Contains(elements(f, "button"), button)
	})]
	var body bytes.Buffer
	values, parts := url.Values{}, multipart.NewWriter(&body)
	for _, n := range append(elements(form, "input", "textarea", "select"), button) {
		name := get(n, "name")
		if value, sent := valueOf(n); sent && get(n, "type") == "file" {
			file, _ := parts.CreateFormFile(name, "upload")
			_, _ = io.WriteString(file, value)
		} else if sent && name != "" {
			value = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n").Replace(value)
			values.Add(name, value)
			_ = parts.WriteField(name, value)
		}
	}
	_ = parts.Close()
	action, _, _ := strings.Cut(cmp.Or(get(button, "formaction"), get(form, "action")), "#")
	if get(form, "method") != "post" {
		return send(p.t, p.handler, httptest.NewRequest("GET", action+"?"+values.Encode(), nil))
	}
	content, contentType := body.String(), parts.FormDataContentType()
	if !has(form, "enctype") {
		content, contentType = values.Encode(), "application/x-www-form-urlencoded"
	}
	r := httptest.NewRequest("POST", action, strings.NewReader(content))
	r.Header.Set("Content-Type", contentType)
	return send(p.t, p.handler, r)
}

func (p page) holds(name, want string) page {
	p.t.Helper()
	if got, _ := valueOf(p.control(name)); got != want {
		p.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
	return p
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
