package process

import (
	"io"
	"sync"
)

// maxShownBytes is how much of a traceback, or of what was printed, an error holds.
const maxShownBytes = 3000

// tail keeps the end of what is written to it. It is safe for concurrent use.
type tail struct {
	mutex sync.Mutex
	kept  []byte
	// copy may be nil.
	copy io.Writer
}

func (t *tail) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-maxShownBytes):]
	if t.copy != nil {
		_, _ = t.copy.Write(p) // the function must not block for want of a reader
	}
	return len(p), nil
}

func (t *tail) reset() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.kept = nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.kept)
}
