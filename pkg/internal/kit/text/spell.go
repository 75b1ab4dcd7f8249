package text

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name closest to word and how many edits away it is, ignoring case and separators.
func Nearest(word string, names []string) (name string, edits int) {
	const longest = 100 // bounds the work on absurd input
	word = Fold(word[:min(len(word), longest)])
	edits = 2 * longest
	for _, candidate := range names {
		if d := levenshtein.ComputeDistance(word, Fold(candidate)); d < edits {
			name, edits = candidate, d
		}
	}
	return name, edits
}

// Hint returns `; did you mean "x"?` when one of names is close to word, and "" otherwise.
func Hint(word string, names []string) string {
	if name, edits := Nearest(word, names); name != "" && edits <= max(1, len(name)/3) {
		return `; did you mean "` + name + `"?`
	}
	return ""
}

// Fold lower-cases a name and drops its spaces, hyphens and underscores.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")
