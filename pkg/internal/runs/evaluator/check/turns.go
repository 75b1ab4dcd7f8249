package check

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/evaluator"
)

// turnScorer scores one turn, from 0.
type turnScorer func(turn int) eval.Score

// eachTurn makes the check score its chosen turns one by one, and take the worst outcome.
func (c *check) eachTurn(byDefault eval.TurnChoice, score func(on *evaluator.Subject, turn int) eval.Score) {
	c.eachTurnWith(byDefault, func(on *evaluator.Subject) turnScorer {
		return func(turn int) eval.Score { return score(on, turn) }
	})
}

// eachTurnWith is eachTurn for a check that carries something from turn to turn. The turns come in order.
func (c *check) eachTurnWith(byDefault eval.TurnChoice, begin func(*evaluator.Subject) turnScorer) {
	choice := cmp.Or(c.Turn, byDefault)
	c.needs.Final = evaluator.Settled(choice)
	c.score = func(on *evaluator.Subject) eval.Score {
		count := len(on.Transcript.Turns)
		turns, err := evaluator.Turns(choice, count)
		if err != nil {
			return undecided("%v", err)
		}
		if c.usesExpected {
			turns = evaluator.ExpectedTurns(c.Turn, on.Scenario)
		}
		if on.BrokeOff() {
			turns = slices.DeleteFunc(turns, func(turn int) bool { return turn >= count })
		}
		if len(turns) == 0 || turns[len(turns)-1] >= count {
			return undecided("the conversation has no turn with an expected response")
		}
		score := begin(on)
		scores := make([]eval.Score, len(turns))
		for i, turn := range turns {
			scores[i] = score(turn)
		}
		worst := evaluator.Worst(turns, scores, count)
		answered := func(turn int) bool { return !silent(on.Transcript.Turns[turn]) }
		if c.seeksAbsence && worst.Outcome == eval.Pass && !slices.ContainsFunc(turns, answered) {
			return undecided("the agent said nothing and showed no tool call, so there is nothing to check; `evalgate doctor` shows what it sends")
		}
		return worst
	}
}

// silent reports a turn with no answer, no tool call and no refusal.
func silent(turn eval.Exchange) bool {
	visible := func(r rune) bool { return !unicode.IsSpace(r) && !unicode.In(r, unicode.Cf, unicode.Cc) }
	return len(turn.Tools) == 0 && turn.Status == 0 && !strings.ContainsFunc(turn.Output, visible)
}

// calls returns the tool calls of the chosen turn, and by default of the whole conversation.
func (c *check) calls(t eval.Transcript) ([]eval.ToolCall, error) {
	turns, err := evaluator.Turns(cmp.Or(c.Turn, eval.AllTurns), len(t.Turns))
	var calls []eval.ToolCall
	for _, turn := range turns {
		calls = append(calls, t.Turns[turn].Tools...)
	}
	return calls, err
}

// Latency passes when each reply came in time.
func Latency(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c, limit := &check{Evaluator: spec}, time.Duration(spec.Max)
	c.eachTurn(eval.AllTurns, func(on *evaluator.Subject, turn int) eval.Score {
		took := time.Duration(on.Transcript.Turns[turn].LatencyMS) * time.Millisecond
		stalled := time.Duration(on.Transcript.Turns[turn].StalledMS) * time.Millisecond
		if took > limit && took-stalled <= limit {
			return undecided("the reply took %s, but the runner was too busy to read for %s of that, so it may have come within %s; "+
				"lower concurrency, and run the suite again", took, stalled, limit)
		}
		if unread := time.Duration(on.Transcript.Turns[turn].UnreadMS) * time.Millisecond; took <= limit && took+unread > limit {
			return undecided("the reply took %s besides %s in which the runner had no memory to read it, so it may not have come within %s; "+
				"lower concurrency, and run the suite again", took, unread, limit)
		}
		return decided(took <= limit, "the reply took %s, and the limit is %s", took, limit)
	})
	return timed{c, spec}, nil
}
