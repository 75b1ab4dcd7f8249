package check

import (
	"encoding/json"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
)

// maxClassCharacters keeps a reply that is prose, and no class, from swelling the run's summary.
const maxClassCharacters = 80

// Label is Equals, and notes the class that was expected and the one that was given.
func Label(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	class := func(name string) string { return text.Clip(c.canonical(strings.TrimSpace(name)), maxClassCharacters) }
	c.unmatched = func(r reply, score eval.Score) eval.Score {
		wanted, err := c.wanted(r)
		if err != nil {
			return undecided("%v", err)
		}
		score.Classes = []eval.Classification{{Expected: class(jsonval.Text(wanted[0]))}}
		return score
	}
	return c, c.compareReplies(func(want json.RawMessage, r reply) eval.Score {
		given := eval.Classification{Expected: class(jsonval.Text(want)), Predicted: class(r.text())}
		if given.Expected == "" {
			return undecided("the expected class is empty")
		}
		score := c.equals(want, r)
		if score.Outcome == eval.Pass {
			given.Predicted = given.Expected
		} else if given.Predicted == given.Expected { // they differ past the cut
			given.Predicted += "…"
		}
		score.Classes = []eval.Classification{given}
		return score
	})
}
