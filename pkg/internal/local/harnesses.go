package local

import (
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/runs/attempt"
	"io"
)

// Harnesses returns what holds conversations from this machine, for a caller that stores nothing.
func Harnesses() *attempt.Harnesses { return app.NewHarnesses(app.Config{AWS: AWSConfig()}) }

// HarnessesWithCode is Harnesses for a suite file that was given to the command line. printed gets what its code prints.
func HarnessesWithCode(printed io.Writer) *attempt.Harnesses {
	return app.NewHarnesses(app.Config{AWS: AWSConfig(), Code: true, Printed: printed})
}

// RunCode tells Open whether suite files may run their code. They may not where anything but the command line can send one.
func RunCode(allowed bool) func(*app.Config) { return func(c *app.Config) { c.Code = allowed } }
