// Package testenv holds what tests in every package need: a sealed AWS environment and the public data.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// AWS returns the variables that point every AWS client at endpoint, with dummy credentials.
func AWS(endpoint string) []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=testing",
		"AWS_SECRET_ACCESS_KEY=testing",
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Nowhere is a loopback endpoint for tests that should make no AWS call.
const Nowhere = "http://127.0.0.1:1"

// SealAWS applies AWS(endpoint) for the rest of the test.
func SealAWS(t testing.TB, endpoint string) {
	t.Helper()
	for _, pair := range AWS(endpoint) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "..")
}

// PublicData returns the path of a public data file, and skips the test if it is absent.
// The files are looked for in $EVALGATE_PUBLIC_DATA, or else in shared/data beside the repository.
func PublicData(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("EVALGATE_PUBLIC_DATA")
	if folder == "" {
		folder = filepath.Join(Root(), "..", "shared", "data")
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("public data file %s is absent; see docs/internals/development.md", name)
	}
	return path
}
