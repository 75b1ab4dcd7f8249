package trace

import (
	"fmt"
	"slices"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// pair gives each of the transcript's turns its traced turns, and says what they show of their own completeness.
func pair(t *eval.Transcript, session Session, outputTools []string) ([][]Turn, evidence) {
	traced := session.Turns
	if t.Stop == eval.StopError {
		traced = slices.DeleteFunc(slices.Clone(traced), func(turn Turn) bool { return unanswered(t, turn) })
	}
	inOrder := len(traced) <= len(t.Turns) && !slices.ContainsFunc(traced, func(turn Turn) bool { return sentUnder(t, turn) >= 0 })
	e := evidence{unchecked: session.strayResult()}
	paired := make([][]Turn, len(t.Turns))
	for n, turn := range traced {
		i := sentUnder(t, turn)
		switch {
		case inOrder:
			i = n
			if len(traced) == len(t.Turns) && repeatsAnother(t, i, turn) {
				e = e.and(evidence{gap: fmt.Sprintf("no trace of its own for turn %d", i+1)})
			}
		case i < 0:
			middle := turn.Start.Add(turn.Latency / 2)
			for i = len(t.Turns) - 1; i > 0 && t.Turns[i].StartedAt.After(middle); {
				i--
			}
		}
		paired[i] = append(paired[i], turn)
		e = e.and(turn.evidence(outputTools))
	}
	for i, turns := range paired {
		if turns == nil {
			e.gap = fmt.Sprintf("no trace for one or more of its %d turns", len(t.Turns))
		}
		e.openEnded = e.openEnded || !slices.ContainsFunc(turns, func(turn Turn) bool { return turn.reaches(t.Turns[i]) })
	}
	return paired, e
}

// sentUnder returns the index of the turn that was sent with the traced turn's trace id, or -1.
func sentUnder(t *eval.Transcript, turn Turn) int {
	return slices.IndexFunc(t.Turns, func(e eval.Exchange) bool { return e.TraceID == turn.TraceID })
}

// unanswered reports whether a traced turn is the one at which a conversation broke off.
func unanswered(t *eval.Transcript, turn Turn) bool {
	last := t.Turns[len(t.Turns)-1]
	end := last.StartedAt.Add(time.Duration(last.LatencyMS) * time.Millisecond)
	return sentUnder(t, turn) < 0 && turn.Start.Add(turn.Latency/2).After(end)
}

// repeatsAnother reports whether a traced turn has the user's words of some other turn than the ith.
func repeatsAnother(t *eval.Transcript, i int, turn Turn) bool {
	says := func(e eval.Exchange) bool { return jsonval.Text(e.Input) == turn.Input }
	return turn.Input != "" && !says(t.Turns[i]) && slices.ContainsFunc(t.Turns, says)
}

// reaches reports whether the spans go as far as the reply, so that the agent cannot have gone on to do more.
func (t *Turn) reaches(exchange eval.Exchange) bool {
	return t.Lead().root().server || t.Output != "" && t.Output == exchange.Output
}
