package verdict

import "evalgate/pkg/eval"

// heldUp reports an attempt that waited for the runner for a tenth of a second, and a quarter as long as for the agent.
func heldUp(a eval.Attempt) bool { return a.RunnerWaitMS >= max(100, a.LatencyMS/4) }

// runnerWasBottleneck takes a tenth of the attempts, and more than one hiccup of the machine holds up in a small run.
func runnerWasBottleneck(run eval.Run) bool { return run.HeldUp >= max(32, run.Total()/10) }
