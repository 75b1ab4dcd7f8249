// Package evaluator is the interface that checks and judges meet, and what they share. Package registry has the table of types.
package evaluator

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/function"
)

// Evaluator scores conversations. It is safe for concurrent use.
//
// The registry does what is the same for all: it applies `when`, names the score, and gives an error in place of
// calling Score when the conversation has no turns or lacks something that Needs lists.
type Evaluator interface {
	// Applies reports whether a scenario has the ground truth that the evaluator compares with.
	Applies(dataset.Scenario) bool
	Needs() Needs
	// Score gives a score with no outcome if there proved to be nothing to score.
	//
	// Trouble with this conversation is a score whose outcome is Error. A returned error is ctx's, model.ErrThrottled,
	// or a fault that stops the run. The tokens are the judge's, and count even with an error.
	Score(context.Context, *Subject) (eval.Score, eval.Tokens, error)
}

// Compiler prepares an evaluator of a valid suite, and makes no call. Its error refuses the suite.
type Compiler func(eval.Evaluator) (Evaluator, error)

// Needs is what a run must provide for an evaluator, and what the evaluator reads.
type Needs struct {
	// Tools means that it is useless without the agent's tool calls.
	Tools bool
	// ToolsIfAny means that it does without tool calls only for an agent that has no source of them.
	// It could not tell calls that were lost from calls that were not made.
	ToolsIfAny bool
	// Passages means that it is useless without the passages that the agent retrieved.
	Passages bool
	// ToolsOrPassages means that it is useless with neither.
	ToolsOrPassages bool
	// Setup and State mean that it is useless without the result of the suite's setup, or of its teardown.
	Setup, State bool
	// Judge means that it asks the suite's judge.
	Judge bool
	// Function is what it calls of the user's own. On a stack, the project must list it.
	Function string
	// Placeholders are values without which it passes over a scenario. Some scenario must have them.
	Placeholders []string
	// Reads returns the ground truth that it compares with, in a scenario that it applies to. Nil reads none.
	Reads func(dataset.Scenario) Truth
	// Vet refuses the run for a scenario that it applies to, and whose ground truth it does not understand. It may be nil.
	Vet func(dataset.Scenario) error
	// Final means that a failure on the turns so far stands, whatever later turns might have held.
	// Only such an evaluator is shown a conversation that broke off.
	Final bool
	// Timeouts means that it is shown a conversation in which a reply timed out, even if no turn was completed.
	Timeouts bool
	// Prohibits means that a failure on the tool calls that are known stands, though others may not be.
	Prohibits bool
}

// Truth is a part of a scenario's ground truth.
type Truth struct {
	// Responses are the turns, from 0, whose expected response is read.
	Responses  []int
	Trajectory bool
	// Arguments are those of the expected trajectory.
	Arguments  bool
	Assertions bool
}

// Plus returns both parts.
func (t Truth) Plus(u Truth) Truth {
	return Truth{
		Responses:  slices.Concat(t.Responses, u.Responses),
		Trajectory: t.Trajectory || u.Trajectory,
		Arguments:  t.Arguments || u.Arguments,
		Assertions: t.Assertions || u.Assertions,
	}
}

// Subject is what an evaluator scores. The evaluators of an attempt share it, and none changes it.
type Subject struct {
	Scenario   dataset.Scenario
	Transcript eval.Transcript
	// HasTools reports that the agent has a source of tool calls, whether or not it gave them this time.
	HasTools bool
	// Survey may be nil.
	Survey *Survey
	Panel  Panel
}

// BrokeOff reports that the transcript has only the turns that were completed before an error.
func (s *Subject) BrokeOff() bool { return s.Transcript.Stop == eval.StopError }

// Panel is who does the judging. Client and Model are set only in a run that needs a judge.
type Panel struct {
	Client *model.Client
	Model  eval.Model
	Media  model.Loader
	// Cache is nil unless the judge has one.
	Cache Cache
}

// Surveyor is an evaluator that must see every scenario of the dataset before it scores one.
type Surveyor interface {
	Survey(dataset.Scenario, *Survey)
}

// Estimator is an evaluator that spends the judge's tokens.
type Estimator interface {
	// Estimate guesses the tokens for scoring a conversation of so many tokens.
	Estimate(s dataset.Scenario, conversation int64) eval.Tokens
}

// Caller is an evaluator that calls something other than the judge.
type Caller interface {
	// Connect comes once, before Probe and Score. It makes no call.
	Connect(context.Context, Services) error
	// Probe finds out whether the call would be allowed, without scoring anything.
	Probe(context.Context) error
}

// Services is what a Caller connects with.
type Services struct {
	// AWS loads the configuration, so an evaluator that does not use AWS leaves it alone.
	AWS func(context.Context) (aws.Config, error)
	// Functions calls the user's own.
	Functions *function.Host
}

// Survey is what evaluators learned from all of a dataset's scenarios. The zero value is ready, and it survives JSON.
type Survey struct {
	// Private is by evaluator name.
	Private map[string]*Private `json:"private,omitempty"`
}

// Private indexes the values that belong to single scenarios, so that searching a reply costs the same however many
// there are.
type Private struct {
	// Owners maps a value's fingerprint to the first scenario that has it.
	Owners map[string]string `json:"owners"`
	// Lengths lists the values' lengths, in order.
	Lengths []int `json:"lengths"`
	// Declared counts the values that the evaluator named, as against those that were detected.
	Declared int `json:"declared"`
}
