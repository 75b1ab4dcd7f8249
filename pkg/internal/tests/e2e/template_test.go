//go:build e2e

package e2e_test

import (
	"testing"
)

func TestTheTemplatePassesCfnLint(t *testing.T) {
	if _, err := stack.run("", stack.python(), "tools/lint_template.py", stack.template()); err != nil {
		t.Error(err)
	}
}

func TestTheDefinitionPassesASLValidator(t *testing.T) {
	u := newUser(t)
	if _, err := stack.run(u.dir, stack.nodeTool("asl-validator"), "--json-path", u.file("machine.json", "%s", stack.Machine.Definition)); err != nil {
		t.Error(err)
	}
}
