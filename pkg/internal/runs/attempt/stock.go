package attempt

import (
	"fmt"
	"iter"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/actor"
	"evalgate/pkg/internal/runs/agent"
	"evalgate/pkg/internal/runs/evaluator"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

// The sizes, in tokens, that the estimate takes for text that has yet to be written.
const (
	assumedReply   = 250
	assumedMessage = 40
	assumedMove    = 120
)

// stock is what one pass over the scenarios shows about a run.
type stock struct {
	state
	job        runner.Job
	evaluators []*registry.Compiled
	selected   int
	first      dataset.Scenario
	// unfilled are the request's placeholders that no scenario has had a value for so far.
	unfilled []string
	// lacking are the paths in the suite's columns that no row has had so far.
	lacking []string
	// The counts are of scenarios that have such ground truth and no evaluator to read it.
	uncheckedResponses, uncheckedTrajectories, uncheckedArguments, uncheckedAssertions int
	// gaps has an entry for each evaluator.
	gaps []gap
	// tokens is the estimate for one trial.
	tokens eval.Spend
	// calls is that for all trials.
	calls eval.Calls
}

// gap is how an evaluator's placeholder goes unfilled: in how many selected scenarios, and whether any scenario fills it.
type gap struct {
	placeholder string
	selected    int
	filled      bool
}

func (g *gap) add(lacks string, selected bool) {
	g.filled = g.filled || lacks == ""
	if lacks != "" && selected {
		g.placeholder, g.selected = lacks, g.selected+1
	}
}

// takeStock refuses a suite that lacks something its scenarios need.
func takeStock(job runner.Job, scenarios iter.Seq2[runner.Candidate, error]) (*stock, error) {
	evaluators, err := registry.CompileSuite(job.Suite)
	if err != nil {
		return nil, err
	}
	if job.Suite.Agent, err = withColumns(job.Suite.Agent, job.Layout); err != nil {
		return nil, err
	}
	s := &stock{job: job, evaluators: evaluators, gaps: make([]gap, len(evaluators))}
	if !job.ScoreOnly {
		s.unfilled = agent.Placeholders(job.Suite.Agent)
	}
	if job.Suite.Setup != nil {
		s.unfilled = slices.DeleteFunc(s.unfilled, placeholder.IsSetup)
	}
	when := newWhenKeys(job.Suite)
	first := true
	for candidate, err := range scenarios {
		if err != nil {
			return nil, err
		}
		if first {
			s.lacking, first = slices.Clone(candidate.Scenario.Lacks), false
		}
		s.lacking = slices.DeleteFunc(s.lacking, func(path string) bool { return !slices.Contains(candidate.Scenario.Lacks, path) })
		when.add(candidate.Scenario)
		for i, e := range evaluators {
			s.gaps[i].add(e.Lacks(candidate.Scenario), candidate.Selected)
			if surveyor, ok := e.Evaluator.(evaluator.Surveyor); ok {
				surveyor.Survey(candidate.Scenario, &s.Survey)
			}
		}
		if candidate.Selected {
			if err := s.add(candidate.Scenario); err != nil {
				return nil, err
			}
		}
	}
	if len(s.lacking) > 0 {
		return nil, fault.New(fault.Invalid, "columns has %s, and no row has that path; correct it, or remove it", s.lacking[0])
	}
	if s.selected > 0 && len(s.unfilled) > 0 {
		return nil, fault.New(fault.Invalid, "the agent's settings use {{%s}}, and no scenario has a value for it; "+
			"write input, session_id, user_id, turn, messages, scenario_id, metadata.KEY or a column's name", s.unfilled[0])
	}
	for i, g := range s.gaps {
		if g.selected > 0 && !g.filled {
			return nil, fault.New(fault.Invalid, "evaluator %q uses {{%s}}, and no scenario has a value for it; correct the name, or remove the evaluator", evaluators[i].Spec.Name, g.placeholder)
		}
	}
	return s, when.check(job.Layout)
}

func (s *stock) add(scenario dataset.Scenario) error {
	if s.selected++; s.selected == 1 {
		s.first = scenario
	}
	s.unfilled = slices.DeleteFunc(s.unfilled, func(name string) bool { return placeholder.Values{Scenario: scenario}.Lookup(name) != nil })
	suite := s.job.Suite
	if scenario.Actor != nil && !s.job.ScoreOnly {
		if suite.Agent.Recorded != "" {
			return fault.New(fault.Invalid, "scenario %q has a simulated user, whom a recording cannot answer; filter it out or call a live agent", scenario.ID)
		}
		if s.Actor = true; suite.Actor == nil {
			return fault.New(fault.Invalid, "scenario %q has a simulated user, and the suite has no model to play it; add actor: {model: MODEL_ID}", scenario.ID)
		}
	}
	applying := slices.DeleteFunc(slices.Clone(s.evaluators), func(e *registry.Compiled) bool { return !e.Applies(scenario) })
	for _, e := range applying {
		if err := s.require(e, scenario); err != nil {
			return err
		}
	}
	s.countUnchecked(scenario, applying)
	s.countTokens(scenario, applying)
	return nil
}

func (s *stock) require(e *registry.Compiled, scenario dataset.Scenario) error {
	suite := s.job.Suite
	otherwise := ""
	if len(suite.Evaluators) == 0 {
		otherwise = ", or list the evaluators that you want"
	}
	if e.Needs.Vet != nil {
		if err := e.Needs.Vet(scenario); err != nil {
			return fault.New(fault.Invalid, "scenario %q is scored by %s, and %w", scenario.ID, e.Spec.Name, err)
		}
	}
	if err := requireHooks(e, suite); err != nil {
		return err
	}
	s.Judge = s.Judge || e.Needs.Judge
	switch {
	case e.Needs.Judge && suite.Judge == nil:
		return fault.New(fault.Invalid, "scenario %q is scored by %s, which needs a judge; add judge: {model: MODEL_ID}%s", scenario.ID, e.Spec.Name, otherwise)
	case !e.Needs.Tools || s.job.ScoreOnly: // stored transcripts say for themselves whether they have the calls
		return nil
	case suite.Agent.Model != "":
		return fault.New(fault.Invalid, "scenario %q is scored by %s, which needs tool calls, and a plain model makes none; call an agent%s", scenario.ID, e.Spec.Name, otherwise)
	case !agent.HasTools(suite.Agent) && suite.Agent.Protocol != "":
		return fault.New(fault.Invalid, "scenario %q is scored by %s, which needs tool calls, and %s has no place for them; set agent.traces%s",
			scenario.ID, e.Spec.Name, suite.Agent.Protocol, otherwise)
	case !agent.HasTools(suite.Agent) && suite.Agent.Code == "": // a function may return them
		return fault.New(fault.Invalid, "scenario %q is scored by %s, which needs the agent's tool calls; set agent.tools (a JSONPath into the reply, "+
			"%q for Strands events, or a recording's column), agent.protocol or agent.traces%s", scenario.ID, e.Spec.Name, agent.ToolsFromStream, otherwise)
	}
	return nil
}

func (s *stock) countUnchecked(scenario dataset.Scenario, applying []*registry.Compiled) {
	var reads evaluator.Truth
	for _, e := range applying {
		reads = reads.Plus(e.Reads(scenario))
	}
	unread := func(turn int) bool { return !slices.Contains(reads.Responses, turn) }
	if slices.ContainsFunc(evaluator.ExpectedTurns(eval.AllTurns, scenario), unread) {
		s.uncheckedResponses++
	}
	hasArguments := func(call dataset.ExpectedCall) bool { return call.Arguments != nil }
	if scenario.Trajectory != nil && !reads.Trajectory {
		s.uncheckedTrajectories++
	} else if !reads.Arguments && slices.ContainsFunc(scenario.Trajectory, hasArguments) {
		s.uncheckedArguments++
	}
	if len(scenario.Assertions) > 0 && !reads.Assertions {
		s.uncheckedAssertions++
	}
}

func (s *stock) unchecked() []string {
	var names []string
	name := func(truth string, count int) {
		if count > 0 {
			names = append(names, fmt.Sprintf("%s in %d of %d scenarios", truth, count, s.selected))
		}
	}
	name("expected_response", s.uncheckedResponses)
	name("expected_trajectory", s.uncheckedTrajectories)
	name("expected_trajectory's arguments", s.uncheckedArguments)
	name("assertions", s.uncheckedAssertions)
	for i, g := range s.gaps {
		name(fmt.Sprintf("%s, for want of {{%s}},", s.evaluators[i].Spec.Name, g.placeholder), g.selected)
	}
	return names
}

// countTokens walks through the conversation as it might go. A simulated one is taken to use half of its turns.
func (s *stock) countTokens(scenario dataset.Scenario, applying []*registry.Compiled) {
	turns := len(scenario.Turns)
	var actorPrompt, conversation int64
	if scenario.Actor != nil {
		turns, actorPrompt = (maxTurns(&scenario)+1)/2, model.TokensIn(len(actor.Prompt(scenario)))
	}
	s.countCalls(scenario, turns, applying)
	var live eval.Spend
	for turn := range turns {
		if turn < len(scenario.Turns) {
			conversation += model.TokensIn(len(scenario.Turns[turn].Input))
		} else {
			conversation += assumedMessage
		}
		if spec := s.job.Suite.Agent; spec.Model != "" {
			live.Agent = live.Agent.Plus(eval.Tokens{Input: model.TokensIn(len(spec.System)) + conversation, Output: assumedReply})
		}
		conversation += assumedReply
		if scenario.Actor != nil {
			live.Actor = live.Actor.Plus(eval.Tokens{Input: actorPrompt + conversation, Output: assumedMove})
		}
	}
	if !s.job.ScoreOnly {
		s.tokens = s.tokens.Plus(live)
	}
	for _, e := range applying {
		if estimator, ok := e.Evaluator.(evaluator.Estimator); ok {
			s.tokens.Judge = s.tokens.Judge.Plus(estimator.Estimate(scenario, conversation))
		}
	}
}

func (s *stock) estimate() eval.Spend {
	var total eval.Spend
	for range s.job.Suite.Trials {
		total = total.Plus(s.tokens)
	}
	tokens := map[string]eval.Tokens{"agent": total.Agent, "actor": total.Actor, "judge": total.Judge}
	for _, model := range s.models() {
		total.Cost += s.job.Suite.Prices[model.Model.Model].Of(tokens[model.setting])
	}
	return total
}
