//go:build e2e

package e2e_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/cost"
)

// The run takes 200 seconds of waiting. This file sorts first, so that it goes on beside the other tests.
func TestAThousandAttemptsCostUnderTwoCents(t *testing.T) {
	u, w := newUser(t), &watch{text: "metered"}
	stack.play(t, &agent{answer: after(10 * time.Second)}, "/slow")
	u.publish("metered", 250, 1)
	w.around = func(_ []byte, invoke func() reply) reply {
		w.count(func(u *cost.Usage) { u.Transitions += 4 }) // at most: a child's start, the task, a choice and a wait
		return invoke()
	}
	u = u.as(identity{name: session("ci"), watch: stack.watch(t, w)})
	wait := beginJSON[eval.Run](u, "eval", u.file("s.yaml", "dataset: metered\nagent: {target: slow}\ntrials: 4\nconcurrency: 50\nevaluators: [{type: contains, value: ok}]"))
	t.Parallel()
	expectPassed(t, wait(0), 1000, 0)
	w.count(func(u *cost.Usage) {
		if t.Logf("$%.4f for %+v", u.Dollars(), *u); u.Dollars() > 0.02 || u.GBSeconds < 200 || u.BlobWrites == 0 || u.Requests == 0 {
			t.Error("the run cost too much, or was not metered")
		}
	})
}

func TestAnIdleStackCostsUnderFiveDollarsAMonth(t *testing.T) {
	text, err := os.ReadFile(stack.template())
	var template struct {
		Resources map[string]struct{ Type string }
	}
	if err != nil || json.Unmarshal(text, &template) != nil {
		t.Fatal(err)
	}
	dollars := 0.0
	for id, resource := range template.Resources {
		price, known := cost.Monthly(resource.Type)
		if dollars += price; !known {
			t.Errorf("%s is a %s, whose idle price is not known", id, resource.Type)
		}
	}
	for task, aMonth := range map[string]float64{"reconcile": 31 * 24 * 12, "sweep": 31} {
		w, payload := stack.watch(t, &watch{text: task}), []byte(`{"task":"`+task+`"}`)
		for range 2 { // the first starts the sandbox
			w.count(func(u *cost.Usage) { *u = cost.Usage{} })
			if answer := stack.invoke(stack.function("Jobs"), payload); answer.failed {
				t.Fatalf("%s", answer.body)
			}
		}
		w.count(func(u *cost.Usage) { dollars += aMonth * u.Dollars() })
	}
	if t.Logf("$%.2f a month", dollars); dollars >= 5 {
		t.Error("that is too much")
	}
}
