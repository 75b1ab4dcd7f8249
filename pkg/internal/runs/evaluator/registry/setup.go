package registry

import (
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/placeholder"
)

// withSetup has {{setup.KEY}} read the result of the suite's setup, if it has one. Such a value is not known beforehand,
// so where it is missing the evaluator gives an error, and does not pass over the scenario.
func withSetup(c *Compiled, suite eval.Suite) (*Compiled, error) {
	if suite.Setup == nil {
		return c, nil
	}
	if c.Spec.Type == "pii" && slices.ContainsFunc(placeholder.Names(string(c.Spec.Value)), placeholder.IsSetup) {
		return c, fault.New(fault.Invalid, "evaluator %q gathers its values before the run, when there is no {{setup}} yet; "+
			"use contains with not: true", c.Spec.Name)
	}
	c.Needs.Placeholders = slices.DeleteFunc(slices.Clone(c.Needs.Placeholders), placeholder.IsSetup)
	return c, nil
}
