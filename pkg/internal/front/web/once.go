package web

import (
	"crypto/rand"
	"html/template"
	"maps"
	"net/http"
	"net/url"

	"evalgate/pkg/client"
	"evalgate/pkg/internal/store"
)

// onceField tells one drawing of a form from the next. Every form that writes has it.
func onceField() template.HTML {
	return template.HTML(`<input type="hidden" name="once" value="` + rand.Text() + `">`)
}

// once makes a call happen one time, however often the same drawing of a form is sent with the same values.
// A repeat gets the first one's result, or joins its job. step tells apart the calls of one request.
func (v *visit) once(step string) client.CallOption {
	sent := maps.Clone(v.Form)
	sent.Del("task")
	sent.Set("once", v.drawing)
	return client.IdempotencyKey(store.Sum([]byte(v.r.URL.Path + "\n" + step + "\n" + sent.Encode())))
}

// repetition is a form that sends the present request again.
type repetition struct {
	Method, Action string
	Fields         url.Values
}

func (v *visit) repetition() repetition {
	again := repetition{"get", v.r.URL.Path, v.r.URL.Query()}
	if v.r.Method == http.MethodPost {
		again = repetition{"post", v.r.URL.RequestURI(), maps.Clone(v.r.PostForm)}
	}
	again.Fields.Set("once", v.drawing)
	return again
}
