package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Span is a stretch of one of two texts that are compared. Changed reports that the other lacks it.
type Span struct {
	Text    string
	Changed bool
}

// Changes compares two texts word by word. Of what they share, it keeps context characters on each side of a
// change, with an ellipsis for the rest.
func Changes(from, to string, context int) (before, after []Span) {
	a, b := words(from), words(to)
	done := 0
	share := func(end int) {
		shared := Span{Text: abridge(strings.Join(a[done:end], ""), context, done > 0, end < len(a))}
		before, after = appendSpan(before, shared), appendSpan(after, shared)
	}
	for _, d := range lcs.DiffLines(a, b) {
		share(d.Start)
		before = appendSpan(before, Span{strings.Join(a[d.Start:d.End], ""), true})
		after = appendSpan(after, Span{strings.Join(b[d.ReplStart:d.ReplEnd], ""), true})
		done = d.End
	}
	share(len(a))
	return before, after
}

func appendSpan(spans []Span, s Span) []Span {
	if s.Text == "" {
		return spans
	}
	return append(spans, s)
}

// abridge drops the middle of a long text. An end that is the whole text's own keeps less than one beside a change.
func abridge(shared string, context int, afterChange, beforeChange bool) string {
	characters := []rune(shared)
	head, tail := context, context
	if !afterChange && beforeChange {
		head = context / 4
	}
	if afterChange && !beforeChange {
		tail = context / 4
	}
	if len(characters) <= 3*context {
		return shared
	}
	return string(characters[:head]) + " … " + string(characters[len(characters)-tail:])
}

// words cuts text into runs of letters and digits, and single characters of any other kind or of a script without
// spaces. A run is cut short too, so that a change inside an encoded file does not mark all of it.
func words(text string) (pieces []string) {
	const longest = 40
	inWord := func(r rune) bool {
		return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
	}
	for text != "" {
		first, end := utf8.DecodeRuneInString(text)
		for inWord(first) && end < min(len(text), longest) {
			next, size := utf8.DecodeRuneInString(text[end:])
			if !inWord(next) {
				break
			}
			end += size
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	return pieces
}
