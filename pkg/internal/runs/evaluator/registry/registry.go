// Package registry is the table of evaluator types, and does what is the same for all of them.
package registry

import (
	"maps"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/check"
	"evalgate/pkg/internal/runs/evaluator/custom"
	"evalgate/pkg/internal/runs/evaluator/judge"
)

// types has a row for each type. The settings that a type takes are in package eval, and a test holds the two together.
var types = withReadyRubrics(map[string]evaluator.Compiler{
	"trajectory":      check.Trajectory,
	"forbidden_tools": check.ForbiddenTools,
	"equals":          check.Equals,
	"contains":        check.Contains,
	"regex":           check.Regex,
	"json_schema":     check.JSONSchema,
	"number":          check.Number,
	"label":           check.Label,
	"retrieval":       check.Retrieval,
	"status":          check.Status,
	"latency":         check.Latency,
	"pii":             check.PII,
	"cel":             check.CEL,

	"code": custom.Compile,
	"http": custom.Compile,

	judge.Assertions:    judge.Compile,
	judge.Correctness:   judge.Compile,
	judge.ContextRecall: judge.Compile,
	judge.AgentCore:     judge.Managed,
	judge.Rubric:        judge.Compile,
	judge.Lambda:        judge.Function,
})

func withReadyRubrics(types map[string]evaluator.Compiler) map[string]evaluator.Compiler {
	for _, name := range judge.ReadyRubrics() {
		types[name] = judge.Compile
	}
	return types
}

// Types lists the types, in order.
func Types() []string { return slices.Sorted(maps.Keys(types)) }

// Specs returns the suite's evaluators, or else those that check all the ground truth a scenario can carry.
func Specs(suite eval.Suite) []eval.Evaluator {
	if len(suite.Evaluators) > 0 {
		return suite.Evaluators
	}
	return eval.DefaultEvaluators()
}

// CompileSuite prepares the evaluators that Specs returns.
func CompileSuite(suite eval.Suite) ([]*Compiled, error) {
	var all []*Compiled
	for _, spec := range Specs(suite) {
		compiled, err := Compile(spec)
		if err == nil {
			compiled, err = withSetup(compiled, suite)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, compiled)
	}
	return all, nil
}
