package agent

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"evalgate/pkg/internal/trace"
)

const (
	traceParentHeader = "Traceparent"
	xRayHeader        = "X-Amzn-Trace-Id"
)

// NewTraceID returns 32 hexadecimal digits. The first eight are the time, as X-Ray's ids have it, and the next
// are the stamp's, up to ten. At least the last fourteen, by which samplers decide, are random.
func NewTraceID(stamp string) string {
	return fmt.Sprintf("%08x%s%s", time.Now().Unix(), stamp, randomHex(12)[len(stamp):])
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // it never fails
	return hex.EncodeToString(random)
}

// setTrace asks for the turn to be sampled, in W3C's form and X-Ray's. Inside Lambda the AWS SDK would otherwise
// pass on the worker's own header, which says Sampled=0, and the agent would write no spans.
func setTrace(header http.Header, traceID string) {
	if traceID == "" {
		return
	}
	header.Set(traceParentHeader, traceParent(traceID))
	header.Set(xRayHeader, "Root=1-"+traceID[:8]+"-"+traceID[8:]+";Parent="+trace.CallerSpan(traceID)+";Sampled=1")
}

// traceParent returns W3C's value for a sampled trace.
func traceParent(traceID string) string {
	return "00-" + traceID + "-" + trace.CallerSpan(traceID) + "-01"
}

// keepLineage adds the part of the worker's own trace header by which Lambda detects functions that call each other in a loop.
func keepLineage(header http.Header) {
	for field := range strings.SplitSeq(os.Getenv("_X_AMZN_TRACE_ID"), ";") {
		if ours := header.Get(xRayHeader); ours != "" && strings.HasPrefix(field, "Lineage=") {
			header.Set(xRayHeader, ours+";"+field)
		}
	}
}
