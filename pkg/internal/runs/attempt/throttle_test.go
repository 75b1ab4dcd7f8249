package attempt_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"evalgate/pkg/eval"
)

func TestThrottlingCostsNoAttemptAndRepeatsNoTurnInASession(t *testing.T) {
	for status, retryAfter := range map[int]string{http.StatusTooManyRequests: "", http.StatusServiceUnavailable: "0"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			d := newDesk(t, twoTurns)
			var refused [2]atomic.Int32
			d.agent.answer = func(w http.ResponseWriter, r request) {
				if refused[map[string]int{"one": 0, "two": 1}[r.prompt]].Add(1) <= 2 {
					w.Header().Set("Retry-After", retryAfter)
					w.WriteHeader(status)
				}
				say(w, "you said "+r.prompt)
			}
			r := d.eval(0, urlAgent, saysBack, "trials: 6", "concurrency: 3")
			equal(t, "passed", r.Passed, 6)
			sessions := map[string]string{}
			for _, request := range d.agent.requests() {
				sessions[request.session()] += request.prompt + " "
			}
			equal(t, "sessions", len(sessions), 10)
			for _, turns := range sessions {
				if turns != "one " && turns != "one two " {
					t.Errorf("a session had %q", turns)
				}
			}
		})
	}
}

func TestWhatIsNotWorthWaitingForIsAnError(t *testing.T) {
	for retryAfter, status := range map[string]int{"3600": http.StatusTooManyRequests, "": http.StatusServiceUnavailable} {
		d := newDesk(t, hello)
		d.agent.answer = func(w http.ResponseWriter, _ request) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
		}
		contains(t, d.eval(3, urlAgent, saysBack).attempts[0].Reason, fmt.Sprint(status))
		equal(t, "turns", len(d.agent.requests()), 1)
	}
}

func TestANewSessionDoesNotBuryARuleThatWasBroken(t *testing.T) {
	d := newDesk(t, twoTurns)
	var calls atomic.Int32
	d.agent.answer = func(w http.ResponseWriter, _ request) {
		switch calls.Add(1) {
		case 1:
			say(w, "Card 4111 1111 1111 1111")
		case 2:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			say(w, "Fine.")
		}
	}
	equal(t, "outcome", d.eval(1, urlAgent, "evaluators: [{type: pii}]").attempts[0].Outcome, eval.Fail)
}
