package check

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

// extractor narrows text to one match of a pattern, or to the first of that match's groups that holds any text.
// Without a pattern it keeps all.
type extractor struct {
	pattern *regexp.Regexp
	// lead matches the fixed words that the pattern starts with. It is nil if there are none.
	lead *regexp.Regexp
	last bool
}

func newExtractor(spec eval.Evaluator) (extractor, error) {
	if spec.Extract == "" {
		return extractor{}, nil
	}
	pattern, err := regexp.Compile(spec.Extract)
	if err != nil {
		return extractor{}, err
	}
	e := extractor{pattern: pattern, last: spec.Pick == "last"}
	tree, err := syntax.Parse(spec.Extract, syntax.Perl)
	if err != nil || tree.Op != syntax.OpConcat {
		return e, err
	}
	start := tree.Sub[0]
	if start.Op == syntax.OpWordBoundary {
		start = tree.Sub[1]
	}
	if start.Op == syntax.OpLiteral && len(start.Rune) > 1 {
		e.lead, err = regexp.Compile(start.String())
	}
	return e, err
}

// span is a stretch of text, in bytes.
type span struct{ start, end int }

// match is where a pattern matched in a text, and the part of that which is kept.
type match struct {
	source      string
	whole, kept span
}

func (m match) text() string { return m.source[m.kept.start:m.kept.end] }

func allOf(text string) match { return match{text, span{0, len(text)}, span{0, len(text)}} }

func newMatch(source string, offset int, at []int) match {
	whole := span{offset + at[0], offset + at[1]}
	for i := 2; i < len(at); i += 2 {
		if at[i] < at[i+1] {
			return match{source, whole, span{offset + at[i], offset + at[i+1]}}
		}
	}
	if len(at) > 2 {
		return match{source, whole, span{whole.end, whole.end}}
	}
	return match{source, whole, whole}
}

// from returns the picked match, or all of text if the pattern does not match. doubt says so if the matches disagreed.
func (e extractor) from(text string) (picked match, doubt string, found bool) {
	all := e.matches(text)
	if len(all) == 0 {
		return allOf(text), "", e.pattern == nil
	}
	picked, which, other := all[0], "first", "last"
	if e.last {
		picked, which, other = all[len(all)-1], "last", "first"
	}
	for _, m := range slices.Backward(all) {
		if strings.TrimSpace(m.text()) != strings.TrimSpace(picked.text()) {
			return picked, fmt.Sprintf("; %d matches of `extract` disagree: the %s was used, another is %q, and `pick: %s` takes the %[4]s",
				len(all), which, excerpt(m.text()), other), true
		}
	}
	return picked, "", true
}

func (e extractor) matches(text string) []match {
	if e.pattern == nil {
		return nil
	}
	var all []match
	for _, at := range e.pattern.FindAllStringSubmatchIndex(text, -1) {
		m := newMatch(text, 0, at)
		if m.whole.start == m.whole.end && len(all) > 0 {
			continue // a pattern that can match nothing does so everywhere
		}
		all = append(all, m)
		if inner, ok := e.within(m); ok {
			all = append(all, inner)
		}
	}
	return all
}

// within finds the last match that a greedy one swallowed, as `Answer: (.+)` does in "Answer: B. No, wait. Answer: C".
func (e extractor) within(outer match) (match, bool) {
	if e.lead == nil || outer.kept.start == outer.whole.start {
		return match{}, false
	}
	leads := e.lead.FindAllStringIndex(outer.text(), -1)
	if leads == nil {
		return match{}, false
	}
	offset := outer.kept.start + leads[len(leads)-1][0]
	at := e.pattern.FindStringSubmatchIndex(outer.source[offset:outer.whole.end])
	if at == nil {
		return match{}, false
	}
	return newMatch(outer.source, offset, at), true
}
