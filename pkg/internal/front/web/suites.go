package web

import (
	"fmt"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

const starterSuite = `dataset: %s
agent:
  url: http://127.0.0.1:8080/invocations
  response: $.output
trials: 3
evaluators:
  - type: contains
gate:
  min_pass_rate: 0.9
`

// savedSuite returns the suite that the form names, or a new one at revision 0.
func (v *visit) savedSuite() (eval.SavedSuite, error) {
	if name := v.word("name"); name != "" {
		if suite, err := v.client.Suite(v.ctx, v.Name, name); fault.CodeOf(err) != fault.NotFound && fault.CodeOf(err) != fault.Invalid {
			return suite, err
		}
	}
	return eval.SavedSuite{Name: "release", YAML: fmt.Sprintf(starterSuite, v.Name)}, nil
}

func editSuite(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	suite, err := v.savedSuite()
	if err != nil {
		return err
	}
	return v.render("suite", "runs", "Suite", suite)
}

func saveSuite(v *visit) error {
	stored, err := v.savedSuite()
	if err == nil {
		_, err = v.client.ReplaceSuite(v.ctx, v.Name, v.word("name"), withLineEnds(v.text("yaml"), stored.YAML), v.number("revision"))
	}
	return v.finish(err, link(v.Base()+"/runs", "done", "saved"), editSuite)
}
