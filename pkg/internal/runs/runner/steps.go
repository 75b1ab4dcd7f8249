// Package runner carries a run from its request to its verdict, in three steps that can each be repeated safely:
// Plan, Work on each lane until it is done, and Finish. Step Functions calls them on AWS, and Drive locally.
package runner

import "context"

// Ref addresses a run between steps.
type Ref struct {
	// UID is the dataset's.
	UID string `json:"uid"`
	Run string `json:"run"`
}

// Task addresses one lane of a run.
type Task struct {
	Ref
	Lane int `json:"lane"`
}

// Step says what to do after Work: nothing if Done, otherwise call it again after WaitSeconds.
type Step struct {
	Done        bool `json:"done"`
	WaitSeconds int  `json:"wait_seconds"`
}

// Driver makes the steps happen.
type Driver interface {
	// Start begins the run's steps in the background. Repeating it is harmless.
	Start(ctx context.Context, ref Ref) error
	// Gone reports that nothing will finish the run, and why.
	Gone(ctx context.Context, ref Ref) (reason string, gone bool, err error)
}
