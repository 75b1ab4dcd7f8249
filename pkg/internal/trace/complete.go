package trace

import (
	"fmt"
	"slices"
)

// evidence is what a turn's spans say about their own completeness. Nothing marks the end of a trace, and
// spans arrive in any order, so it has to be inferred.
type evidence struct {
	// gap names something that is known to be missing.
	gap string
	// expected reports that more is likely to come, though a whole trace can also look like this.
	expected bool
	// unchecked reports that the models' answers are not there to compare the tool spans with.
	unchecked bool
	// openEnded reports that nothing shows the spans to go as far as the reply.
	openEnded bool
}

func (e evidence) and(other evidence) evidence {
	if e.gap == "" {
		e.gap = other.gap
	}
	return evidence{e.gap, e.expected || other.expected, e.unchecked || other.unchecked, e.openEnded || other.openEnded}
}

// Gap names what the turn's trace is known to lack, or is empty.
func (t *Turn) Gap() string { return t.evidence(nil).gap }

func (t *Turn) evidence(outputTools []string) evidence {
	var e evidence
	lead := t.Lead()
	if lead.Kind != Agent {
		e.gap = "no agent span"
	}
	for _, s := range t.Spans {
		orphan := s.ParentID != "" && s.parent == nil && !s.server && s.ParentID != CallerSpan(t.TraceID)
		switch {
		case !s.arrived:
			e = e.and(evidence{gap: fmt.Sprintf("an event record without its span %s", s.ID)})
		case orphan && (s.Kind == Agent || s.remote && s == lead.root()): // its parent may be in the caller's process
			e.unchecked = true
		case orphan && s.ParentID != lead.ParentID:
			e = e.and(evidence{gap: fmt.Sprintf("span %s without its parent %s", s.ID, s.ParentID)})
		case s.Kind == Tool && s.in == nil && s.out == nil:
			e.unchecked = true
			e.expected = e.expected || t.Input != "" && lead.body != nil
		}
	}
	return e.and(evidence{gap: t.unaccounted(outputTools), unchecked: !t.accounted()})
}

// CallerSpan returns the id of the span that a turn's traceparent names as the parent. No such span is ever exported.
func CallerSpan(traceID string) string { return traceID[:min(16, len(traceID))] }

// accounted reports whether the turn's messages are there to show which tools were asked for, and show every tool span.
func (t *Turn) accounted() bool {
	models, a := t.modelCalls(), t.account
	if _, whole := t.Lead().answers(); !whole {
		silent := slices.ContainsFunc(models, func(s *Span) bool { return s.out == nil })
		// A model is called again only after a tool, so without a request the answers were not understood.
		if silent || len(models) == 0 || len(models) > 1 && len(a.matched)+len(a.hosted)+len(a.missing) == 0 {
			return false
		}
	}
	return len(a.matched) == len(a.calls)
}

// strayResult reports whether a model was shown the result of a call that no span of the session knows. Spans are
// sent in batches, so a request and its tool span can be late together. An agent's memory can also hold such a result.
func (s Session) strayResult() bool {
	known := map[string]bool{"": true}
	var shown []payload
	for _, turn := range s.Turns {
		for _, span := range turn.of(Tool) {
			known[span.call] = true
		}
		for _, span := range turn.Spans {
			for _, asked := range span.asked() {
				for _, r := range asked.requests {
					known[r.id] = true
				}
			}
		}
		if models := turn.modelCalls(); len(models) > 0 {
			shown = append(shown, models[len(models)-1].in...)
		}
	}
	for _, p := range shown {
		for _, m := range p.messages() {
			if slices.ContainsFunc(m.results, func(id string) bool { return !known[id] }) {
				return true
			}
		}
	}
	return false
}
