package registry_test

import (
	"slices"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator/registry"
)

func TestEveryTypeThatASuiteMayNameHasARow(t *testing.T) {
	if rows, named := registry.Types(), eval.EvaluatorTypes(); !slices.Equal(rows, named) {
		t.Errorf("the registry has %v, and a suite may name %v", rows, named)
	}
}
