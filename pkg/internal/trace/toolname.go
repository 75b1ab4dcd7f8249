package trace

import "strings"

// SameTool reports whether a call is to the expected tool. A gateway puts its target's name and two or three
// underscores before a tool's; an expected name without that prefix matches any target's.
func SameTool(expected, called string) bool {
	prefix, ok := strings.CutSuffix(called, expected)
	return ok && (prefix == "" || len(prefix) > 2 && strings.HasSuffix(prefix, "__"))
}
