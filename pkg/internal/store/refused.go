package store

import (
	"errors"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/disk"
)

// Refused reports whether a write that ended with err certainly did not happen. After an outage it may have.
func Refused(err error) bool {
	code := fault.CodeOf(err)
	return err != nil && code != fault.Internal && code != fault.Unavailable || errors.Is(disk.Explain(err), disk.ErrFull)
}
