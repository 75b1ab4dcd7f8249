package trace

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// account is the comparison of everything in a turn that names a tool with its tool spans.
type account struct {
	// calls are the tool spans, one for each call, in order of start.
	calls []*Span
	// matched has the request of each call that some message asked for.
	matched map[*Span]request
	// together lists the calls that one message asked for, in its order.
	together [][]*Span
	// hosted are the calls that a model's provider ran.
	hosted []spanless
	// missing are the requests that have no call.
	missing []spanless
}

// spanless is a request with no tool span, and the span that reported it.
type spanless struct {
	request
	by *Span
}

func newAccount(t *Turn) *account {
	a := &account{calls: t.toolSpans(), matched: map[*Span]request{}}
	for _, witness := range t.witnesses() {
		a.check(witness)
	}
	return a
}

// toolSpans leaves out a second library's span for the same call.
func (t *Turn) toolSpans() []*Span {
	var spans []*Span
	latest := map[[2]string]*Span{}
	for _, s := range t.of(Tool) {
		id, name := s.call, s.tool
		outer := s.within(Tool)
		nested := outer != nil && alike(outer.tool, name) && s.within(Agent) == outer.within(Agent) &&
			(id == "" || outer.call == "" || id == outer.call)
		twin := latest[[2]string{id, name}]
		beside := id != "" && twin != nil && twin.scope != s.scope && twin.overlaps(s)
		if !nested && !beside {
			spans, latest[[2]string{id, name}] = append(spans, s), s
		}
	}
	return spans
}

func alike(a, b string) bool { return SameTool(a, b) || SameTool(b, a) }

func (s *Span) overlaps(other *Span) bool { return s.Start < other.End && other.Start < s.End }

// witnesses returns lists of requests. Several lists may tell of one call, and within a list every request is another.
// The answers of one library's model spans make one list, and each other report makes its own.
func (t *Turn) witnesses() [][]asking {
	libraries := map[string][]asking{}
	var others [][]asking
	for _, s := range t.Spans {
		switch {
		case s.Kind == Tool:
			continue
		case s.Kind == Model && s.within(Model) == nil:
			libraries[s.scope] = append(libraries[s.scope], s.asked()...)
		default:
			others = append(others, s.asked())
		}
		others = append(append(others, s.recalled()), s.mentioned()...)
	}
	var all [][]asking
	for _, scope := range slices.Sorted(maps.Keys(libraries)) {
		all = append(all, libraries[scope])
	}
	return append(all, others...)
}

// check gives each request of a witness a call of its own: by id, and then by name, since some frameworks make up ids.
func (a *account) check(witness []asking) {
	if len(witness) == 0 {
		return
	}
	free := slices.Clone(a.calls)
	take := func(r request, byID bool) *Span {
		i := slices.IndexFunc(free, func(s *Span) bool {
			if byID {
				return r.id != "" && s.call == r.id && (s.tool == "" || alike(s.tool, r.name))
			}
			return r.name != "" && alike(s.tool, r.name)
		})
		if i < 0 {
			return nil
		}
		s := free[i]
		free = slices.Delete(free, i, i+1)
		return s
	}
	found := make([][]*Span, len(witness))
	for i, asked := range witness {
		for _, r := range asked.requests {
			found[i] = append(found[i], take(r, true))
		}
	}
	for i, asked := range witness {
		a.together = append(a.together, slices.DeleteFunc(slices.Clone(found[i]), func(s *Span) bool { return s == nil }))
		for j, r := range asked.requests {
			s := found[i][j]
			if s == nil {
				s = take(r, false)
			}
			switch {
			case s != nil:
				a.matched[s] = r
			case r.hosted:
				a.host(r, asked.by)
			default:
				a.missing = append(a.missing, spanless{r, asked.by})
			}
		}
	}
}

// host notes a call that a provider ran, unless another witness has.
func (a *account) host(r request, by *Span) {
	if !slices.ContainsFunc(a.hosted, func(h spanless) bool { return h.repeats(r) }) {
		a.hosted = append(a.hosted, spanless{r, by})
	}
}

// unaccounted names a call that the spans cannot vouch for, or is empty. outputTools are requests that carry the answer.
func (t *Turn) unaccounted(outputTools []string) string {
	for _, s := range t.account.calls {
		if s.tool == "" && t.account.matched[s].name == "" {
			return fmt.Sprintf("a tool span %s that names no tool", s.ID)
		}
	}
	for _, asked := range t.account.missing {
		switch r := asked.request; {
		case r.name == "":
			return fmt.Sprintf("a tool call in span %s that was cut short or has no name", asked.by.ID)
		case slices.Contains(outputTools, r.name) || asked.by.isOutputTool(r.name) || t.handsOff(r.name):
		case slices.ContainsFunc(t.account.hosted, func(h spanless) bool { return h.repeats(r) }):
		case t.hasResult(r, asked.by):
			return fmt.Sprintf("no span for a call of %s", r.name)
		default:
			return fmt.Sprintf("no span for a call of %s that a model asked for (if that is the agent's structured output, "+
				"list it in agent.traces.output_tools)", r.name)
		}
	}
	return ""
}

// handsOff reports whether a request passes the conversation to another agent, which leaves no tool span. The name
// alone does not show that, since transfer_to_account moves money. Of several in one message, only the first is acted on.
func (t *Turn) handsOff(name string) bool {
	if !strings.HasPrefix(name, handoffPrefix) {
		return false
	}
	for _, s := range t.Spans {
		if s.Kind == Tool {
			continue
		}
		for _, asked := range s.asked() {
			together := slices.ContainsFunc(asked.requests, func(r request) bool { return r.name == name })
			if together && slices.ContainsFunc(asked.requests, t.reachedAgent) {
				return true
			}
		}
	}
	return t.reachedAgent(request{name: name})
}

const handoffPrefix = "transfer_to_"

// reachedAgent reports whether the turn has a span of the agent that a request hands off to.
func (t *Turn) reachedAgent(r request) bool {
	target, ok := strings.CutPrefix(r.name, handoffPrefix)
	return ok && slices.ContainsFunc(t.Spans, func(s *Span) bool {
		names := []string{s.attr("gen_ai.handoff.to_agent"), s.attr("gen_ai.agent.name", "agent.name"), s.attr("traceloop.entity.name")}
		if s.Kind == Agent {
			names = append(names, s.Name)
		}
		return s.Kind != Tool && slices.ContainsFunc(names, func(name string) bool { return name != "" && fold(name) == fold(target) })
	})
}

// hasResult reports whether a later model call was told of the request, which shows that it ran.
func (t *Turn) hasResult(r request, asker *Span) bool {
	if r.id == "" {
		return false
	}
	mentions := func(p payload) bool { return bytes.Contains(p.value, []byte(r.id)) }
	for _, s := range t.Spans {
		if s.Kind == Model && s.Start >= asker.End && s != asker && slices.ContainsFunc(s.in, mentions) {
			return true
		}
	}
	messages, _ := t.Lead().answers()
	return slices.ContainsFunc(messages, func(m message) bool { return slices.Contains(m.results, r.id) })
}
