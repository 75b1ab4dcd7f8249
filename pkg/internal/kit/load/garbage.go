package load

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets garbage grow to the size of what is in use. That is kept up to ampleGarbage, where collecting sooner would
// cost much time and save little memory. Past it, garbage may grow to leastPercent of what is in use.
const (
	ampleGarbage = 6 << 20
	leastPercent = 50
)

// LimitGarbage has the process collect sooner while it holds a lot, unless GOGC says when to.
var LimitGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector(100)
	}
})

// paceCollector runs again after each collection.
func paceCollector(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := max(int(100*ampleGarbage/max(live[0].Value.Uint64(), ampleGarbage)), leastPercent)
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}
