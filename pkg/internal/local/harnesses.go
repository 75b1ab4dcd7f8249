package local

import (
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/runs/attempt"
)

// Harnesses returns what holds conversations from this machine, for a caller that stores nothing.
func Harnesses() *attempt.Harnesses {
	return app.NewHarnesses(app.Config{AWS: AWSConfig()})
}
