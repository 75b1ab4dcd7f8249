package eval

import (
	"encoding/json"
	"time"
)

// Outcome is the result of a score, an attempt or a run.
type Outcome string

// The outcomes. Error means "could not tell": it is never a pass, a zero, or left out of a denominator.
const (
	Pass  Outcome = "pass"
	Fail  Outcome = "fail"
	Error Outcome = "error"
)

// Attempt is one trial of one scenario, in a session of its own.
type Attempt struct {
	// Number is the attempt's place in its run, from 0: scenarios in dataset order, trials within each.
	Number   int     `json:"number"`
	Scenario string  `json:"scenario"`
	Trial    int     `json:"trial" doc:"From 1"`
	Outcome  Outcome `json:"outcome"`
	// Reason says why the attempt did not pass.
	Reason string  `json:"reason,omitempty"`
	Scores []Score `json:"scores,omitempty"`
	// BrokeOff is the error that ended the conversation, if the turns before it had already broken a rule.
	// Such an attempt never passes, whatever is overruled.
	BrokeOff string `json:"broke_off,omitempty"`
	// Retries counts the child runs that tried the attempt again.
	Retries int `json:"retries,omitempty"`
	// TimedOut reports that a reply did not come in time, and EarlierTimeoutsMS has the latency of each earlier try that ended so.
	TimedOut          bool    `json:"timed_out,omitempty"`
	EarlierTimeoutsMS []int64 `json:"earlier_timeouts_ms,omitempty"`
	// Restarts counts the sessions that were abandoned because a worker stopped.
	Restarts  int   `json:"restarts,omitempty"`
	LatencyMS int64 `json:"latency_ms"`
	Spend     Spend `json:"spend,omitzero"`
	// RunnerWaitMS is how long the attempt waited for the runner's cores and memory, during its turns and outside them.
	RunnerWaitMS int64 `json:"runner_wait_ms,omitempty"`
	// Erased reports that an erasure removed the scenario's id, the transcript and every reason.
	Erased bool `json:"erased,omitempty"`
	// Transcript is present only when it was asked for.
	Transcript *Transcript `json:"transcript,omitempty"`
}

// Score is one evaluator's finding on one attempt.
type Score struct {
	Evaluator string  `json:"evaluator"`
	Type      string  `json:"type"`
	Outcome   Outcome `json:"outcome"`
	Reason    string  `json:"reason,omitempty"`
	// Value is on the evaluator's own scale, if it has one.
	Value *float64 `json:"value,omitempty"`
	// Findings has one entry for each assertion or turn that was judged apart.
	Findings []Finding `json:"findings,omitempty"`
	// Classes has a label evaluator's finding in each reply that it scored.
	Classes []Classification `json:"classes,omitempty"`
	// ReciprocalRank is 1 over the place of the first relevant passage that was retrieved, or 0 if none was.
	ReciprocalRank *float64 `json:"reciprocal_rank,omitempty"`
	// Judged reports that a model gave the outcome.
	Judged bool `json:"judged,omitempty"`
	// Cached reports that the judge's answer is one that it gave before.
	Cached bool `json:"cached,omitempty"`
	// Skipped reports that the judge was not asked, as the attempt had already failed. Its outcome is Error, and no figure counts it.
	Skipped bool `json:"skipped,omitempty"`
	// Advisory reports that the score has no say in the attempt's outcome.
	Advisory bool `json:"advisory,omitempty"`
	// Raw is a judge's answer that could not be used.
	Raw string `json:"raw,omitempty"`
	// Overruled is set when a person's annotation has replaced Outcome. It keeps the original.
	Overruled *Annotation `json:"overruled,omitempty"`
}

// Original returns the evaluator's own outcome, whatever a person has put in its place.
func (s Score) Original() Outcome {
	if s.Overruled != nil {
		return s.Overruled.Original
	}
	return s.Outcome
}

