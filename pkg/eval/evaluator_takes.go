package eval

import "slices"

// EvaluatorTakes reports whether evaluators of a type read a setting, besides those that every type has.
func EvaluatorTakes(evaluatorType, setting string) bool {
	kind := evaluatorTypes[evaluatorType]
	return slices.Contains(kind.required, setting) || slices.Contains(kind.optional, setting)
}
