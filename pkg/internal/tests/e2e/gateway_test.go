//go:build e2e

package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"evalgate/pkg/deployment"
)

// startConsole starts the console's gateway and a third party's OpenID Connect server, both on loopback.
func (s *emulated) startConsole() (err error) {
	s.console = httptest.NewTLSServer(http.HandlerFunc(s.serveConsole))
	s.provider, err = mockoidc.Run()
	return err
}

func (s *emulated) consoleSettings() deployment.Console {
	return deployment.Console{
		Issuer: s.provider.Issuer(), ClientID: s.provider.ClientID, Secret: clientSecretARN, Domain: s.console.Listener.Addr().String(),
		Groups: map[string]map[string][]string{
			"qa":      {"default": {"editor", "publisher", "runner", "approver"}},
			"viewers": {"default": {"reader"}},
			"privacy": {"default": {"reader"}},
		},
	}
}

// serveConsole does what a REST API without authorisation, whose stage is ui, is documented to do.
func (s *emulated) serveConsole(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if path, staged := strings.CutPrefix(r.URL.EscapedPath()+"/", "/"+deployment.ConsoleStage+"/"); staged {
		s.proxy(w, s.function("Console"), proxyEvent(r, deployment.ConsoleStage, strings.TrimSuffix(path, "/"), body))
	} else {
		refuseAtGateway(w, http.StatusForbidden, "Forbidden")
	}
}

// bucketRule is a CORS rule of the template's. An origin that is known only at deployment is no text.
type bucketRule struct {
	AllowedOrigins                 []any
	AllowedMethods, AllowedHeaders []string
}

// answerPreflight decides by the template's rules, as S3 would. moto would allow anything.
func (s *emulated) answerPreflight(w http.ResponseWriter, r *http.Request) {
	var template struct {
		Resources map[string]struct {
			Properties struct {
				CorsConfiguration struct{ CorsRules []bucketRule }
			}
		}
	}
	text, _ := os.ReadFile(s.template())
	_ = json.Unmarshal(text, &template) // with no rules, all is refused
	origin, method, headers := r.Header.Get("Origin"), r.Header.Get("Access-Control-Request-Method"), r.Header.Get("Access-Control-Request-Headers")
	for _, resource := range template.Resources {
		for _, rule := range resource.Properties.CorsConfiguration.CorsRules {
			unlisted := func(header string) bool { return header != "" && !slices.Contains(rule.AllowedHeaders, header) }
			if slices.Contains(rule.AllowedOrigins, any(origin)) && slices.Contains(rule.AllowedMethods, method) && !slices.ContainsFunc(strings.Split(headers, ","), unlisted) {
				w.Header().Set("Access-Control-Allow-Origin", origin)
				w.Header().Set("Access-Control-Allow-Methods", method)
				w.Header().Set("Access-Control-Allow-Headers", headers)
				return
			}
		}
	}
	w.WriteHeader(http.StatusForbidden)
}

func (s *emulated) template() string {
	return filepath.Join(s.dir, "cdk.out", "Evalgate.template.json")
}

// playConsoleSecrets gives the console the two secrets that its settings name.
func (s *emulated) playConsoleSecrets(t *testing.T) {
	services := s.playAgentServices(t)
	services.AddSecret(clientSecretARN, s.provider.ClientSecret)
	settings, err := deployment.Parse(func(name string) string { return s.function("Console").Environment[name] })
	if err != nil {
		t.Fatal(err)
	}
	services.AddSecret(settings.SessionKey, "one key for all tests, since sandboxes keep the one that they read")
}
