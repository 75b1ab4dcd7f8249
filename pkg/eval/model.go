package eval

import "evalgate/pkg/fault"

// Validate checks a model that is given outside a suite.
func (m Model) Validate() error {
	var v validator
	if v.model("model", &m); len(v.problems) > 0 {
		return fault.New(fault.Invalid, "the model's settings cannot work").With(v.problems...)
	}
	return nil
}
