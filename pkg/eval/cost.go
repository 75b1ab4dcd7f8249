package eval

import (
	"fmt"
	"slices"
	"strings"
)

// CostText words what the run's models cost, so that tokens without a price never read as free.
// It is "none" for a run that used no tokens.
func (r Run) CostText() string {
	var priced bool
	var unpriced []string
	for _, party := range []struct {
		name   string
		tokens Tokens
	}{{"agent", r.Spend.Agent}, {"actor", r.Spend.Actor}, {"judge", r.Spend.Judge}} {
		switch {
		case party.tokens == Tokens{}:
		case slices.Contains(r.Priced, party.name):
			priced = true
		default:
			unpriced = append(unpriced, party.name)
		}
	}
	switch {
	case priced && unpriced != nil:
		return dollars(r.Spend.Cost) + ", " + strings.Join(unpriced, " and ") + " not priced"
	case priced || r.Spend.Cost > 0: // an older run has a cost and no list of whose it is
		return dollars(r.Spend.Cost)
	case unpriced != nil:
		return "not priced"
	}
	return "none"
}

func dollars(cost float64) string {
	switch {
	case cost == 0:
		return "$0"
	case cost < 0.0001:
		return "under $0.0001"
	}
	return fmt.Sprintf("$%.4f", cost)
}
