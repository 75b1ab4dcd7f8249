package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/evaluator"
)

// Retrieval passes when enough of the relevant passages are among the first k that the agent retrieved.
func Retrieval(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c, threshold := comparing(spec), *cmp.Or(spec.Threshold, new(1.0))
	switch {
	case threshold <= 0 || threshold > 1:
		return nil, errors.New("threshold is the share of the relevant passages to find, so it must be above 0 and at most 1")
	case c.Turn == eval.AllTurns:
		return nil, errors.New("value lists the passages for one turn, so turn cannot be all; add an evaluator for each turn")
	}
	c.needs.Passages = true
	c.eachTurn(eval.LastTurn, func(on *evaluator.Subject, turn int) eval.Score {
		value, err := placeholder.Values{Scenario: on.Scenario}.JSON(json.RawMessage(c.Value))
		if err != nil {
			return lacking(err)
		}
		relevant, err := relevantPassages(value)
		retrieved := on.Transcript.Turns[turn].Context
		switch {
		case err != nil:
			return undecided("%v", err)
		case retrieved == nil:
			return undecided("%v", evaluator.ErrNoPassages)
		}
		return rank(relevant, retrieved, c.K, threshold)
	})
	return c, nil
}

// relevantPassages reads a list of ids, texts or {id, text} objects. A cell may hold it as JSON, or with one on each line.
func relevantPassages(value json.RawMessage) ([]string, error) {
	if inner, err := jsonval.Compact([]byte(jsonval.Text(value))); err == nil && jsonval.Kind(inner) == '[' {
		value = inner
	}
	elements, isList := jsonval.Elements(value)
	if jsonval.Kind(value) == '"' {
		for line := range strings.Lines(jsonval.Text(value)) {
			if strings.TrimSpace(line) != "" {
				elements = append(elements, jsonval.Quote(line))
			}
		}
	} else if !isList {
		elements = []json.RawMessage{value}
	}
	var names []string
	seen := map[string]bool{}
	for _, element := range elements {
		if members, ok := jsonval.Members(element); ok {
			if element = members.Get("id"); jsonval.Absent(element) {
				element = members.Get("text")
			}
		}
		name, kind := strings.TrimSpace(jsonval.Text(element)), jsonval.Kind(element)
		if name == "" || kind != '"' && kind != '0' {
			return nil, fmt.Errorf("the relevant passages must be a list of ids or texts, and are %s", excerpt(string(value)))
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	if names == nil {
		return nil, errors.New("no passage is listed as relevant, so there is no recall; list some, or limit the evaluator with `when`")
	}
	return names, nil
}

// rank scores recall among the first k passages, or all if k is 0. The reciprocal rank looks at all.
func rank(relevant []string, retrieved []eval.Passage, k int, threshold float64) eval.Score {
	places := map[string]int{}
	for i, passage := range slices.Backward(retrieved) {
		places[strings.TrimSpace(passage.ID)], places[strings.TrimSpace(passage.Text)] = i+1, i+1
	}
	var missing []string
	var reciprocal float64
	for _, name := range relevant {
		place := places[name]
		if place > 0 {
			reciprocal = max(reciprocal, 1/float64(place))
		}
		if place == 0 || k > 0 && place > k {
			missing = append(missing, name)
		}
	}
	found := len(relevant) - len(missing)
	recall, among := float64(found)/float64(len(relevant)), fmt.Sprintf("the %d retrieved", len(retrieved))
	if k > 0 && k < len(retrieved) {
		among = fmt.Sprintf("the first %d of %s", k, among)
	}
	score := decided(recall >= threshold, "%d of %d relevant passages are among %s (recall %.3g, threshold %g)",
		found, len(relevant), among, recall, threshold)
	if missing != nil {
		score.Reason += "; missing " + quoted(missing)
	}
	hasID := func(p eval.Passage) bool { return p.ID != "" }
	if reciprocal == 0 && len(retrieved) > 0 && !slices.ContainsFunc(retrieved, hasID) {
		score.Reason += "; the passages have no ids, so their whole texts were compared"
	}
	score.Value, score.ReciprocalRank = &recall, &reciprocal
	return score
}
