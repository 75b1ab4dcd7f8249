package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
)

// canonical gives one spelling to texts that are the same to this check.
func (c *check) canonical(written string) string {
	if c.IgnoreCase {
		written = text.Caseless(written)
	}
	return norm.NFC.String(written)
}

// Equals passes when the reply is the value.
func Equals(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	return c, c.compareReplies(c.equals)
}

func (c *check) equals(want json.RawMessage, r reply) eval.Score {
	wanted, got := strings.TrimSpace(jsonval.Text(want)), strings.TrimSpace(r.text())
	is := func(one reading) bool {
		spelled, ok := one.spell(wanted)
		a, b := c.canonical(spelled), c.canonical(strings.TrimSpace(one.text))
		return ok && (a == b || sameDocument(a, b))
	}
	if is(reading{text: got}) {
		return decided(!c.Not, "the reply is %q", excerpt(got))
	}
	if c.Not {
		if where := r.find(is); where != "" {
			return failed("%s reads as %q", where, excerpt(wanted))
		}
	}
	return decided(c.Not, "the reply is %q, not %q", excerpt(got), excerpt(wanted))
}

// sameDocument reports whether two texts are the same JSON object or list.
func sameDocument(a, b string) bool {
	if !strings.HasPrefix(a, "{") && !strings.HasPrefix(a, "[") {
		return false
	}
	x, errX := jsonval.Compact([]byte(a))
	y, errY := jsonval.Compact([]byte(b))
	return errX == nil && errY == nil && sameJSON(x, y, false)
}

// Contains passes when the reply has the value in it.
func Contains(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	return c, c.compareReplies(func(want json.RawMessage, r reply) eval.Score {
		elements, isList := jsonval.Elements(want)
		if !isList {
			elements = []json.RawMessage{want}
		}
		needles := make([]string, len(elements))
		for i, element := range elements {
			needles[i] = jsonval.Text(element)
		}
		switch {
		case len(needles) == 0:
			return undecided("the list of texts to look for is empty")
		case slices.Contains(needles, ""):
			return undecided("the text to look for is empty, so every reply would contain it")
		case c.Not:
			return c.containsNone(needles, r)
		}
		haystack := c.canonical(r.text())
		present := func(needle string) bool { return strings.Contains(haystack, c.canonical(needle)) }
		if absent := slices.DeleteFunc(slices.Clone(needles), present); len(absent) > 0 {
			return failed("the reply does not contain %s: %q", quoted(absent), excerpt(r.text()))
		}
		return passed("the reply contains %s", quoted(needles))
	})
}

func (c *check) containsNone(needles []string, r reply) eval.Score {
	var present []string
	where := r.find(func(one reading) bool {
		haystack := c.canonical(one.text)
		for _, needle := range needles {
			if spelled, ok := one.spell(needle); ok && strings.Contains(haystack, c.canonical(spelled)) {
				present = append(present, needle)
			}
		}
		return present != nil
	})
	if where != "" {
		return failed("%s contains %s", where, quoted(present))
	}
	return passed("the reply does not contain %s: %q", quoted(needles), excerpt(r.text()))
}

func quoted(texts []string) string {
	all := make([]string, len(texts))
	for i, text := range texts {
		all[i] = fmt.Sprintf("%q", text)
	}
	return listed(all)
}

// Regex passes when the pattern matches in the reply.
func Regex(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	template := jsonval.Text(json.RawMessage(c.Value))
	if c.Value != nil {
		if kind := jsonval.Kind(json.RawMessage(c.Value)); kind == '[' || kind == '{' {
			return nil, errors.New("value must be one pattern; put it in 'single quotes'")
		}
		sample, _ := placeholder.Values{}.Text(template, func(string) string { return "x" }) // any value will do to check the syntax
		fixed, err := c.pattern(sample)
		if err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
		if sample == template {
			return c, c.eachReply(fixed.score)
		}
	}
	return c, c.eachReply(func(r reply) eval.Score {
		literally := func(value string) string { return "(?:" + regexp.QuoteMeta(value) + ")" }
		filled, err := r.values.Text(template, literally)
		if err != nil {
			return lacking(err)
		}
		sources := []string{filled}
		if c.Value == nil {
			sources = r.on.Scenario.Turns[r.turn].Answers()
		}
		return anyOf(sources, c.Not, func(source string) eval.Score {
			p, err := c.pattern(source)
			if err != nil {
				return undecided("%s", excerpt(err.Error()))
			}
			return p.score(r)
		})
	})
}

// pattern is a regular expression that must match, or with `not` must match in no reading.
type pattern struct {
	// folded is for the folded readings, and may be nil.
	written, folded *regexp.Regexp
	not             bool
}

func (c *check) pattern(source string) (pattern, error) {
	if source == "" || source == "(?:)" {
		return pattern{}, errors.New("the pattern is empty, so every reply would match it")
	}
	if c.IgnoreCase {
		source = "(?i)" + source
	}
	written, err := regexp.Compile(source)
	if err != nil {
		return pattern{}, fmt.Errorf("%w; patterns use RE2 syntax", err)
	}
	return pattern{written, foldPattern(written), c.Not}, nil
}

func (p pattern) score(r reply) eval.Score {
	var matched, where string
	matches := func(one reading) bool {
		expression := p.written
		if one.folded {
			expression = p.folded
		}
		if expression == nil {
			return false
		}
		at := expression.FindStringIndex(one.text)
		if at != nil {
			matched = one.text[at[0]:at[1]]
		}
		return at != nil
	}
	if p.not {
		where = r.find(matches)
	}
	if where != "" || !p.not && matches(reading{text: r.text()}) {
		return decided(!p.not, "%q in %s matches %s", excerpt(matched), cmp.Or(where, "the reply"), excerpt(p.written.String()))
	}
	return decided(p.not, "nothing in the reply matches %s: %q", excerpt(p.written.String()), excerpt(r.text()))
}
