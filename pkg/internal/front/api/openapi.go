package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// onFirstUse serves what register adds to an API of its own. A route's schemas take time and memory to work out,
// and a command uses only a few routes.
func onFirstUse(register func(huma.API)) http.Handler {
	routes := sync.OnceValue(func() *http.ServeMux {
		mux := http.NewServeMux()
		register(humago.New(mux, config()))
		return mux
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { routes().ServeHTTP(w, r) })
}

func config() huma.Config {
	format := huma.Format{Marshal: marshal, Unmarshal: unmarshal}
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[eval.JSON](), reflect.TypeFor[json.RawMessage]()) // any value, and not bytes
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:    "3.1.0",
			Info:       &huma.Info{Title: "evalgate", Version: "1", Description: "On a deployed stack, sign requests with SigV4 for the service execute-api."},
			Components: &huma.Components{Schemas: schemas},
		},
		OpenAPIPath:                  "/openapi",
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	}
}

func (s *server) openAPIRoutes() {
	document := onFirstUse(func(api huma.API) {
		for _, describe := range s.described {
			describe(api)
		}
	})
	for _, name := range []string{"openapi.json", "openapi.yaml", "openapi-3.0.json", "openapi-3.0.yaml"} {
		s.mux.Handle("GET /"+name, document)
	}
}

// describeResult adds a job's result to the OpenAPI document, where no route would.
func describeResult[T any](s *server) {
	s.described = append(s.described, func(api huma.API) { api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "") })
}

// schemaName keeps apart the types that two packages name alike.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if strings.HasSuffix(t.PkgPath(), "/eval") {
		return "Eval" + name
	}
	return name
}

func marshal(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// unmarshal refuses unknown fields, so that a misspelt option such as dry_run is not passed over.
func unmarshal(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return err
	}
	if decoder.More() {
		return fault.New(fault.Invalid, "there is more after the first JSON value")
	}
	return nil
}