// Finding is the verdict on one part of a score.
type Finding struct {
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// Annotation is a person's verdict on one score. It leaves its run as it is, and counts in child runs.
type Annotation struct {
	Attempt   int     `json:"attempt"`
	Evaluator string  `json:"evaluator"`
	Outcome   Outcome `json:"outcome" enum:"pass,fail"`
	Note      string  `json:"note"`
	// The service sets the rest.
	Original  Outcome   `json:"original,omitempty"`
	Judged    bool      `json:"judged,omitempty"`
	Author    string    `json:"author,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

// Transcript is what happened in an attempt. While Stop is empty it is a checkpoint from which the conversation goes on.
type Transcript struct {
	SessionID string     `json:"session_id"`
	UserID    string     `json:"user_id"`
	Turns     []Exchange `json:"turns"`
	// Setup and State are what the suite's setup and teardown returned.
	Setup json.RawMessage `json:"setup,omitempty"`
	State json.RawMessage `json:"state,omitempty"`
	// Memory is what the agent's protocol must send in the next turn. It is dropped when the conversation ends.
	Memory json.RawMessage `json:"memory,omitempty"`
	// ToolsKnown is false when there was no source of tool calls, which differs from no calls.
	ToolsKnown bool `json:"tools_known"`
	// ToolsNote says why the calls are not known.
	ToolsNote string `json:"tools_note,omitempty"`
	// Arrival is set while the conversation's trace is awaited.
	Arrival Arrival `json:"trace_arrival,omitzero"`
	Stop    Stop    `json:"stop,omitempty"`
	// Error says why the conversation broke off, when Stop is StopError.
	Error string `json:"error,omitempty"`
	// TimedOutMS is how long the reply to the turn after Turns was awaited, if that is why.
	TimedOutMS int64 `json:"timed_out_ms,omitempty"`
	// Throttled counts the attempt's earlier sessions, which ended because the agent asked for less traffic.
	Throttled int `json:"throttled,omitempty"`
	// Masked has each marker that replaced one of the agent's secrets, with a short fingerprint of that secret.
	Masked map[string]string `json:"masked,omitempty"`
	// ActorReasoning is the simulated user's last thought, the one that sent no message.
	ActorReasoning string    `json:"actor_reasoning,omitempty"`
	Spend          Spend     `json:"spend,omitzero"`
	StartedAt      time.Time `json:"started_at"`
	EndedAt        time.Time `json:"ended_at,omitzero"`
}

// Arrival is how many records of a trace have been seen, and since when that number has stood.
type Arrival struct {
	Records int       `json:"records"`
	Since   time.Time `json:"since"`
}

// Stop is why a conversation ended.
type Stop string

// The reasons.
const (
	StopScript    Stop = "end_of_script"
	StopActor     Stop = "actor_stopped"
	StopMaxTurns  Stop = "max_turns"
	StopNoMessage Stop = "no_message"
	StopError     Stop = "error"
)

// Exchange is one user message and the agent's reply.
type Exchange struct {
	Input json.RawMessage `json:"input"`
	// ActorReasoning is why a simulated user said Input.
	ActorReasoning string     `json:"actor_reasoning,omitempty"`
	Expected       string     `json:"expected_response,omitempty"`
	Output         string     `json:"output"`
	Tools          []ToolCall `json:"tools,omitempty"`
	StartedAt      time.Time  `json:"started_at"`
	LatencyMS      int64      `json:"latency_ms"`
	// StalledMS is the part of LatencyMS in which the runner could not read, so the agent may have been that much faster.
	StalledMS int64 `json:"stalled_ms,omitempty"`
	// UnreadMS is a wait for memory that LatencyMS leaves out. If the agent was still sending, it was up to that much slower.
	UnreadMS int64 `json:"unread_ms,omitempty"`
	// Reasoning is what the caller received besides the answer. Only checks that something is absent read it.
	Reasoning string `json:"reasoning,omitempty"`
	// Readings are other ways to take the reply: with its parts joined, or before its reasoning was set apart.
	// Only checks that something is absent read them.
	Readings []string `json:"readings,omitempty"`
	// Status is the HTTP status of a refusal that the scenario expected, whose body is Output. It is 0 for an answer.
	Status int `json:"status,omitempty"`
	// Context is the passages that the agent retrieved, best first. It is nil when there is no source of them.
	Context []Passage `json:"context,omitzero"`
	// TraceID is the trace that the turn was sent under, as 32 hexadecimal digits.
	TraceID string `json:"trace_id,omitempty"`
}

// Passage is one retrieved text. Either field may be empty.
type Passage struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text,omitempty"`
}

// ToolCall is one call that the agent made. Name is as the agent reported it.
type ToolCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Failed    bool            `json:"failed,omitempty"`
}

// Calls returns every turn's tool calls, in order.
func (t Transcript) Calls() []ToolCall {
	var calls []ToolCall
	for _, turn := range t.Turns {
		calls = append(calls, turn.Tools...)
	}
	return calls
}

// Tokens counts a model's usage.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// Spend is the tokens that each party used, and their cost in dollars at the suite's prices.
type Spend struct {
	Agent Tokens  `json:"agent,omitzero"`
	Actor Tokens  `json:"actor,omitzero"`
	Judge Tokens  `json:"judge,omitzero"`
	Cost  float64 `json:"cost"`
}

// Plus returns the sum.
func (t Tokens) Plus(u Tokens) Tokens { return Tokens{t.Input + u.Input, t.Output + u.Output} }

// Plus returns the sum.
func (s Spend) Plus(t Spend) Spend {
	return Spend{s.Agent.Plus(t.Agent), s.Actor.Plus(t.Actor), s.Judge.Plus(t.Judge), s.Cost + t.Cost}
}

// Of returns what the tokens cost.
func (p Price) Of(t Tokens) float64 {
	return (float64(t.Input)*p.Input + float64(t.Output)*p.Output) / 1e6
}
