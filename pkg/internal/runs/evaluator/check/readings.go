package check

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// reading is one way to take what the caller received. Something is absent only if it is absent from every one.
type reading struct {
	text string
	// folded means that look-alike characters are folded, so what is looked for must be folded too.
	folded bool
}

func readings(sent string) []reading {
	var all []reading
	for _, decoded := range jsonval.Decodings(sent) {
		all = append(all, reading{decoded, false}, reading{text.Plain(decoded), true})
	}
	return all
}

// spell returns what to look for in the reading. A text with no letter or digit, such as a banned dash, is about
// those very characters, so it has no folded spelling.
func (r reading) spell(wanted string) (spelled string, ok bool) {
	if !r.folded {
		return wanted, true
	}
	return text.Plain(wanted), hasWords(wanted)
}

func hasWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// foldPattern returns the pattern to use on folded readings, or nil if it is about particular characters.
func foldPattern(pattern *regexp.Regexp) *regexp.Regexp {
	source := pattern.String()
	tree, err := syntax.Parse(source, syntax.Perl)
	switch {
	case err != nil || !hasWords(strings.TrimPrefix(source, "(?i)")):
		return nil
	case text.IsASCII(source):
		return pattern
	}
	foldLiterals(tree)
	folded, err := regexp.Compile(tree.String())
	if err != nil {
		return pattern
	}
	return folded
}

func foldLiterals(node *syntax.Regexp) {
	if literal := string(node.Rune); node.Op == syntax.OpLiteral && hasWords(literal) {
		node.Rune = []rune(text.Plain(literal))
	}
	for _, child := range node.Sub {
		foldLiterals(child)
	}
}
