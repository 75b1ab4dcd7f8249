package local

import (
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/runs/attempt"
	"io"
)

// Harnesses tries a suite file from this machine, with no data folder. printed gets what the suite's code prints.
func Harnesses(printed io.Writer) *attempt.Harnesses {
	return app.NewHarnesses(app.Config{AWS: AWSConfig(), Code: true, Printed: printed})
}

// RunCode tells Open whether suite files may run their code. They may not where anything but the command line can send one.
func RunCode(allowed bool) func(*app.Config) { return func(c *app.Config) { c.Code = allowed } }
