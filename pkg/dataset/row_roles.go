package dataset

import (
	"cmp"
	"slices"
	"strings"

	"evalgate/pkg/fault"
)

// rowReader has the source of each role.
type rowReader struct {
	input, turns, reference, alternatives, assertions, trajectory, actual source
	// chat is set if turns holds both sides of a conversation.
	chat     bool
	metadata []source
	// actor has a source for each of actorKeys that the suite names, and is nil for a scripted user.
	actor    map[string]source
	maxTurns source
	// paths has the sources that go into a column, by their settings.
	paths map[string]source
}

// roleFinder finds the roles' sources, and keeps the first mistake.
type roleFinder struct {
	layout  Layout
	paths   map[string]source
	failure error
}

// named returns the source that the suite gives a role, if it gives one.
func (f *roleFinder) named(role, written string) source {
	if written == "" {
		return source{}
	}
	found, err := f.layout.source(written)
	if err != nil && f.failure == nil {
		f.failure = fault.New(fault.Invalid, "columns.%s: %w", role, err)
	}
	if len(found.path) > 0 {
		f.paths[role+": "+written] = found
	}
	return found
}

// find is named, or else the column that is named after the role.
func (f *roleFinder) find(role, written string) source {
	if written != "" {
		return f.named(role, written)
	}
	found, _ := f.layout.source(role)
	return found
}

func newRowReader(layout Layout, roles Roles) (ScenarioReader, error) {
	f := roleFinder{layout: layout, paths: map[string]source{}}
	r := rowReader{
		input: f.find("input", roles.Input), turns: f.find("turns", roles.Turns),
		reference: f.find("reference_output", roles.ReferenceOutput), alternatives: f.named("alternatives", roles.Alternatives),
		assertions: f.find("assertions", roles.Assertions), trajectory: f.find("expected_trajectory", roles.ExpectedTrajectory),
		actual: f.find("actual_output", roles.ActualOutput), maxTurns: f.named("max_turns", roles.MaxTurns),
		paths: f.paths,
	}
	if own := f.find("metadata", ""); own.exists() {
		own.written = own.Heading()
		r.metadata = append(r.metadata, own)
	}
	for _, name := range roles.Metadata {
		r.metadata = append(r.metadata, f.find("metadata", name))
	}
	if a := roles.ActorProfile; a != nil {
		r.actor = map[string]source{}
		for i, written := range []string{a.Context, a.Goal, a.Traits, a.KnownInfo, a.UnknownInfo} {
			r.actor[actorKeys[i]] = f.named("actor_profile."+actorKeys[i], written)
		}
	}
	chat := f.named("chat", roles.Chat)
	if err := cmp.Or(f.failure, roles.checkConversation(), checkKeys(r.metadata)); err != nil {
		return nil, err
	}
	switch {
	case chat.exists():
		r.input, r.turns, r.chat = source{}, chat, true
	case roles.Input != "" || r.actor != nil:
		r.turns = source{}
	case roles.Turns != "":
		r.input = source{}
	case !r.input.exists() && !r.turns.exists():
		r.turns, r.chat = f.chatColumn(), true
	}
	if !r.input.exists() && !r.turns.exists() && r.actor == nil {
		return nil, fault.New(fault.Invalid, "no column is named input or turns; say which one the agent is asked, "+
			"with `columns: {input: NAME}` in the suite (the table has: %s)", strings.Join(layout.columnNames(), ", "))
	}
	return r.read, nil
}

// checkKeys refuses two sources of metadata of which one would hide the other.
func checkKeys(metadata []source) error {
	fields := map[string]string{}
	for _, from := range metadata {
		if other, taken := fields[from.key()]; taken && other != from.field() {
			return fault.New(fault.Invalid, "columns.metadata: %s and %s would both be the key %q; keep one", other, from.field(), from.key())
		}
		fields[from.key()] = from.field()
	}
	return nil
}

func (f *roleFinder) chatColumn() source {
	for _, name := range chatColumns {
		if found := f.find(name, ""); found.exists() {
			return found
		}
	}
	return source{}
}

// checkConversation refuses roles that disagree about who says what.
func (r Roles) checkConversation() error {
	var given []string
	for role, written := range map[string]string{"input": r.Input, "turns": r.Turns, "chat": r.Chat} {
		if written != "" {
			given = append(given, role)
		}
	}
	slices.Sort(given)
	simulated := r.ActorProfile != nil
	switch {
	case len(given) > 1:
		return fault.New(fault.Invalid, "columns has both %s and %s; keep one", given[0], given[1])
	case simulated && (r.Turns != "" || r.Chat != ""):
		return fault.New(fault.Invalid, "columns has both actor_profile and %s; keep one, since the user is either simulated or scripted", given[0])
	case simulated && (r.ActorProfile.Context == "" || r.ActorProfile.Goal == ""):
		return fault.New(fault.Invalid, "columns.actor_profile needs both context and goal; name a column or a path for each")
	case simulated && (r.ReferenceOutput != "" || r.Alternatives != ""):
		return fault.New(fault.Invalid, "columns has both actor_profile and an expected response, which no simulated turn has; name it under assertions")
	case !simulated && r.MaxTurns != "":
		return fault.New(fault.Invalid, "columns.max_turns bounds a simulated user; add columns.actor_profile, or remove it")
	}
	return nil
}
