// Package servetest runs `evalgate serve` in tests, and stands in for a deployed stack behind it.
package servetest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"evalgate/pkg/cli"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/clitest"
)

// Server is a running serve, as it printed itself.
type Server struct {
	URL, Console, Token string
	// CLI works on the same data, but not through the server.
	CLI *clitest.CLI
}

// Start serves c's folder or endpoint until the test ends, and fails the test unless the command then exits 0.
func Start(t *testing.T, c *clitest.CLI) Server {
	t.Helper()
	ctx, interrupt := context.WithCancel(context.Background())
	printed, stdout := io.Pipe()
	var stderr bytes.Buffer
	code := make(chan int, 1)
	go func() {
		args := []string{"serve", "--addr=127.0.0.1:0", "--json", "--project=default", "--home=" + c.Home, "--endpoint=" + c.Endpoint}
		code <- cli.Main(ctx, args, strings.NewReader(""), stdout, &stderr)
		stdout.CloseWithError(io.EOF)
	}()
	t.Cleanup(func() {
		interrupt()
		if code := <-code; code != 0 {
			t.Errorf("serve exited %d: %s", code, &stderr)
		}
	})
	s := Server{CLI: c}
	if err := json.NewDecoder(printed).Decode(&s); err != nil || s.URL == "" {
		t.Fatalf("serve printed no address: %v", err)
	}
	return s
}

// Forwarding starts a server in front of a stand-in stack.
func Forwarding(t *testing.T) Server {
	t.Helper()
	c := clitest.New(t)
	c.Endpoint = Stack(t)
	return Start(t, c)
}

// BothWays runs a test on local data, and again through to a stack.
func BothWays(t *testing.T, test func(*testing.T, Server)) {
	t.Run("local", func(t *testing.T) { test(t, Start(t, clitest.New(t))) })
	t.Run("forwarded", func(t *testing.T) { test(t, Forwarding(t)) })
}

// Stack serves the API under a stage's path, to requests that are signed for API Gateway, and returns its endpoint.
func Stack(t *testing.T) string {
	t.Helper()
	l, err := local.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(Signed("execute-api", http.StripPrefix("/live", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") != "" {
			t.Errorf("a cookie reached the stack with %s", r.URL.Path)
		}
		l.Handler.ServeHTTP(w, r)
	}))))
	t.Cleanup(func() {
		server.Close()
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return server.URL + "/live"
}

// Signed admits requests whose signature is the one that testenv's credentials give for service.
func Signed(service string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the comparison
		r.Body = io.NopCloser(bytes.NewReader(body))
		_, signed, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
		signed, _, _ = strings.Cut(signed, ",")
		again := r.Clone(r.Context())
		again.Header = http.Header{}
		for name := range strings.SplitSeq(signed, ";") {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
		again.Header.Del("Host")
		again.Header.Del("Content-Length")
		at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // as above
		sum := sha256.Sum256(body)
		credentials := aws.Credentials{AccessKeyID: "testing", SecretAccessKey: "testing"}
		err := v4.NewSigner().SignHTTP(r.Context(), credentials, again, hex.EncodeToString(sum[:]), service, "us-east-1", at)
		if err != nil || again.Header.Get("Authorization") != r.Header.Get("Authorization") {
			http.Error(w, `{"message":"the signature does not match"}`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Do makes one request, and follows no redirect. header holds names and values in turn.
func Do(t *testing.T, method, url, body string, header ...string) Answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Answer{response.StatusCode, response.Header, string(text)}
}
