package attempt

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/runs/runner"
)

const (
	// ownFiles is kept for the store, the reports and the standard streams. Each lane also reads one object and writes one.
	ownFiles             = 32
	conversationsPerFile = 32
	// filesPerInterpreter are its pipes and the handle of its process.
	filesPerInterpreter = 4
)

// Fits implements runner.Scoper.
func (hs *Harnesses) Fits(job runner.Job, attempts int, encoded json.RawMessage) error {
	prepared, err := readState(encoded)
	if err != nil {
		return err
	}
	return hs.requireFiles(job, attempts, prepared, true)
}

// requireFiles refuses a run that would have more connections and pipes open than this process may.
// One that has begun cannot change its concurrency.
func (hs *Harnesses) requireFiles(job runner.Job, attempts int, s state, begun bool) error {
	if hs.config.Deployed { // a worker holds one lane, which Lambda's limit serves
		return nil
	}
	suite, each := job.Suite, filesPerConversation(job, s)
	inFlight := min(suite.Concurrency, attempts)
	if onlyCalls := each == 1 && !s.Judge && !s.Actor && suite.Rate > 0; onlyCalls {
		inFlight = int(min(float64(inFlight), math.Ceil(suite.Rate*(time.Duration(suite.Agent.Timeout)+time.Second).Seconds())))
	}
	needed, limit := ownFiles+inFlight*each+inFlight/conversationsPerFile, load.MaxOpenFiles()
	if each == 0 || needed <= limit {
		return nil
	}
	advice := fmt.Sprintf("raise the limit with `ulimit -n %d`, which takes root or a new shell if it is the hard limit", needed)
	if fits := (limit - ownFiles) * conversationsPerFile / (each*conversationsPerFile + 1); fits > 0 && !begun {
		advice = fmt.Sprintf("lower `concurrency` to %d, or %s", fits, advice)
	}
	return fault.New(fault.Invalid, "concurrency %d needs %d open files, and this process may have %d; %s", suite.Concurrency, needed, limit, advice)
}

// filesPerConversation counts each party that a conversation calls, since a connection stays open between calls.
func filesPerConversation(job runner.Job, s state) (files int) {
	suite := job.Suite
	if !job.ScoreOnly && suite.Agent.Recorded == "" && suite.Agent.Code == "" {
		files++
	}
	if s.Judge || s.Actor {
		files++
	}
	var interpreter, connection int
	for _, use := range suite.Functions() {
		if use.Code != "" {
			interpreter = filesPerInterpreter
		} else {
			connection = 1
		}
	}
	return files + interpreter + connection
}
