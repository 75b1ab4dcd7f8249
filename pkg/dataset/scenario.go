package dataset

import "encoding/json"

// DefaultMaxTurns bounds a simulated conversation that sets no max_turns.
const DefaultMaxTurns = 10

// Scenario is an item as a run sees it, whichever spelling or columns it was written in.
type Scenario struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	// Turns are sent in order. With an Actor there is at most one, the opening; with none the actor opens.
	Turns    []Turn        `json:"turns,omitempty"`
	Actor    *ActorProfile `json:"actor,omitempty"`
	MaxTurns int           `json:"max_turns,omitempty"`

	Assertions []string `json:"assertions,omitempty"`
	// Trajectory is nil when nothing is expected, and empty when no call is.
	Trajectory []ExpectedCall `json:"trajectory"`
	// Metadata is a JSON object, or nil.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// Recorded is the value of a table's actual_output role, or nil.
	Recorded json.RawMessage `json:"recorded,omitempty"`
	// Lacks lists the suite's columns settings whose paths lead nowhere in this row.
	Lacks []string `json:"-"`
	// Data is the whole item.
	Data json.RawMessage `json:"-"`
	// Setup is what the suite's setup returned, during an attempt that has one. It is no part of the item.
	Setup json.RawMessage `json:"-"`
}

// Turn is one user message. Input is a JSON string, object or list. An empty Expected means none.
type Turn struct {
	Input    json.RawMessage `json:"input"`
	Expected string          `json:"expected_response,omitempty"`
	// Multimodal reports that Input is a list of Parts.
	Multimodal bool `json:"multimodal,omitempty"`
	// Alternatives are answers that are as right as Expected. There are none without it.
	Alternatives []string `json:"alternatives,omitempty"`
}

// Answers returns every right answer: Expected and its alternatives. It is nil when the turn expects nothing.
func (t Turn) Answers() []string {
	if t.Expected == "" {
		return nil
	}
	return append([]string{t.Expected}, t.Alternatives...)
}

// ActorProfile is the user whom a model plays.
type ActorProfile struct {
	Context     string          `json:"context"`
	Goal        string          `json:"goal"`
	Traits      json.RawMessage `json:"traits,omitempty"`
	KnownInfo   string          `json:"known_info,omitempty"`
	UnknownInfo string          `json:"unknown_info,omitempty"`
}

// ExpectedCall is one step of an expected trajectory. Arguments is a JSON object, or nil.
type ExpectedCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Unread lists the other keys that the step was written with.
	Unread []string `json:"-"`
}

// Roles says which of a table's columns play which part in a scenario. A column named after a role has it.
// A role may also name a path into a column, such as task.steps[*].name.
type Roles struct {
	Input              string   `json:"input,omitempty" yaml:"input"`
	Turns              string   `json:"turns,omitempty" yaml:"turns"`
	ReferenceOutput    string   `json:"reference_output,omitempty" yaml:"reference_output"`
	Assertions         string   `json:"assertions,omitempty" yaml:"assertions"`
	ExpectedTrajectory string   `json:"expected_trajectory,omitempty" yaml:"expected_trajectory"`
	ActualOutput       string   `json:"actual_output,omitempty" yaml:"actual_output"`
	Metadata           []string `json:"metadata,omitempty" yaml:"metadata"`
	// Alternatives lists more right answers to the last turn. No column has this role by its name alone.
	Alternatives string `json:"alternatives,omitempty" yaml:"alternatives"`
	// Chat holds both sides of a conversation. Without an input or turns, a column named messages or conversations has this role.
	Chat string `json:"chat,omitempty" yaml:"chat"`
	// ActorProfile makes each row's user a simulated one, and MaxTurns bounds that conversation.
	ActorProfile *ActorRoles `json:"actor_profile,omitempty" yaml:"actor_profile"`
	MaxTurns     string      `json:"max_turns,omitempty" yaml:"max_turns"`
}

// ActorRoles names a column or a path for each field of an ActorProfile. Context and Goal are required.
type ActorRoles struct {
	Context     string `json:"context" yaml:"context"`
	Goal        string `json:"goal" yaml:"goal"`
	Traits      string `json:"traits,omitempty" yaml:"traits"`
	KnownInfo   string `json:"known_info,omitempty" yaml:"known_info"`
	UnknownInfo string `json:"unknown_info,omitempty" yaml:"unknown_info"`
}
