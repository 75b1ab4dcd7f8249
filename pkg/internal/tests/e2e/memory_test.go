//go:build e2e

package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/automation/gate/gatetest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store/storetest"
)

// notePeak reads the most that a sandbox's process has had resident, which is what Lambda limits.
func (s *emulated) notePeak(box *sandbox) {
	pid, _ := os.ReadFile(box.pidFile)
	status, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	_, _ = fmt.Sscan(rest, &kilobytes) // a process that was killed has none
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.peaks[box.function.Program] = max(s.peaks[box.function.Program], kilobytes>>10)
}

func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text() + " ")
	}
	return text.String()
}

// artifacts returns a client of moto's S3, in which the bucket of pipelines' artifacts exists.
func artifacts(t *testing.T) *s3.Client {
	objects := s3.NewFromConfig(storetest.Config(t, stack.router.URL))
	if _, err := objects.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(gatetest.Bucket)}); err != nil {
		t.Fatal(err)
	}
	return objects
}

// The log has the peaks of docs/reference/cost.md.
func TestTheDefaultMemoryHasRoomForHeavyWork(t *testing.T) {
	u, services := newUser(t), playAutomation(t)
	var rows strings.Builder
	rows.WriteString("id,question\n")
	for i := range 100_000 {
		fmt.Fprintf(&rows, "%d,%s\n", i, noise(400))
	}
	u.must("dataset", "create", "bulky", "--key", "id", "--from", u.file("large.csv", "%s", &rows))
	u.must("dataset", "export", "bulky", "-o", "large.xlsx")

	var items []string
	for i := range 4 {
		items = append(items, fmt.Sprintf(`{"scenario_id":"long%d","turns":[{"input":"%s"}]}`, i, noise(900_000)))
	}
	u.publish("heavy", 128, 1)
	u.must("item", "add", "heavy", "--file", u.file("long.jsonl", "%s", strings.Join(items, "\n")))
	u.must("item", "list", "heavy", "--json")

	// A full lane, in which every reply is a megabyte and all arrive together.
	reply := "ok " + noise(1<<20-100)
	stack.play(t, &agent{answer: func(r *http.Request, prompt string) string {
		after(2*time.Second)(r, prompt)
		return reply
	}}, "/web")
	u.must("suite", "put", u.file("heavy.yaml", "dataset: heavy@1\nagent: {target: web}\nconcurrency: 64\nevaluators: [{type: contains, value: absent}]"))
	artifacts(t)
	action := savedSuite("heavy", "")
	action.Output = "heavy"
	playGate(t, services, "Gatechecks", action).ExpectFailure(t, "JobFailed", "Failing: 128")
	u.must("run", "transcript", u.onlyRun("heavy").ID, "0")
	invoker(t, "Triggerdefault")(jsonval.Encode(map[string]string{"dataset": "heavy", "suite": "absent", "rule": "r", "event": "e"}))
	if run := u.onlyRun("heavy"); run.Tally != (eval.Tally{Failed: 128}) {
		t.Errorf("got %+v", run.Tally)
	}

	stack.expectRoom(t, "Api", "Worker", "Jobs", "Gatechecks", "Triggerdefault")
}

// expectRoom checks the peaks so far of some functions.
func (s *emulated) expectRoom(t *testing.T, functions ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range functions {
		f := s.function(name)
		peak := s.peaks[f.Program]
		if t.Logf("%s: %d of %d MB", f.Program, peak, f.MemoryMB); peak == 0 || peak > f.MemoryMB*3/4 {
			t.Errorf("%s was not measured, or has less than a quarter of its memory to spare", f.Program)
		}
	}
}
