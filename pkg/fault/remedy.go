package fault

import (
	"slices"
	"strings"
)

// Remedy is what to do about an error, as values, so that each front can word it with its own controls.
type Remedy struct {
	// Finding says what is wrong, without the advice. A semicolon joins the two, unless it ends with a colon or a full stop.
	Finding string `json:"finding"`
	Advice  []Term `json:"advice" doc:"The pieces of one sentence, in order"`
}

// Term is a piece of advice: plain words, a parameter to set, or an action to take.
type Term struct {
	Words string `json:"words,omitempty"`
	// Parameter has the API's name for it, such as header_row. Value may be empty.
	Parameter string   `json:"parameter,omitempty"`
	Value     string   `json:"value,omitempty"`
	Choices   []string `json:"choices,omitempty"`
	// Action is a noun and a verb, such as "column add".
	Action    string   `json:"action,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
}

// Words returns a term that every front shows as it is.
func Words(words string) Term { return Term{Words: words} }

// Parameter returns the term for a request's parameter.
func Parameter(name string) Term { return Term{Parameter: name} }

// Choice returns the term for a parameter that takes one of some values, which a front may offer.
func Choice(name string, values []string) Term { return Term{Parameter: name, Choices: values} }

// Set returns the term for giving a parameter this value.
func Set(name, value string) Term { return Term{Parameter: name, Value: value} }

// Action returns the term for doing something else, such as Action("dataset publish", name).
func Action(name string, arguments ...string) Term { return Term{Action: name, Arguments: arguments} }

// Wording is one front's way to name a parameter or an action.
type Wording func(Term) string

// CommandLine words parameters as flags and actions as commands. An error's Message is in this wording.
func CommandLine(t Term) string {
	if t.Action != "" {
		return "`" + strings.Join(slices.Concat([]string{"evalgate", t.Action}, t.Arguments), " ") + "`"
	}
	flag := "--" + strings.ReplaceAll(t.Parameter, "_", "-")
	if t.Value == "" {
		return flag
	}
	return flag + " " + t.Value
}

// newRemedy puts one term in the place of each %s in advice.
func newRemedy(finding, advice string, terms []Term) *Remedy {
	r := &Remedy{Finding: finding}
	for _, term := range terms {
		before, after, _ := strings.Cut(advice, "%s")
		r.Advice = append(r.Advice, Words(before), term)
		advice = after
	}
	r.Advice = slices.DeleteFunc(append(r.Advice, Words(advice)), func(t Term) bool {
		return t.Words == "" && t.Parameter == "" && t.Action == ""
	})
	return r
}

func (r *Remedy) message(word Wording) string {
	var message string
	switch {
	case strings.HasSuffix(r.Finding, ":"), strings.HasSuffix(r.Finding, "."):
		message = r.Finding + " "
	case r.Finding != "":
		message = r.Finding + "; "
	}
	for _, term := range r.Advice {
		if term.Words != "" {
			message += term.Words
		} else {
			message += word(term)
		}
	}
	return message
}

// Advise ends the error's message with what to do. Each %s in advice stands for one of terms.
func (e *Error) Advise(advice string, terms ...Term) *Error {
	e.Remedy = newRemedy(e.Message, advice, terms)
	e.Message = e.Remedy.message(CommandLine)
	return e
}

// Advise returns the problem with what to do at the end of its message. Each %s in advice stands for one of terms.
func (p Problem) Advise(advice string, terms ...Term) Problem {
	p.Remedy = newRemedy(p.Message, advice, terms)
	return p.Worded(CommandLine)
}

// Worded returns a copy of the error whose message and problems give their advice in another wording.
func (e *Error) Worded(word Wording) *Error {
	worded := *e
	if e.Remedy != nil {
		worded.Message = e.Remedy.message(word)
	}
	worded.Problems = nil
	for _, p := range e.Problems {
		worded.Problems = append(worded.Problems, p.Worded(word))
	}
	return &worded
}

// Worded returns the problem with its advice in another wording.
func (p Problem) Worded(word Wording) Problem {
	if p.Remedy != nil {
		p.Message = p.Remedy.message(word)
	}
	return p
}
