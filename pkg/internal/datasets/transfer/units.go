package transfer

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"evalgate/pkg/internal/datasets/sheet"
)

// maxUnitLength is enough for "USD per month".
const maxUnitLength = 15

var bracketed = regexp.MustCompile(`^(\(.*\)|\[.*\]|（.*）)$`)

// looksLikeUnits reports whether the first row has only short labels, which are all in brackets
// or else stand above a column that has nothing but numbers.
func (s *source) looksLikeUnits(first sheet.Row) bool {
	labels, inBrackets, aboveNumbers := 0, 0, false
	for i, cell := range first.Cells {
		label := strings.TrimSpace(cell.Text)
		var own evidence
		own.observe(cell, "")
		switch {
		case label == "":
			continue
		case own.numbers > 0 || utf8.RuneCountInString(label) > maxUnitLength:
			return false
		case bracketed.MatchString(label) && label != "[]":
			inBrackets++
		}
		labels++
		aboveNumbers = aboveNumbers || s.evidence[i].texts == 1 && s.evidence[i].numbers > 0
	}
	return aboveNumbers || labels > 1 && inBrackets == labels
}
