package web_test

import "testing"

func TestASuiteWithCodeIsNeitherSavedNorTried(t *testing.T) {
	c := newConsole(t).publishExample("cases")
	for _, button := range []string{"Save", "Test the connection"} {
		c.open(base+"/runs").follow("Save one").fill("yaml", "dataset: cases\nagent: {code: '/srv/own.py:f'}").
			press(button).shows(400, "runs only from a suite file")
	}
}
