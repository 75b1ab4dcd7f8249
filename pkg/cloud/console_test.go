package cloud_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"evalgate/pkg/cloud"
	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
)

// Nobody is signed in here, so no call reaches AWS.
func TestTheConsoleAnswersWithinWhatAGatewayCarries(t *testing.T) {
	h := &handlers{t: t}
	testenv.SealAWS(t, testenv.Nowhere)
	variables, err := deployment.Settings{Bucket: "bucket", Console: &deployment.Console{}}.Environment(regexp.MustCompile(`\$\{Token`))
	h.must(err)
	for name, value := range variables {
		t.Setenv(name, value)
	}
	console, err := cloud.Console(t.Context())
	h.must(err)
	sample, err := os.ReadFile(filepath.Join(testenv.Root(), "events", "console-page.json"))
	h.must(err)

	type event = events.APIGatewayProxyRequest
	// The page for an ended session gives the form back.
	longForm := func(encoding string) func(*event) {
		return func(e *event) {
			e.HTTPMethod, e.RequestContext.Path, e.Body = http.MethodPost, "/ui/p/default/new", "title="+strings.Repeat("a", 4300_000)
			e.MultiValueHeaders = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept-Encoding": {encoding}}
		}
	}
	const signIn = "/ui/sign-in?next=%2Fui%2Fp%2Fdefault%2F%3Fq%3Dsupport"
	for name, c := range map[string]struct {
		change   func(*event)
		status   int
		location string
	}{
		"the sample":              {func(*event) {}, http.StatusSeeOther, signIn},
		"behind a custom domain":  {func(e *event) { e.Path = "/ui" + e.Path }, http.StatusSeeOther, signIn},
		"a style sheet":           {func(e *event) { e.RequestContext.Path = "/ui/static/console.css" }, http.StatusOK, ""},
		"a malformed path":        {func(e *event) { e.RequestContext.Path = "/ui/%zz" }, http.StatusBadRequest, ""},
		"a long page, compressed": {longForm("gzip"), http.StatusUnauthorized, ""},
		"a long page, as it is":   {longForm("identity"), http.StatusUnprocessableEntity, ""},
	} {
		var e event
		h.must(json.Unmarshal(sample, &e))
		c.change(&e)
		payload, err := console.Invoke(t.Context(), jsonval.Encode(e))
		h.must(err)
		var got events.APIGatewayProxyResponse
		h.must(json.Unmarshal(payload, &got))
		if location := http.Header(got.MultiValueHeaders).Get("Location"); got.StatusCode != c.status || location != c.location || len(payload) > 6e6 {
			t.Errorf("%s: %d to %q, in %d bytes", name, got.StatusCode, location, len(payload))
		}
	}
}
