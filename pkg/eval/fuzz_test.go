package eval_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// A run stores its suite as JSON, so whatever is accepted must come back from that unchanged.
func FuzzASuiteIsRefusedOrCanBeStored(f *testing.F) {
	f.Add([]byte(minimal))
	f.Add([]byte(minimal + "trials: 4\nevaluators:\n- &a {type: number, value: 1.50, tolerance: 2%, when: {k: [x, 1]}}\n- {<<: *a, name: b}\ngate: {min_pass_rate: 0.9}"))
	f.Add([]byte(`{"dataset":"d@1","agent":{"url":"http://a","request":{"q":["{{input}}",1e3]},"timeout":"5s"},"filter":{"ids":["a"]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		suite, err := eval.ParseSuite(text, "s")
		if err != nil {
			if fault.CodeOf(err) != fault.Invalid {
				t.Fatalf("the refusal is %q: %v", fault.CodeOf(err), err)
			}
			return
		}
		stored := jsonval.Encode(suite)
		var again eval.Suite
		if err := json.Unmarshal(stored, &again); err != nil || again.Validate() != nil || !bytes.Equal(jsonval.Encode(again), stored) {
			t.Fatalf("%s came back as %s: %v, %v", stored, jsonval.Encode(again), err, again.Validate())
		}
	})
}
