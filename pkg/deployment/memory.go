package deployment

// DefaultMemoryMB returns the memory of the function built from a folder of functions/.
// docs/reference/cost.md has the measured peaks that these follow.
func DefaultMemoryMB(program string) int {
	switch program {
	case "jobs": // a whole core, since a job has 15 minutes
		return 1769
	case "worker":
		return 1024
	case "gate", "trigger":
		return 256
	}
	return 512
}
