//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/cost"
	"evalgate/pkg/internal/tests/testenv"
)

const maxPayloadBytes = 6 << 20

// function is one of the stack's, as the template sets it up.
type function struct {
	// ID is the logical id, and Program the folder under functions/.
	ID, Name, Program string
	Timeout, MemoryMB int
	Environment       map[string]string
	Policy            iamtest.Policy
}

// function returns the one whose logical id holds text, such as "Worker".
func (s *emulated) function(text string) *function {
	return s.Functions[slices.IndexFunc(s.Functions, func(f *function) bool { return strings.Contains(f.ID, text) })]
}

// sandbox is a function's binary under the runtime interface emulator, which takes one invocation at a time.
type sandbox struct {
	function         *function
	address, pidFile string
	busy             bool
	stop             func()
}

// watch gives the invocations whose payload holds some text sandboxes of their own, to meddle with or to meter.
type watch struct {
	text string
	// workerTimeout, unless zero, replaces the worker's timeout, in seconds.
	workerTimeout int
	// around, unless nil, is given each of the worker's invocations to make.
	around func(payload []byte, invoke func() reply) reply

	mutex     sync.Mutex
	sandboxes []*sandbox
	usage     cost.Usage
}

var unwatched = &watch{}

// watch applies w until the test ends.
func (s *emulated) watch(t *testing.T, w *watch) *watch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.watches = append(s.watches, w)
	t.Cleanup(func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.watches = slices.DeleteFunc(s.watches, func(other *watch) bool { return other == w })
	})
	return w
}

func (w *watch) count(change func(*cost.Usage)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change(&w.usage)
}

// killWorkers ends the watched workers that are at work, with no chance to tidy up.
func (w *watch) killWorkers() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, box := range w.sandboxes {
		if box.busy && box.function.Program == "worker" {
			text, _ := os.ReadFile(box.pidFile)
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			if err != nil {
				return err
			}
			process, err := os.FindProcess(pid)
			if err = cmp.Or(err, process.Kill()); err != nil {
				return err
			}
		}
	}
	return nil
}

// reply is an invocation's result, or with failed its error.
type reply struct {
	body   []byte
	failed bool
}

func failure(kind string, message any) reply {
	return reply{jsonval.Encode(map[string]string{"errorType": kind, "errorMessage": fmt.Sprint(message)}), true}
}

// invoke is a synchronous invocation.
func (s *emulated) invoke(f *function, payload []byte) reply {
	s.mutex.Lock()
	w := unwatched
	for _, candidate := range s.watches {
		if bytes.Contains(payload, []byte(candidate.text)) {
			w = candidate
		}
	}
	s.mutex.Unlock()
	once := func() reply { return s.invokeIn(w, f, payload) }
	if w.around != nil && f.Program == "worker" {
		return w.around(payload, once)
	}
	return once()
}

func (s *emulated) invokeIn(w *watch, f *function, payload []byte) reply {
	if len(payload) > maxPayloadBytes {
		return failure("RequestTooLargeException", len(payload))
	}
	box, err := s.acquire(w, f)
	if err != nil {
		return failure("Runtime.Unknown", err)
	}
	began := time.Now()
	answer, reusable := box.invoke(payload)
	s.notePeak(box)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.usage.Invoke(f.MemoryMB, time.Since(began))
	if box.busy = false; !reusable {
		box.stop()
		w.sandboxes = slices.DeleteFunc(w.sandboxes, func(other *sandbox) bool { return other == box })
	}
	return answer
}

func (box *sandbox) invoke(payload []byte) (answer reply, reusable bool) {
	response, err := http.Post("http://"+box.address+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(payload))
	if err != nil {
		return failure("Runtime.Unknown", err), false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	// The emulator answers a handler's error as it does a result.
	var handled struct{ ErrorType string }
	switch {
	case bytes.HasPrefix(body, []byte("Task timed out")):
		return failure("Sandbox.Timedout", string(body)), false
	case err != nil || response.StatusCode != http.StatusOK:
		return failure("Runtime.ExitError", string(body)), false
	case len(body) > maxPayloadBytes:
		return failure("Function.ResponseSizeTooLarge", len(body)), true
	}
	return reply{body, json.Unmarshal(body, &handled) == nil && handled.ErrorType != ""}, true
}

// acquire returns an idle sandbox, or starts one as Lambda would.
func (s *emulated) acquire(w *watch, f *function) (*sandbox, error) {
	w.mutex.Lock()
	for _, box := range w.sandboxes {
		if box.function == f && !box.busy {
			box.busy = true
			w.mutex.Unlock()
			return box, nil
		}
	}
	w.mutex.Unlock()

	key, timeout := s.admit(identity{name: f.ID, policy: &f.Policy, watch: w}), f.Timeout
	if f.Program == "worker" {
		timeout = cmp.Or(w.workerTimeout, timeout)
	}
	box := &sandbox{function: f, address: freeAddress(), pidFile: filepath.Join(s.dir, key+".pid"), busy: true}
	env := append(testenv.AWS(s.router.URL), "AWS_ACCESS_KEY_ID="+key, "AWS_LAMBDA_FUNCTION_NAME="+f.Name, fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", timeout),
		fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", f.MemoryMB),
		"PATH="+os.Getenv("PATH"), "LOG_LEVEL=error", "PID_FILE="+box.pidFile, "PROGRAM="+s.binary(f.Program))
	for name, value := range f.Environment {
		env = append(env, name+"="+value)
	}
	bootstrap, err := filepath.Abs("tools/bootstrap.sh")
	if err == nil {
		box.stop, err = s.start(box.address, s.log, env, filepath.Join(s.tools, "bin", "aws-lambda-rie"),
			"--runtime-interface-emulator-address", box.address, "--runtime-api-address", freeAddress(), bootstrap)
	}
	if err != nil {
		return nil, err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.sandboxes = append(w.sandboxes, box)
	return box, nil
}

// identity is who holds an access key: a sandbox, or a caller of the API.
type identity struct {
	name   string
	policy *iamtest.Policy
	// tags are a caller's principal tags.
	tags  map[string]string
	watch *watch
}

// admit returns a new access key id for an identity. Its secret is that of testenv.AWS.
func (s *emulated) admit(who identity) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := "KEY" + strings.ToUpper(store.NewID())
	s.identities[key] = who
	return key
}
