package model

import (
	"errors"

	"evalgate/pkg/fault"
)

// ErrThrottled means that the provider refused the call for now, and the same call will work later.
var ErrThrottled = errors.New("the model is throttling")

// Hopeless reports an error that every other call to the model would meet too.
func Hopeless(err error) bool {
	code := fault.CodeOf(err)
	return code == fault.Forbidden || code == fault.NotFound
}

// Unusable is an answer that was truncated, filtered, empty or not what was asked for.
type Unusable struct {
	// Reason completes "the model's answer ...".
	Reason string
	Raw    string
	// Truncated reports that the answer ran into the limit on its tokens.
	Truncated bool
}

func (u *Unusable) Error() string { return "the model's answer " + u.Reason }

// Ending is how a model came to stop.
type Ending int

// The endings. One that a provider does not recognise is EndedEarly.
const (
	EndedEarly Ending = iota
	Finished
	Truncated
	Filtered
)

// Check returns an *Unusable unless the model finished an answer. word is the provider's own for the ending.
func (r Reply) Check(ending Ending, word string) error {
	unusable := &Unusable{Raw: r.Text, Truncated: ending == Truncated}
	switch {
	case ending == Truncated:
		unusable.Reason = "was truncated at the token limit; raise max_tokens"
	case ending == Filtered:
		unusable.Reason = "was filtered (" + word + ")"
	case ending == EndedEarly:
		unusable.Reason = "ended early (" + word + ")"
	case r.Text != "":
		return nil
	case r.Reasoning != "":
		unusable.Reason = "held reasoning and no text"
	default:
		unusable.Reason = "was empty"
	}
	return unusable
}
