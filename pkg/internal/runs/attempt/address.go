package attempt

import (
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/secret"
)

// An address with a key in its query is stored with the key hidden. Its fragment, which no server is sent, says how to
// get the key back: from the stack's target of that name, or by unsealing.
const (
	byTarget = "#target="
	bySeal   = "#sealed="
)

// conceal returns the form in which an agent's address is stored.
func (hs *Harnesses) conceal(project, address string) string {
	hidden := secret.HideInAddress(address)
	switch {
	case hidden == address || concealed(address):
		return address
	case !hs.config.Deployed:
		return hidden + bySeal + secret.Seal(address)
	}
	targets := hs.config.Projects[project].Targets
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if targets[name].URL == address {
			return hidden + byTarget + name
		}
	}
	return address
}

func concealed(address string) bool { return strings.Contains(address, "="+secret.Hidden) }

// restore undoes conceal. It returns an address whose key is not to be had here as it is.
func (hs *Harnesses) restore(project, address string) string {
	if !concealed(address) {
		return address
	}
	var whole string
	if _, name, found := strings.Cut(address, byTarget); found {
		whole = hs.config.Projects[project].Targets[name].URL
	} else if _, sealed, found := strings.Cut(address, bySeal); found && !hs.config.Deployed {
		whole, _ = secret.Unseal(sealed)
	}
	if secret.HideInAddress(whole) != secret.HideInAddress(address) {
		return address
	}
	return whole
}

func keyIsGone(address string) error {
	return fault.New(fault.Invalid, "the key in %s is hidden, and only the stack or the user who started the run has it "+
		"(a user keeps it only if HOME or XDG_CONFIG_HOME names a folder that can be written); "+
		"start a new run from the suite, or send the key with agent.secret", secret.HideInAddress(address))
}
