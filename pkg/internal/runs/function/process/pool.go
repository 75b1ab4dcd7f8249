package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"evalgate/pkg/fault"
)

// LoadTimeout is how long an interpreter may take to start and to import its files.
const LoadTimeout = 2 * time.Minute

// Function is a function in a file of a known Language.
type Function struct {
	// Label is how messages name it, and File is an absolute path.
	Label, File, Name string
}

// Pool starts interpreters as calls need them. A session keeps its interpreter to itself until it is released, so what its
// functions hold in memory is neither lost between calls nor changed by another session. It is safe for concurrent use.
type Pool struct {
	// Folder is where interpreters run.
	Folder string
	// Functions are loaded, in order, by every interpreter of their language.
	Functions []Function
	// Printed, unless nil, gets what the functions print. It must be safe for concurrent use.
	Printed io.Writer

	mutex sync.Mutex
	idle  map[*Language][]*process
	held  map[string]map[*Language]*process
	// shims is the folder that the shims are written to.
	shims string
}

// Reserve gives a session an interpreter of a function's language, with its files loaded, unless it has one.
// A file or function that does not exist is an Invalid fault.
func (pl *Pool) Reserve(ctx context.Context, session string, f Function) error {
	_, err := pl.reserve(ctx, session, LanguageOf(f.File))
	return err
}

// Call calls a function in the session's interpreter. A session makes one call at a time.
// If ctx ends first, the interpreter is killed and the error is an *Interrupted.
func (pl *Pool) Call(ctx context.Context, session string, f Function, argument json.RawMessage) (json.RawMessage, error) {
	p, err := pl.reserve(ctx, session, LanguageOf(f.File))
	if err != nil {
		return nil, err
	}
	result, err := p.ask(ctx, request{Do: "call", File: f.File, Name: f.Name, Argument: argument})
	if err != nil {
		err = fmt.Errorf("%s %w", f.Label, err)
	}
	if !p.alive() {
		p.stop()
		pl.hold(session, LanguageOf(f.File), nil)
	}
	return result, err
}

func (pl *Pool) reserve(ctx context.Context, session string, language *Language) (*process, error) {
	p := pl.take(session, language)
	if p == nil {
		var err error
		if p, err = pl.start(ctx, language); err != nil {
			return nil, err
		}
	}
	pl.hold(session, language, p)
	return p, nil
}

// take returns the session's interpreter, or an idle one, or nil. The session's own is returned even if it has died:
// its next call must fail, and not go on without the session's memory.
func (pl *Pool) take(session string, language *Language) *process {
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	if p := pl.held[session][language]; p != nil {
		return p
	}
	for idle := pl.idle[language]; len(idle) > 0; {
		p := idle[len(idle)-1]
		idle = idle[:len(idle)-1]
		if pl.idle[language] = idle; p.alive() {
			return p
		}
		p.stop()
	}
	return nil
}

func (pl *Pool) hold(session string, language *Language, p *process) {
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	if pl.held == nil {
		pl.held, pl.idle = map[string]map[*Language]*process{}, map[*Language][]*process{}
	}
	if pl.held[session] == nil {
		pl.held[session] = map[*Language]*process{}
	}
	if pl.held[session][language] = p; p == nil {
		delete(pl.held[session], language)
	}
}

// Release frees a session's interpreters for others.
func (pl *Pool) Release(session string) {
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	for language, p := range pl.held[session] {
		pl.idle[language] = append(pl.idle[language], p)
	}
	delete(pl.held, session)
}

func (pl *Pool) start(ctx context.Context, language *Language) (*process, error) {
	functions := slices.DeleteFunc(slices.Clone(pl.Functions), func(f Function) bool { return LanguageOf(f.File) != language })
	folders := []string{pl.Folder}
	for _, f := range functions {
		if info, err := os.Stat(f.File); err != nil || info.IsDir() {
			return nil, fault.New(fault.Invalid, "%s: there is no file %s; a path is relative to the suite", f.Label, f.File)
		}
		folders = append(folders, filepath.Dir(f.File))
	}
	cmd, err := pl.command(language, append(folders, "."))
	if err != nil {
		return nil, err
	}
	loading, cancel := context.WithTimeout(ctx, LoadTimeout)
	defer cancel()
	p, err := start(loading, cmd, pl.Printed)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%s could not be started: %w", cmd.Path, err)
	}
	for _, f := range functions {
		_, err := p.ask(loading, request{Do: "load", File: f.File, Name: f.Name})
		if err == nil {
			continue
		}
		p.stop()
		if errors.Is(err, errMissing) {
			return nil, fault.New(fault.Invalid, "%s %w", f.Label, err)
		} else if late, ok := errors.AsType[*Interrupted](err); ok && ctx.Err() == nil {
			return nil, fault.New(fault.Unavailable, "%s was still being imported after %s%s", f.Label, LoadTimeout, late.Where)
		}
		return nil, fault.New(fault.Unavailable, "%s could not be imported by %s: it %w", f.Label, cmd.Path, err)
	}
	return p, nil
}

func (pl *Pool) command(language *Language, folders []string) (*exec.Cmd, error) {
	interpreter, err := language.interpreter(folders)
	if err != nil {
		return nil, err
	}
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	if pl.shims == "" {
		if pl.shims, err = os.MkdirTemp("", "evalgate-"); err != nil {
			return nil, err
		}
	}
	shim := filepath.Join(pl.shims, language.shimFile)
	if _, err := os.Stat(shim); err != nil {
		if err := os.WriteFile(shim, []byte(language.shim), 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(interpreter, append(slices.Clone(language.flags), shim)...)
	cmd.Dir = pl.Folder
	// With these, Python prints any character to a pipe, and says where it was if it crashes.
	cmd.Env = append([]string{"PYTHONIOENCODING=utf-8", "PYTHONFAULTHANDLER=1"}, cmd.Environ()...)
	return cmd, nil
}

// Close ends every interpreter, and all that they started. No call may be under way.
func (pl *Pool) Close() {
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	var quitting sync.WaitGroup
	for _, byLanguage := range pl.held {
		for _, p := range byLanguage {
			quitting.Go(p.quit)
		}
	}
	for _, idle := range pl.idle {
		for _, p := range idle {
			quitting.Go(p.quit)
		}
	}
	quitting.Wait()
	_ = os.RemoveAll(pl.shims) // it is in the system's temporary folder
	pl.held, pl.idle, pl.shims = nil, nil, ""
}
