package attempt

import (
	"math"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/load"
)

const (
	// ownFiles is kept for the store, the reports and the standard streams. Each lane also reads one object and writes one.
	ownFiles             = 32
	conversationsPerFile = 32
	// filesPerInterpreter are its pipes and the handle of its process.
	filesPerInterpreter = 4
)

// requireFiles refuses a run that would have more connections and pipes open than this process may.
func (s *stock) requireFiles() error {
	suite, each := s.job.Suite, s.filesPerConversation()
	inFlight := min(suite.Concurrency, s.selected*suite.Trials)
	if onlyCalls := each == 1 && !s.Judge && !s.Actor && suite.Rate > 0; onlyCalls {
		inFlight = int(min(float64(inFlight), math.Ceil(suite.Rate*(time.Duration(suite.Agent.Timeout)+time.Second).Seconds())))
	}
	needed, limit := ownFiles+inFlight*each+inFlight/conversationsPerFile, load.MaxOpenFiles()
	if each == 0 || needed <= limit {
		return nil
	}
	fits := max((limit-ownFiles)*conversationsPerFile/(each*conversationsPerFile+1), 1)
	return fault.New(fault.Invalid, "concurrency %d needs %d open files, and this process may have %d; "+
		"lower `concurrency` to %d, or raise the limit with `ulimit -n %d`", suite.Concurrency, needed, limit, fits, needed)
}

// filesPerConversation counts each party that a conversation calls, since a connection stays open between calls.
func (s *stock) filesPerConversation() (files int) {
	suite := s.job.Suite
	if !s.job.ScoreOnly && suite.Agent.Recorded == "" && suite.Agent.Code == "" {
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
