//go:build !unix

package load

import "math"

// MaxOpenFiles returns how many files and connections the process may have open. This system sets no limit.
func MaxOpenFiles() int { return math.MaxInt32 }
