package fault_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"evalgate/pkg/fault"
)

func overTheWire(t *testing.T, sent *fault.Error) *fault.Error {
	t.Helper()
	encoded, err := json.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	var received fault.Error
	if err := json.Unmarshal(encoded, &received); err != nil {
		t.Fatal(err)
	}
	return &received
}

func TestEachFrontWordsARemedy(t *testing.T) {
	problem := fault.Problem{Line: 2, Field: "q", Message: "is no column"}.Advise("add it with %s", fault.Action("column add", "faq"))
	err := overTheWire(t, fault.New(fault.Invalid, "cell %q is odd", "%s --sheet").
		Advise("use %s or %s%s", fault.Parameter("no_header"), fault.Set("header_row", "N"), fault.Words("")).With(problem))

	names := func(term fault.Term) string { return "<" + term.Parameter + term.Action + ">" }
	if got, want := err.Worded(names).Error(), "cell \"%s --sheet\" is odd; use <no_header> or <header_row>\n  line 2, q: is no column; add it with <column add>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := err.Error(), "cell \"%s --sheet\" is odd; use --no-header or --header-row N\n  line 2, q: is no column; add it with `evalgate column add faq`"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANamedErrorIsKnownOnTheOtherSideOfTheAPI(t *testing.T) {
	named := &fault.Error{Code: fault.Conflict, Name: "key_reused", Message: "the key was used before"}
	if !errors.Is(fmt.Errorf("submit: %w", overTheWire(t, named)), named) {
		t.Error("the error was not recognised by its name")
	}
	unnamed := fault.New(fault.Conflict, "the key was used before")
	if errors.Is(unnamed, named) || errors.Is(overTheWire(t, unnamed), unnamed) {
		t.Error("an error was recognised by its message")
	}
}
