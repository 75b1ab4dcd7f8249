package dataset

import (
	"time"

	"evalgate/pkg/fault"
)

// Limits on growing a dataset.
const (
	// MaxStaged is how many items one capture or synthesis stages.
	MaxStaged = 1000
	// DefaultCaptured is how many a capture stages unless it says otherwise.
	DefaultCaptured = 100
	// MaxSpanFiles and MaxSpanBytes bound the files of one capture, together.
	MaxSpanFiles = 100
	MaxSpanBytes = 100 << 20
)

// CheckSpanBytes refuses a capture's files if together they are past the limit.
func CheckSpanBytes(total int64) error {
	if total > MaxSpanBytes {
		return fault.New(fault.Invalid, "the files are over the limit of 100 MB (%d bytes) for one capture; capture them in parts", MaxSpanBytes)
	}
	return nil
}

// Origin is how a staged item came to be. Scenarios carry it as metadata.origin.
type Origin string

// The origins.
const (
	Captured     Origin = "captured"
	ModelWritten Origin = "model-written"
)

// Capture says how conversations become items, wherever they come from.
type Capture struct {
	Filter SessionFilter `json:"filter,omitzero"`
	// Limit is the most items to stage. Zero means DefaultCaptured.
	Limit int `json:"limit,omitempty"`
	// Map gives a table's columns their values, as JSONPaths into a turn.
	Map map[string]string `json:"map,omitempty"`
	// ExpectResponse and ExpectTools copy what the agent did into the ground truth.
	ExpectResponse bool `json:"expect_response,omitempty"`
	ExpectTools    bool `json:"expect_tools,omitempty"`
	// Propose is the model that proposes assertions, if any.
	Propose string `json:"propose,omitempty"`
	ModelServer
	// Unmasked keeps personal data. Mask lists regular expressions for more things to mask.
	Unmasked bool     `json:"unmasked,omitempty"`
	Mask     []string `json:"mask,omitempty"`
	// Again takes conversations that were captured before, or whose messages another item has.
	Again bool `json:"again,omitempty"`
	// DryRun stages nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// SessionFilter keeps the sessions that meet all of its conditions.
type SessionFilter struct {
	// Errors keeps sessions in which the agent, a model or a tool failed.
	Errors bool `json:"errors,omitempty"`
	// SlowerMS keeps sessions with a turn that took longer.
	SlowerMS int64 `json:"slower_ms,omitempty"`
	// Tokens keeps sessions that used at least as many.
	Tokens int64  `json:"tokens,omitempty"`
	Tool   string `json:"tool,omitempty"`
}

// LogCapture captures from CloudWatch Logs: the sessions and traces that it names, or else all in the window.
type LogCapture struct {
	Capture
	// Target stands for the log groups of one of the project's targets.
	Target    string   `json:"target,omitempty"`
	LogGroups []string `json:"log_groups,omitempty"`
	Sessions  []string `json:"sessions,omitempty"`
	Traces    []string `json:"traces,omitempty"`
	// To defaults to now, and From to a day before To.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// FileCapture captures from uploaded files, which are read as one.
type FileCapture struct {
	Capture
	Files []Upload `json:"files" minItems:"1" maxItems:"100"`
}

// RunCapture captures a run's failed attempts, or those with these numbers whatever their outcome.
type RunCapture struct {
	Capture
	Run      string
	Attempts []int
}

// Upload is a Link's File, and the name to call it by.
type Upload struct {
	File string `json:"file"`
	Name string `json:"name"`
}

// Synthesis asks a model for new items.
type Synthesis struct {
	Model string `json:"model"`
	ModelServer
	// Description says what the agent does and what the items should test.
	Description string `json:"description"`
	Count       int    `json:"count"`
	// Version is where the seed items come from, the draft by default. Seeds picks them by id.
	Version string   `json:"version,omitempty"`
	Seeds   []string `json:"seeds,omitempty"`
	// Edge and Hostile each make about a quarter of the items of that kind.
	Edge    bool `json:"edge,omitempty"`
	Hostile bool `json:"hostile,omitempty"`
}

// ModelServer says where a request's model is, if it is on an OpenAI-compatible server and not on Bedrock.
type ModelServer struct {
	// ModelURL is the base of the server's API, which usually ends in /v1.
	ModelURL string `json:"model_url,omitempty"`
	// ModelSecret is "env:NAME" or a Secrets Manager ARN. It is sent as a bearer token, or in ModelSecretHeader.
	ModelSecret       string `json:"model_secret,omitempty"`
	ModelSecretHeader string `json:"model_secret_header,omitempty"`
}

// Provenance is where an item came from. The item holds it under the key "provenance".
type Provenance struct {
	Origin Origin `json:"origin"`
	// Source is the log groups, the files or the run.
	Source  string   `json:"source,omitempty"`
	Session string   `json:"session_id,omitempty"`
	Traces  []string `json:"trace_ids,omitempty"`
	// Scenario and Trial name a run's attempt, and Reason is why it failed.
	Scenario string `json:"scenario,omitempty"`
	Trial    int    `json:"trial,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Failures are what a monitor found, and Reason then sums them up.
	Failures []StagedFailure `json:"failures,omitempty"`
	// Time is when the conversation began.
	Time   time.Time `json:"time,omitzero"`
	Masked bool      `json:"masked,omitempty"`
	// Expected lists the ground truth that was copied from what the agent did.
	Expected []string `json:"expected_from_observed,omitempty"`
	// Model wrote the item or, for a captured one, proposed assertions.
	Model string `json:"model,omitempty"`
	// Case is typical, edge or hostile.
	Case string `json:"case,omitempty"`
}

// Staged is an item that waits for a person to accept or discard it.
type Staged struct {
	Item
	Batch string `json:"batch"`
	// Summary is the start of the item's first message.
	Summary    string     `json:"summary"`
	Provenance Provenance `json:"provenance"`
	Author     string     `json:"author"`
	CreatedAt  time.Time  `json:"created_at"`
}

// Staging is the result of a capture or a synthesis.
type Staging struct {
	// Batch is empty if nothing was staged.
	Batch string `json:"batch,omitempty"`
	Count int    `json:"count"`
	// Preview has the first of the items.
	Preview []Staged `json:"preview"`
	DryRun  bool     `json:"dry_run,omitempty"`
	// Known counts conversations captured before, Duplicates those whose messages another item has, and
	// Filtered those that the filter left out.
	Known      int `json:"known"`
	Duplicates int `json:"duplicates"`
	Filtered   int `json:"filtered"`
	// Refused counts what could not become a valid item, and Problems explains the first of those.
	Refused  int             `json:"refused"`
	Problems []fault.Problem `json:"problems,omitempty"`
	// Masked counts the distinct values that were masked, by kind.
	Masked map[string]int `json:"masked,omitempty"`
	Notes  []string       `json:"notes,omitempty"`
	// InputTokens and OutputTokens are what the model used.
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
}

// Refuse counts one thing that could not become an item.
func (s *Staging) Refuse(problems ...fault.Problem) {
	s.Refused++
	s.Problems = append(s.Problems, problems[:min(len(problems), fault.MaxProblems-len(s.Problems))]...)
}

// Selection picks staged items: by id, by batch, or all of them. Ids and a batch narrow each other.
type Selection struct {
	IDs   []string `json:"ids,omitempty"`
	Batch string   `json:"batch,omitempty"`
	All   bool     `json:"all,omitempty"`
}

// Review is the result of accepting or discarding staged items.
type Review struct {
	IDs []string `json:"ids"`
	// Revision is the draft's afterwards.
	Revision int64 `json:"revision"`
}
