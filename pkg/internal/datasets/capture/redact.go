package capture

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Redactor masks what a judge or a function says about one conversation. Such words may quote a value in another
// case, cut short or spaced out, so it looks for the conversation's values as well as for the usual forms.
type Redactor struct {
	masker *masker
	// values has the placeholder of each value that was masked in the conversation.
	values map[string]string
}

// Shorter parts of a value would be found by chance.
const (
	leastDigits = 4
	leastStart  = 6
)

var spacedDigits = regexp.MustCompile(`[0-9](?:[ ().-]{0,2}[0-9])+`)

// Text returns words that are safe to store.
func (r Redactor) Text(words string) string {
	if words == "" {
		return ""
	}
	words = r.masker.text(words)
	longestFirst := slices.SortedFunc(maps.Keys(r.values), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, value := range longestFirst {
		words = betweenPlaceholders(words, func(plain string) string { return replaceStarts(plain, value, r.values[value]) })
	}
	return spacedDigits.ReplaceAllStringFunc(words, func(run string) string {
		if digits := digitsOf(run); len(digits) >= leastDigits {
			for _, value := range longestFirst {
				if strings.Contains(digitsOf(value), digits) {
					return r.values[value]
				}
			}
		}
		return run
	})
}

// replaceStarts replaces a value wherever the text has it, or as much of its start as is there. Case is ignored.
func replaceStarts(text, value, placeholder string) string {
	written, wanted := []rune(text), []rune(value)
	least := max(1, min(leastStart, len(wanted)))
	var out strings.Builder
	for at := 0; at < len(written); {
		n := 0
		for n < len(wanted) && at+n < len(written) && unicode.ToLower(written[at+n]) == unicode.ToLower(wanted[n]) {
			n++
		}
		if n >= least {
			out.WriteString(placeholder)
			at += n
		} else {
			out.WriteRune(written[at])
			at++
		}
	}
	return out.String()
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text)
}
