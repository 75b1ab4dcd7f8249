package judge

import (
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

// view is what a judge is shown of each turn, besides the user's message.
type view int

const (
	everything view = iota
	withoutPassages
	passagesOnly
)

const passagesNote = `"passages" are the texts that the agent retrieved in that turn, best first.` + "\n"

func retrieved(turn eval.Exchange) bool { return len(turn.Context) > 0 }

// passagesHaveText reports that the turns have a source of passages, and that it gave more than their ids.
func passagesHaveText(turns []eval.Exchange) bool {
	var known, hasText bool
	for _, turn := range turns {
		known = known || turn.Context != nil
		hasText = hasText || slices.ContainsFunc(turn.Context, func(p eval.Passage) bool { return strings.TrimSpace(p.Text) != "" })
	}
	return hasText || known && !slices.ContainsFunc(turns, retrieved)
}

// showPassages keeps an empty list apart from none: the first says that the search found nothing.
func (e *evidence) showPassages(passages []eval.Passage) []eval.Passage {
	shown := slices.Clone(passages)
	for i, passage := range shown {
		var cut bool
		if shown[i].Text, cut = shorten(passage.Text, maxResultBytes); cut {
			e.shortened++
		}
	}
	return shown
}
