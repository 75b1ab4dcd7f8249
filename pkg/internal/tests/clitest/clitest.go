// Package clitest runs the evalgate command in tests, in process and on a data folder of its own.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/pkg/cli"
	"evalgate/pkg/client"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/testenv"
)

// CLI is the command with a scratch folder.
type CLI struct {
	T testing.TB
	// Dir is for the test's files, and Home is the data folder.
	Dir, Home string
	// Endpoint, unless empty, is used in place of Home.
	Endpoint string
	// Stdin is the next command's input.
	Stdin string
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// New points AWS clients nowhere. Call testenv.SealAWS afterwards to point them at a fake.
func New(t testing.TB) *CLI {
	t.Helper()
	testenv.SealAWS(t, testenv.Nowhere)
	dir := t.TempDir()
	return &CLI{T: t, Dir: dir, Home: filepath.Join(dir, "home")}
}

// Run runs one command line.
func (c *CLI) Run(args ...string) Result { return c.RunContext(c.T.Context(), args...) }

// RunContext is Run, where cancelling ctx is Ctrl-C.
func (c *CLI) RunContext(ctx context.Context, args ...string) Result {
	var stdout, stderr bytes.Buffer
	args = append([]string{"--home=" + c.Home, "--endpoint=" + c.Endpoint, "--project=default"}, args...)
	code := cli.Main(ctx, args, strings.NewReader(c.Stdin), &stdout, &stderr)
	return Result{code, stdout.String(), stderr.String()}
}

// Exits runs a command line, and fails the test unless it exits with code and its output holds each of texts.
func (c *CLI) Exits(code int, args []string, texts ...string) Result {
	c.T.Helper()
	r := c.Run(args...)
	if r.Code != code {
		c.T.Fatalf("evalgate %s: exit %d, want %d\n%s%s", strings.Join(args, " "), r.Code, code, r.Stdout, r.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			c.T.Fatalf("evalgate %s: output lacks %q\n%s%s", strings.Join(args, " "), text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Must runs a command line that has to exit 0, and returns its stdout.
func (c *CLI) Must(args ...string) string {
	c.T.Helper()
	return c.Exits(0, args).Stdout
}

// JSON runs a command line with --json, which has to exit with code, and decodes its stdout.
func JSON[T any](c *CLI, code int, args ...string) T {
	c.T.Helper()
	var value T
	if r := c.Exits(code, append(args, "--json")); json.Unmarshal([]byte(r.Stdout), &value) != nil {
		c.T.Fatalf("evalgate %s: stdout is not a %T\n%s", strings.Join(args, " "), value, r.Stdout)
	}
	return value
}

// File writes a file in Dir and returns its path.
func (c *CLI) File(name, content string) string {
	c.T.Helper()
	path := filepath.Join(c.Dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		c.T.Fatal(err)
	}
	return path
}

// Publish creates a scenario dataset from JSON items, and publishes it as version 1.
func (c *CLI) Publish(name string, items ...string) {
	c.T.Helper()
	c.Must("dataset", "create", name)
	c.Must("item", "add", name, strings.Join(items, "\n"))
	c.Must("dataset", "publish", name)
}

// Client returns a Go client of Home's default project.
func (c *CLI) Client() *client.Client {
	c.T.Helper()
	l, err := local.Open(c.Home)
	if err != nil {
		c.T.Fatal(err)
	}
	c.T.Cleanup(func() {
		if err := l.Close(); err != nil {
			c.T.Error(err)
		}
	})
	return l.Client("default")
}
