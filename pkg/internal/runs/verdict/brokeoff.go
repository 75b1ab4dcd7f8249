package verdict

import "evalgate/pkg/eval"

// DecideAttempt is Decide for an attempt whose conversation may have broken off. A rule that a completed turn broke
// makes it a failure, which no retry forgets. Anything less leaves it an error.
func DecideAttempt(a eval.Attempt) (eval.Outcome, string) {
	outcome, reason := Decide(a.Scores)
	switch {
	case a.BrokeOff == "":
		return outcome, reason
	case outcome == eval.Fail:
		return eval.Fail, reason + "; then the conversation broke off: " + a.BrokeOff
	}
	return eval.Error, a.BrokeOff
}
