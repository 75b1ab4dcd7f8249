package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
	"evalgate/pkg/internal/runs/evaluator"
)

// extractor narrows text to the first match of a pattern, or to the first of its groups that holds any text.
// Without a pattern it keeps all.
type extractor struct{ pattern *regexp.Regexp }

func newExtractor(pattern string) (extractor, error) {
	if pattern == "" {
		return extractor{}, nil
	}
	compiled, err := regexp.Compile(pattern)
	return extractor{compiled}, err
}

// from returns text unchanged if the pattern does not match.
func (e extractor) from(text string) (part string, found bool) {
	if e.pattern == nil {
		return text, true
	}
	match := e.pattern.FindStringSubmatch(text)
	if match == nil {
		return text, false
	}
	if len(match) == 1 {
		return match[0], true
	}
	return cmp.Or(match[1:]...), true
}

// eachReply makes the check score the extracted part of each chosen reply.
func (c *check) eachReply(score func(on evaluator.Subject, turn int, reply string) eval.Score) error {
	extract, err := newExtractor(c.Extract)
	var needed []string
	if jsonval.Kind(json.RawMessage(c.Value)) != '{' { // in an expected JSON object, null is a value
		needed = placeholder.Names(string(c.Value))
	}
	c.eachTurn(eval.LastTurn, func(on evaluator.Subject, turn int) eval.Score {
		for _, name := range needed {
			if jsonval.Kind(placeholder.Values{Scenario: on.Scenario}.Lookup(name)) == 'n' {
				return lacking(fmt.Errorf("{{%s}} is null in this scenario", name))
			}
		}
		reply, found := extract.from(on.Transcript.Turns[turn].Output)
		if !found {
			return failed("nothing in the reply matches %s: %q", excerpt(c.Extract), excerpt(reply))
		}
		return score(on, turn, reply)
	})
	return err
}

// compareReplies makes the check compare each chosen reply with its value, or else with the turn's expected response.
// The pattern to extract narrows both, but a wanted text that it does not match is taken to be narrow already.
func (c *check) compareReplies(compare func(want json.RawMessage, reply string) eval.Score) error {
	extract, err := newExtractor(c.Extract)
	if err != nil {
		return err
	}
	return c.eachReply(func(on evaluator.Subject, turn int, reply string) eval.Score {
		want, err := placeholder.Values{Scenario: on.Scenario}.JSON(json.RawMessage(c.Value))
		switch {
		case err != nil:
			return lacking(err)
		case c.Value == nil:
			want = jsonval.Quote(on.Scenario.Turns[turn].Expected)
		}
		if jsonval.Kind(want) == '"' {
			text, _ := extract.from(jsonval.Text(want))
			want = jsonval.Quote(text)
		}
		return compare(want, reply)
	})
}

// lacking is the score when a value's placeholder cannot be filled. Skipping the check would hide a misspelling.
func lacking(err error) eval.Score {
	return undecided("%v; add it there, or limit the evaluator with `when`", err)
}

func (c *check) fold(text string) string {
	if c.IgnoreCase {
		return strings.ToLower(strings.ToUpper(text)) // by way of upper case, so that σ and ς meet
	}
	return text
}

// Equals passes when the reply is the value.
func Equals(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	return c, c.compareReplies(func(want json.RawMessage, reply string) eval.Score {
		wanted, reply := strings.TrimSpace(jsonval.Text(want)), strings.TrimSpace(reply)
		a, b := c.fold(wanted), c.fold(reply)
		if a == b || sameDocument(a, b) {
			return decided(!c.Not, "the reply is %q", excerpt(reply))
		}
		return decided(c.Not, "the reply is %q, not %q", excerpt(reply), excerpt(wanted))
	})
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
	return c, c.compareReplies(func(want json.RawMessage, reply string) eval.Score {
		needles, isList := jsonval.Elements(want)
		if !isList {
			needles = []json.RawMessage{want}
		}
		var present, absent []string
		haystack := c.fold(reply)
		for _, needle := range needles {
			text := jsonval.Text(needle)
			switch quoted := fmt.Sprintf("%q", text); {
			case text == "":
				return undecided("the text to look for is empty, so every reply would contain it")
			case strings.Contains(haystack, c.fold(text)):
				present = append(present, quoted)
			default:
				absent = append(absent, quoted)
			}
		}
		switch {
		case len(needles) == 0:
			return undecided("the list of texts to look for is empty")
		case c.Not && present != nil, !c.Not && absent == nil:
			return decided(!c.Not, "the reply contains %s", listed(present))
		}
		return decided(c.Not, "the reply does not contain %s: %q", listed(absent), excerpt(reply))
	})
}

// Regex passes when the pattern matches in the reply.
func Regex(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	template := jsonval.Text(json.RawMessage(c.Value))
	var fixed *regexp.Regexp
	if c.Value != nil {
		if kind := jsonval.Kind(json.RawMessage(c.Value)); kind == '[' || kind == '{' {
			return nil, errors.New("value must be one pattern; put it in 'single quotes'")
		}
		sample, _ := placeholder.Values{}.Text(template, func(string) string { return "x" }) // any value will do to check the syntax
		pattern, err := c.pattern(sample)
		if err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
		if sample == template {
			fixed = pattern
		}
	}
	return c, c.eachReply(func(on evaluator.Subject, turn int, reply string) eval.Score {
		pattern := fixed
		if pattern == nil {
			source, err := placeholder.Values{Scenario: on.Scenario}.Text(template, func(value string) string { return "(?:" + regexp.QuoteMeta(value) + ")" })
			if err != nil {
				return lacking(err)
			}
			if c.Value == nil {
				source = on.Scenario.Turns[turn].Expected
			}
			if pattern, err = c.pattern(source); err != nil {
				return undecided("%s", excerpt(err.Error()))
			}
		}
		if at := pattern.FindStringIndex(reply); at != nil {
			return decided(!c.Not, "%q in the reply matches %s", excerpt(reply[at[0]:at[1]]), excerpt(pattern.String()))
		}
		return decided(c.Not, "nothing in the reply matches %s: %q", excerpt(pattern.String()), excerpt(reply))
	})
}

func (c *check) pattern(source string) (*regexp.Regexp, error) {
	if source == "" || source == "(?:)" {
		return nil, errors.New("the pattern is empty, so every reply would match it")
	}
	if c.IgnoreCase {
		source = "(?i)" + source
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%w; patterns use RE2 syntax", err)
	}
	return pattern, nil
}
