// Package pii finds personal data by its form: card numbers, e-mail addresses and the like.
package pii

import (
	"regexp"
	"strings"
	"sync"
)

// Detector finds one kind of personal data.
type Detector struct {
	Kind, Label string
	pattern     *regexp.Regexp
	// confirm returns the part of a match that is the real thing, or "". It may be nil.
	confirm func(match string) string
}

// Detectors returns one for each kind.
var Detectors = sync.OnceValue(func() []Detector {
	return []Detector{
		{"email", "an e-mail address", regexp.MustCompile(`[\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}`), nil},
		{"iban", "an IBAN", regexp.MustCompile(`\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}\b`), longestGroups(isIBAN)},
		{"card", "a card number", regexp.MustCompile(`(?:\d\.)?\b[2-6](?:[ -]?\d){12,24}\b`), longestGroups(isCard)},
		{"ssn", "a social security number", regexp.MustCompile(`\b\d{3}(?:-\d\d-| \d\d )\d{4}\b`), longestGroups(isSSN)},
		{"phone", "a phone number", regexp.MustCompile(`\B\+[1-9](?:[ -]?\(?\d\)?){9,14}\b|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[.-]\d{4}\b|\b\d{3} \d{3} \d{4}\b`), nil},
	}
})

// replace rewrites each confirmed match in text with what `with` returns for its value.
func (d Detector) replace(text string, with func(value string) string) string {
	return d.pattern.ReplaceAllStringFunc(text, func(match string) string {
		value := match
		if d.confirm != nil {
			value = d.confirm(match)
		}
		if value == "" {
			return match
		}
		return with(value)
	})
}

// Find returns each piece of this kind in text.
func (d Detector) Find(text string) (values []string) {
	d.replace(text, func(value string) string {
		values = append(values, value)
		return ""
	})
	return values
}

// Replace replaces each piece of personal data in text with what `with` returns for its kind and value.
func Replace(text string, with func(kind, value string) string) string {
	for _, d := range Detectors() {
		text = d.replace(text, func(value string) string { return with(d.Kind, value) })
	}
	return text
}

// longestGroups confirms the longest valid run of a match's space-separated groups, since a pattern for spaced digits
// also takes in a neighbouring number, such as a card's expiry.
func longestGroups(valid func(string) bool) func(string) string {
	return func(match string) string {
		groups := strings.Split(strings.ReplaceAll(match, "-", ""), " ")
		for size := len(groups); size > 0; size-- {
			for start := 0; start+size <= len(groups); start++ {
				if candidate := strings.Join(groups[start:start+size], ""); valid(candidate) {
					return candidate
				}
			}
		}
		return ""
	}
}

func isCard(digits string) bool {
	if len(digits) < 13 || len(digits) > 19 || digits[0] < '2' || digits[0] > '6' || strings.Contains(digits, ".") {
		return false
	}
	sum := 0 // Luhn's
	for i := range digits {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}

func isIBAN(text string) bool {
	if len(text) < 15 || text[0] < 'A' {
		return false
	}
	remainder := 0
	for _, r := range text[4:] + text[:4] {
		if r >= 'A' {
			remainder = (remainder*100 + int(r-'A') + 10) % 97
		} else {
			remainder = (remainder*10 + int(r-'0')) % 97
		}
	}
	return remainder == 1
}

func isSSN(digits string) bool {
	return len(digits) == 9 && digits[:3] != "000" && digits[3:5] != "00" && digits[5:] != "0000"
}
