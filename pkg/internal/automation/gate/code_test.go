package gate_test

import "testing"

func TestASuiteInAnArtifactCannotRunCode(t *testing.T) {
	r := newRig(t)
	for _, setting := range []string{"setup: {code: 'own.py:f'}", "teardown: {code: 'own.py:f'}"} {
		r.AWS.Artifact("source", zipped(t, map[string]string{"s.yaml": r.Suite(setting), "own.py": "def f(call): pass"}))
		r.step(action{Parameters: `{"file":"s.yaml"}`, Input: "source"}, "").ExpectFailure(t, "ConfigurationError", "runs only from a suite file")
	}
	if runs := r.Runs(); len(runs) != 0 {
		t.Errorf("%d runs were started", len(runs))
	}
}
