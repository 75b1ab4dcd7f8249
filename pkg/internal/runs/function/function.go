// Package function calls a user's own function, which is code on this machine, an address or a Lambda function.
// Agents, evaluators, setups and teardowns are all called through it.
package function

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/runs/function/process"
)

// Host has what one run's functions share. It is safe for concurrent use.
type Host struct {
	aws  func(context.Context) (aws.Config, error)
	pool *process.Pool
}

// NewHost starts nothing. code lists every FILE:NAME that will be opened, the agent's first, and folder is what they are
// relative to. printed, unless nil, gets what that code prints. load is called only for what is in AWS.
func NewHost(folder string, code []string, printed io.Writer, load func(context.Context) (aws.Config, error)) *Host {
	h := &Host{aws: load, pool: &process.Pool{Folder: folder, Printed: printed}}
	for _, reference := range code {
		h.pool.Functions = append(h.pool.Functions, h.locate(reference))
	}
	return h
}

func (h *Host) locate(reference string) process.Function {
	file, name := eval.SplitCode(reference)
	if !filepath.IsAbs(file) {
		file = filepath.Join(h.pool.Folder, file)
	}
	return process.Function{Label: reference, File: file, Name: name}
}

// Release ends a session, so that the interpreters that it had to itself can serve others.
func (h *Host) Release(session string) { h.pool.Release(session) }

// Close ends the interpreters. No call may be under way.
func (h *Host) Close() { h.pool.Close() }

// Validate refuses code in a language that cannot be run, and an address that holds a key.
func Validate(setting string, spec eval.Function) error {
	if secret.HideInAddress(spec.URL) != spec.URL {
		return fault.New(fault.Invalid, "%s.url has a key in its query, which runs would store; send it as a bearer token with secret", setting)
	}
	if file, _ := eval.SplitCode(spec.Code); spec.Code != "" && process.LanguageOf(file) == nil {
		return fault.New(fault.Invalid, "%s.code names %q, which is not Python (.py) or JavaScript (.js, .mjs, .cjs, .ts); "+
			"put a function in another language behind a url", setting, file)
	}
	return nil
}

// carrier takes an argument to one kind of function.
type carrier interface {
	// prepare does what should not count as the call's time.
	prepare(ctx context.Context, session string) error
	// probe finds out whether a call could be made, without making one.
	probe(ctx context.Context, session string) error
	call(ctx context.Context, session string, argument json.RawMessage) ([]byte, error)
}

// errBusy means that a call was refused before it reached the function.
var errBusy = errors.New("kept being throttled")

// Function is safe for concurrent use by different sessions.
type Function struct {
	host    *Host
	carrier carrier
	// setting is where the suite has it, and label is how messages name it.
	setting, label string
	timeout        time.Duration
}

// Open reads a valid function's secret, but does not call it. setting is where the suite has it.
func (h *Host) Open(ctx context.Context, setting string, spec eval.Function) (*Function, error) {
	f := &Function{host: h, setting: setting, label: spec.Address(), timeout: time.Duration(cmp.Or(spec.Timeout, eval.DefaultFunctionTimeout))}
	var err error
	switch {
	case spec.Code != "":
		f.carrier = code{h.pool, h.locate(spec.Code)}
	case spec.URL != "":
		f.label = withoutQuery(spec.URL)
		f.carrier, err = newWeb(ctx, setting, spec, h.aws)
	default:
		f.carrier, err = newLambda(ctx, spec.Lambda, h.aws)
	}
	return f, err
}

// Probe loads code, and checks the right to call a Lambda function. It never runs the function.
func (f *Function) Probe(ctx context.Context) error {
	session := rand.Text()
	defer f.host.Release(session)
	if err := f.carrier.probe(ctx, session); !errors.Is(err, errBusy) {
		return err
	}
	return nil
}

// Prepare starts the session's interpreter, if the function is code, so that its first call takes no longer than the next.
func (f *Function) Prepare(ctx context.Context, session string) error {
	return f.carrier.prepare(ctx, session)
}

// Call returns the function's result as compact JSON, which is null if it returned nothing. It never runs the function twice.
//
// Code runs in the session's own interpreter, until the host releases the session. Without a session it takes any that is free.
// A Forbidden or NotFound fault means that no call can be made.
func (f *Function) Call(ctx context.Context, session string, argument json.RawMessage) (json.RawMessage, error) {
	if session == "" {
		session = rand.Text()
		defer f.host.Release(session)
	}
	if err := f.Prepare(ctx, session); err != nil {
		return nil, err
	}
	inTime, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	result, err := f.carrier.call(inTime, session, argument)
	for pause := 200 * time.Millisecond; errors.Is(err, errBusy) && retry.Sleep(inTime, pause) == nil; pause = min(2*pause, 5*time.Second) {
		result, err = f.carrier.call(inTime, session, argument)
	}
	if errors.Is(err, context.DeadlineExceeded) && inTime.Err() != nil {
		late := &TimeoutError{message: fmt.Sprintf("%s had not returned after %s; raise %s.timeout if it needs longer", f.label, f.timeout, f.setting)}
		if interrupted, ok := errors.AsType[*process.Interrupted](err); ok {
			late.Where = interrupted.Where
		}
		return nil, late
	} else if err != nil {
		return nil, err
	}
	compact, err := jsonval.Compact(result)
	if err != nil {
		return nil, fmt.Errorf("%s returned something that is not JSON: %s", f.label, excerpt(result))
	}
	return compact, nil
}

// TimeoutError is the error of a call that ran out of time.
type TimeoutError struct {
	// Where has, on lines of its own, the traceback of code and the last of what it printed. It may be empty.
	Where   string
	message string
}

func (e *TimeoutError) Error() string { return e.message + e.Where }

// code is a function in a file on this machine.
type code struct {
	pool     *process.Pool
	function process.Function
}

func (c code) prepare(ctx context.Context, session string) error {
	return c.pool.Reserve(ctx, session, c.function)
}

func (c code) probe(ctx context.Context, session string) error { return c.prepare(ctx, session) }

func (c code) call(ctx context.Context, session string, argument json.RawMessage) ([]byte, error) {
	return c.pool.Call(ctx, session, c.function, argument)
}
