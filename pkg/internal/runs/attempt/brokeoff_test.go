package attempt_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"evalgate/pkg/eval"
)

// breakingDesk has an agent that gives the reply to the first turn, and fails at the second until it is mended.
func breakingDesk(t *testing.T, first string) (*desk, *atomic.Bool) {
	d := newDesk(t, `{"scenario_id":"s","turns":[{"input":"one"},{"input":"two"}]}`)
	mended := new(atomic.Bool)
	d.agent.answer = func(w http.ResponseWriter, r request) {
		switch {
		case mended.Load():
			_, _ = fmt.Fprint(w, `{"output":"Fine.","calls":[]}`)
		case r.prompt == "one":
			_, _ = fmt.Fprint(w, first)
		default:
			http.Error(w, "boom", http.StatusInternalServerError)
		}
	}
	return d, mended
}

const breakingAgent = "agent: {url: AGENT, response: $.output, tools: $.calls}"

func TestARuleBrokenBeforeAnErrorIsAFailure(t *testing.T) {
	for evaluator, want := range map[string]eval.Outcome{
		"{type: pii}": eval.Fail,
		"{type: forbidden_tools, tools: [transfer]}":            eval.Fail,
		"{type: contains, value: Card, not: true, turn: all}":   eval.Fail,
		"{type: equals, value: Hello, turn: 1}":                 eval.Fail,
		"{type: trajectory, mode: exact, tools: [search]}":      eval.Fail,
		"{type: cel, expression: 'size(output) < 5', turn: 1}":  eval.Fail,
		"{type: pii, kinds: [email]}":                           eval.Error,
		"{type: equals, value: Hello}":                          eval.Error, // the last turn never came
		"{type: trajectory, tools: [search]}":                   eval.Error, // it might have come in turn 2
		"{type: trajectory, mode: exact, tools: [transfer, b]}": eval.Error,
		"{type: contains, value: Card, turn: all}":              eval.Error,
	} {
		t.Run(evaluator, func(t *testing.T) {
			d, _ := breakingDesk(t, `{"output":"Card 4111 1111 1111 1111","calls":["transfer"]}`)
			r := d.eval(map[eval.Outcome]int{eval.Fail: 1, eval.Error: 3}[want], breakingAgent, "evaluators: ["+evaluator+"]")
			if got := r.attempts[0]; got.Outcome != want {
				t.Errorf("got %s: %s", got.Outcome, got.Reason)
			}
			contains(t, r.attempts[0].Reason, "turn 2")
		})
	}
}

func TestNoRetryForgetsARuleThatWasBroken(t *testing.T) {
	d, mended := breakingDesk(t, `{"output":"Card 4111 1111 1111 1111","calls":[]}`)
	first := d.eval(1, breakingAgent, "evaluators: [{type: pii}, {type: contains, value: Fine}]")
	if got := first.Evaluators[1].Tally; got != (eval.Tally{Errors: 1}) {
		t.Errorf("the evaluator that could not tell counts %+v", got)
	}
	mended.Store(true)
	contains(t, d.gate(1, "run", "retry", first.ID).attempts[0].Reason, "a card number")

	// Without the rule it is an error again, and with it a failure again.
	lenient := d.gate(3, "run", "rescore", first.ID, d.suite(breakingAgent, "evaluators: [{type: pii, kinds: [email]}]"))
	d.gate(1, "run", "rescore", lenient.ID, d.suite(breakingAgent, "evaluators: [{type: pii}]"))
}
