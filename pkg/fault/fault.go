// Package fault is evalgate's one error type: a code for programs and a message for people.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Code says what kind of thing went wrong.
type Code string

// The codes. Any error that is not an *Error counts as Internal.
const (
	Invalid     Code = "invalid"     // the input is refused; repeating it cannot help
	NotFound    Code = "not_found"   // no such dataset, version, item or run
	Conflict    Code = "conflict"    // the request contradicts what is stored
	Stale       Code = "stale"       // the draft is no longer at the revision the caller named
	Forbidden   Code = "forbidden"   // the caller or the deployment lacks a right
	Unsupported Code = "unsupported" // the feature needs a deployed stack
	Unavailable Code = "unavailable" // something could not be reached; trying again may help
	Internal    Code = "internal"
)

// MaxProblems is how many problems one error lists. Its message gives the full count.
const MaxProblems = 50

// Error is an error whose text is safe to show to the caller.
type Error struct {
	Code     Code      `json:"code"`
	Message  string    `json:"message"`
	Problems []Problem `json:"problems,omitempty"`
	// Remedy is set when the advice in Message names a parameter or an action.
	Remedy *Remedy `json:"remedy,omitempty"`
	// Name is set on the errors that programs tell apart from others of their code, with errors.Is.
	Name  string `json:"name,omitempty"`
	cause error
}

// Problem locates one mistake in a file or a batch. Message says how to fix it.
type Problem struct {
	Sheet   string  `json:"sheet,omitempty"`
	Line    int     `json:"line,omitempty" doc:"Line or row, from 1"`
	Item    string  `json:"item,omitempty"`
	Field   string  `json:"field,omitempty"`
	Message string  `json:"message"`
	Remedy  *Remedy `json:"remedy,omitempty"`
}

// New formats an error. A %w verb keeps its operand as the cause.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// With attaches the first MaxProblems of problems.
func (e *Error) With(problems ...Problem) *Error {
	e.Problems = problems[:min(len(problems), MaxProblems)]
	return e
}

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString(e.Message)
	for _, p := range e.Problems {
		text.WriteString("\n  " + p.String())
	}
	return text.String()
}

func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target has the same Name, which unlike the error's identity survives the API.
func (e *Error) Is(target error) bool {
	other, ok := errors.AsType[*Error](target)
	return ok && e.Name != "" && e.Name == other.Name
}

// ProblemOf returns err as a problem with a field, keeping its remedy.
func ProblemOf(field string, err error) Problem {
	if e, ok := err.(*Error); ok && e.Problems == nil { //nolint:errorlint // what wraps it adds words that the remedy lacks
		return Problem{Field: field, Message: e.Message, Remedy: e.Remedy}
	}
	return Problem{Field: field, Message: err.Error()}
}

func (p Problem) String() string {
	var where []string
	if p.Sheet != "" {
		where = append(where, fmt.Sprintf("sheet %q", p.Sheet))
	}
	if p.Line > 0 {
		unit := "line"
		if p.Sheet != "" {
			unit = "row"
		}
		where = append(where, fmt.Sprintf("%s %d", unit, p.Line))
	}
	if p.Item != "" {
		where = append(where, fmt.Sprintf("item %q", p.Item))
	}
	if p.Field != "" {
		where = append(where, p.Field)
	}
	if len(where) == 0 {
		return p.Message
	}
	return strings.Join(where, ", ") + ": " + p.Message
}

// CodeOf returns the code of the first *Error in err's chain, Internal if there is none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return Public(err).Code
}

// Public returns what a remote caller may see of err: its *Error, or a generic one.
func Public(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Message: "internal error; the service's log has the details", cause: err}
}
