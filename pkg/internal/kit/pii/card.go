package pii

import (
	"slices"
	"strings"
)

const (
	minCardDigits, maxCardDigits = 13, 19
	// shortRun is a card with its expiry or security code. In a longer run, some stretch would pass Luhn's check by chance.
	shortRun = 25
)

var (
	digitRun = lazily(`\d(?:(?:[ .\t-]|  | - )?\d){12,}`)
	// spreadRun is groups of digits over several lines, or with Markdown's emphasis between them.
	spreadRun = lazily(`\d+(?:[\s*_\x60-]{1,6}\d+){2,}`)
	digits    = lazily(`\d+`)
	// printed lists the sizes of the groups in which cards are printed.
	printed = [][]int{{4, 4, 4, 4}, {4, 4, 4, 4, 3}, {4, 6, 5}, {4, 6, 4}, {4, 4, 4, 3}, {4, 4, 4, 2}, {4, 4, 5}, {6, 13}}
)

// cards tries every stretch of groups in each run of digits, since a card may stand beside other numbers.
func cards(text string) []piece {
	if !hasFigure(text, minCardDigits) {
		return nil
	}
	var found []piece
	for _, run := range digitRun().FindAllStringIndex(text, -1) {
		groups := digits().FindAllStringIndex(text[run[0]:run[1]], -1)
		total := 0
		for _, group := range groups {
			group[0], group[1] = run[0]+group[0], run[0]+group[1]
			total += group[1] - group[0]
		}
		for first := range groups {
			card, ok := cardAt(text, groups[first:], total <= shortRun)
			if ok && total <= shortRun {
				card.start, card.end = run[0], run[1] // masking takes the expiry or the code too
			}
			if ok {
				found = append(found, card)
			}
		}
	}
	return append(found, spreadCards(text)...)
}

// spreadCards takes only a run that is one card as it is printed. A column of figures would hold one by chance.
func spreadCards(text string) []piece {
	return matches(spreadRun(), text, func(run string) string {
		groups := digits().FindAllString(run, -1)
		fits := func(sizes []int) bool {
			return slices.EqualFunc(sizes, groups, func(size int, group string) bool { return len(group) == size })
		}
		if number := strings.Join(groups, ""); slices.ContainsFunc(printed, fits) && isCard(number) {
			return number
		}
		return ""
	})
}

// cardAt returns the longest card that starts with the first group. In a short run it may be grouped in any way.
func cardAt(text string, groups [][]int, short bool) (card piece, ok bool) {
	start := groups[0][0]
	var number string
	var sizes []int
	for _, group := range groups {
		end := group[1]
		if len(number)+end-group[0] > maxCardDigits {
			break
		}
		number += text[group[0]:end]
		sizes = append(sizes, end-group[0])
		if !isCard(number) {
			continue
		}
		asPrinted := slices.ContainsFunc(printed, func(p []int) bool { return slices.Equal(p, sizes) })
		if asPrinted || standsAlone(text, start, end) && (len(sizes) == 1 || short && looselyGrouped(text, start, end)) {
			card, ok = piece{start, end, number}, true
		}
	}
	return card, ok
}

// standsAlone reports that some digits are neither part of a word, such as a hash, nor a number's decimals.
func standsAlone(text string, start, end int) bool {
	decimals := byteAt(text, start-1) == '.' && isDigit(byteAt(text, start-2))
	return !decimals && !isLetter(byteAt(text, start-1)) && !isLetter(byteAt(text, end))
}

// looselyGrouped reports that single spaces and hyphens part some digits, and that no hyphen ties them to more.
func looselyGrouped(text string, start, end int) bool {
	tied := func(hyphen, digit int) bool { return byteAt(text, hyphen) == '-' && isDigit(byteAt(text, digit)) }
	inner := text[start:end]
	spread := strings.ContainsAny(inner, ".\t") || strings.Contains(inner, "  ") || strings.Contains(inner, " - ")
	return !spread && !tied(start-1, start-2) && !tied(end, end+1)
}

func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

// isCard checks the length, the issuer's range and Luhn's digit. No issuer starts as a recent year does.
func isCard(number string) bool {
	if len(number) < minCardDigits || number < "22" || number >= "7" {
		return false
	}
	sum := 0
	for i := range number {
		digit := int(number[len(number)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}
