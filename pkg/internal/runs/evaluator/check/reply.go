package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/evaluator"
)

// reply is the part of one turn's answer that a check reads.
type reply struct {
	match
	on     *evaluator.Subject
	turn   int
	values *placeholder.Values
	// received is where to look for what should be absent. For a check that extracts, it is only the extracted text.
	received []part
}

// part is some text that the caller received, and what a reason calls it.
type part struct{ name, text string }

// received returns all that the caller received in a turn.
func received(exchange *eval.Exchange) []part {
	parts := []part{{"the reply", exchange.Output}}
	if exchange.Reasoning != "" {
		parts = append(parts, part{"the reply's reasoning", exchange.Reasoning})
	}
	for _, other := range exchange.Readings {
		parts = append(parts, part{"another reading of the reply", other})
	}
	return parts
}

// find returns where in the reply there is something that should be absent, or "".
func (r reply) find(has func(reading) bool) string {
	for _, part := range r.received {
		if slices.ContainsFunc(readings(part.text), has) {
			return part.name
		}
	}
	return ""
}

// eachReply makes the check score the extracted part of each chosen reply.
func (c *check) eachReply(score func(reply) eval.Score) (err error) {
	c.extractor, err = newExtractor(c.Evaluator)
	names := placeholder.Names(string(c.Value))
	nullIsValue := jsonval.Kind(json.RawMessage(c.Value)) == '{'
	c.eachTurnWith(eval.LastTurn, func(on *evaluator.Subject) turnScorer {
		// Each name's field is found once, since finding it reads the whole scenario.
		values := &placeholder.Values{Scenario: on.Scenario, Extra: map[string]json.RawMessage{}}
		for _, name := range names {
			field, _, _ := strings.Cut(name, ".")
			values.Extra[field] = values.Lookup(field)
			if !nullIsValue && jsonval.Kind(values.Lookup(name)) == 'n' {
				return func(int) eval.Score { return lacking(fmt.Errorf("{{%s}} is null in this scenario", name)) }
			}
		}
		return func(turn int) eval.Score { return c.scoreReply(reply{on: on, turn: turn, values: values}, score) }
	})
	return err
}

func (c *check) scoreReply(r reply, score func(reply) eval.Score) eval.Score {
	exchange := &r.on.Transcript.Turns[r.turn]
	picked, doubt, found := c.extractor.from(exchange.Output)
	r.match = picked
	if !found {
		unmatched := failed("nothing in the reply matches %s: %q", excerpt(c.Extract), excerpt(exchange.Output))
		if c.unmatched != nil {
			return c.unmatched(r, unmatched)
		}
		return unmatched
	}
	r.received = []part{{"the reply", picked.text()}}
	if c.Extract == "" {
		r.received = received(exchange)
	} else if c.Not && c.Pick == "" {
		doubt = "" // no match was chosen over another
		for _, other := range c.extractor.matches(exchange.Output)[1:] {
			r.received = append(r.received, part{"another match of `extract`", other.text()})
		}
	}
	result := score(r)
	result.Reason += doubt
	return result
}

// wanted returns the check's value, or else the turn's right answers.
// The pattern to extract narrows each, but one that it does not match is taken to be narrow already.
func (c *check) wanted(r reply) ([]json.RawMessage, error) {
	var all []json.RawMessage
	if c.Value == nil {
		for _, answer := range r.on.Scenario.Turns[r.turn].Answers() {
			all = append(all, jsonval.Quote(answer))
		}
	} else {
		value, err := r.values.JSON(json.RawMessage(c.Value))
		if err != nil {
			return nil, unfilled(err)
		}
		all = append(all, value)
	}
	for i, want := range all {
		if jsonval.Kind(want) == '"' {
			narrowed, _, _ := c.extractor.from(jsonval.Text(want))
			if strings.TrimSpace(narrowed.text()) == "" && strings.TrimSpace(narrowed.source) != "" {
				return nil, fmt.Errorf("`extract` leaves nothing of the expected %q; make the pattern keep the answer", excerpt(narrowed.source))
			}
			all[i] = jsonval.Quote(narrowed.text())
		}
	}
	return all, nil
}

// compareReplies makes the check compare each chosen reply with what is wanted.
func (c *check) compareReplies(compare func(want json.RawMessage, r reply) eval.Score) error {
	return c.eachReply(func(r reply) eval.Score {
		wanted, err := c.wanted(r)
		if err != nil {
			return undecided("%v", err)
		}
		return anyOf(wanted, c.Not, func(want json.RawMessage) eval.Score { return compare(want, r) })
	})
}

// anyOf scores a reply against several right answers. One is enough for a pass, or with `not` for a failure.
func anyOf[T any](answers []T, not bool, compare func(T) eval.Score) eval.Score {
	decisive := eval.Pass
	if not {
		decisive = eval.Fail
	}
	var result eval.Score
	for i, answer := range answers {
		switch score := compare(answer); {
		case score.Outcome == decisive:
			return score
		case i == 0 || score.Outcome == eval.Error:
			result = score
		}
	}
	if len(answers) > 1 && result.Outcome != eval.Error {
		result.Reason += fmt.Sprintf("; it fits none of the %d right answers", len(answers))
	}
	return result
}

// lacking is the score when a value's placeholder cannot be filled. Skipping the check would hide a misspelling.
func lacking(err error) eval.Score { return undecided("%v", unfilled(err)) }

func unfilled(err error) error {
	return fmt.Errorf("%w; add it there, or limit the evaluator with `when`", err)
}
