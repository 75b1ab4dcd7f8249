// Package pii finds personal data by its form: card numbers, e-mail addresses and the like.
package pii

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"evalgate/pkg/internal/kit/text"
)

// Detector finds one kind of personal data.
type Detector struct {
	Kind, Label string
	scan        func(text string) []piece
}

// piece is where some personal data stands in a text. Its value is without the separators, for the kinds with a checksum.
type piece struct {
	start, end int
	value      string
}

// Detectors returns one for each kind.
func Detectors() []Detector {
	return []Detector{
		{"email", "an e-mail address", emails},
		{"iban", "an IBAN", ibans},
		{"card", "a card number", cards},
		{"ssn", "a social security number", socialSecurityNumbers},
		{"phone", "a phone number", phones},
	}
}

// pieces looks in written as it is, and with look-alike characters folded. The pieces are in order, and do not overlap.
func (d Detector) pieces(written string) []piece {
	found := d.scan(written)
	if !text.IsASCII(written) {
		plain, origins := text.PlainWithOrigins(written)
		for _, p := range d.scan(plain) {
			found = append(found, piece{origins[p.start], origins[p.end], p.value})
		}
	}
	slices.SortStableFunc(found, func(a, b piece) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var apart []piece
	for _, p := range found {
		if last := len(apart) - 1; last >= 0 && p.start < apart[last].end {
			apart[last].end = max(apart[last].end, p.end)
		} else {
			apart = append(apart, p)
		}
	}
	return apart
}

// Find returns each piece of this kind in text.
func (d Detector) Find(text string) (values []string) {
	for _, p := range d.pieces(text) {
		values = append(values, p.value)
	}
	return values
}

// Placeholders matches what masking leaves in place of a value, such as [EMAIL_kqzvhbtm].
var Placeholders = lazily(`\[[A-Z]+_[a-z]{8}\]`)

// FindMasked returns the placeholders in text that stand for pieces of this kind.
func (d Detector) FindMasked(text string) []string {
	prefix := "[" + strings.ToUpper(d.Kind) + "_"
	if !strings.Contains(text, prefix) {
		return nil
	}
	return slices.DeleteFunc(Placeholders().FindAllString(text, -1), func(p string) bool { return !strings.HasPrefix(p, prefix) })
}

// Replace replaces each piece of personal data in text with what `with` returns for its kind and value.
func Replace(text string, with func(kind, value string) string) string {
	for _, d := range Detectors() {
		var out strings.Builder
		done := 0
		for _, p := range d.pieces(text) {
			out.WriteString(text[done:p.start] + with(d.Kind, p.value))
			done = p.end
		}
		text = out.String() + text[done:]
	}
	return text
}

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
