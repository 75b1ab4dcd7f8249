//go:build unix

package load

import (
	"math"
	"syscall"
)

// MaxOpenFiles returns how many files and connections the process may have open. Go has already raised it as far as it can.
func MaxOpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
