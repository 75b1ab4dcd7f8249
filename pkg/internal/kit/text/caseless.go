package text

import (
	"strings"

	"golang.org/x/text/cases"
)

var folder = cases.Fold()

// Caseless gives one spelling to a text in any case, so that "Groß" meets "GROSS" and "Νίκος" meets "ΝΊΚΟΣ".
func Caseless(text string) string {
	if IsASCII(text) {
		return strings.ToLower(text)
	}
	return folder.String(strings.ToLower(strings.ToUpper(text))) // folding alone keeps the Turkish ı and İ apart from i
}
