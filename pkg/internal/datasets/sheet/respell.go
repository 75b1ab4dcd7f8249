package sheet

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Fragile reports whether a spreadsheet may take the cell for a number, a date or a boolean, and save it with other text.
func Fragile(cell Cell) bool {
	text := cell.Text
	switch {
	case cell.Kind == Text || len(text) > 400:
		return false
	case isTruth(text):
		return true
	case strings.Trim(text, "0123456789+-.,$€£%()eE/: TAPM") != "" || text == "":
		return false
	}
	if a, ok := readAmount(text); ok {
		// The General format shows 11 characters, and fewer of a small fraction.
		room := 11
		if strings.Contains(text, ".") {
			room = 8
		}
		return len(text) > room || text == "-0" || text != strconv.FormatFloat(a.value, 'f', -1, 64)
	}
	for _, layout := range momentLayouts() {
		if _, err := time.Parse(layout, text); err == nil {
			return true
		}
	}
	return false
}

// Respelled reports whether now is what a spreadsheet makes, unasked, of a Fragile cell whose text was was.
func Respelled(was string, now Cell) bool {
	switch {
	case now.Text == was || now.Kind == Text:
		return false
	case isTruth(was):
		return strings.EqualFold(was, now.Text) && (now.Kind == Boolean || now.Text == strings.ToUpper(was))
	}
	return sameAmount(was, now) || sameMoment(was, now.Text)
}

func isTruth(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// amount is a number as it is typed into a spreadsheet.
type amount struct {
	value float64
	unit  string
	// digits counts the significant ones.
	digits           int
	padded, exponent bool
}

// amountForm captures a sign or a bracket, a currency, the digits, an exponent and a percent sign.
var amountForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^ *([-+(]?)([$€£]?)((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)\.?[0-9]*)([eE][-+]?[0-9]+)?(%?)\)? *$`)
})

func readAmount(text string) (a amount, ok bool) {
	m := amountForm().FindStringSubmatch(text)
	if m == nil {
		return a, false
	}
	sign, digits, exponent := strings.Replace(m[1], "(", "-", 1), strings.ReplaceAll(m[3], ",", ""), m[4]
	if m[5] != "" {
		exponent += "e-2"
	}
	value, err := strconv.ParseFloat(sign+digits+exponent, 64)
	return amount{
		value: value, unit: m[2] + m[5], exponent: m[4] != "",
		digits: len(strings.Trim(strings.Replace(digits, ".", "", 1), "0")), padded: len(digits) > 1 && digits[0] == '0' && digits[1] != '.',
	}, err == nil
}

// sameAmount allows for the 15 digits that a spreadsheet holds, and for the 6 or more that it shows of a long number.
func sameAmount(was string, now Cell) bool {
	a, wasAmount := readAmount(was)
	b, isAmount := readAmount(now.Text)
	if !wasAmount || !isAmount || b.padded || now.Kind != Number && (a.unit != b.unit || b.digits > 15) {
		return false
	}
	shown := 15
	if now.Kind == Plain && (b.exponent || len(now.Text) >= 10 && strings.Contains(now.Text, ".")) {
		shown = min(max(b.digits, 6), shown)
	}
	lastPlace := math.Pow(10, math.Floor(math.Log10(math.Abs(b.value)))-float64(shown-1))
	return a.value == b.value || a.digits > shown && math.Abs(a.value-b.value) < lastPlace
}

// momentLayouts has the forms in which spreadsheets read and write dates and times, the commonest first.
var momentLayouts = sync.OnceValue(func() (layouts []string) {
	clocks := []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}
	for _, date := range strings.Fields("2006-1-2 1/2/2006 2/1/2006 1/2/06 2/1/06 2006/1/2 2.1.2006 2.1.06 2-1-2006") {
		layouts = append(layouts, date)
		for _, clock := range clocks {
			layouts = append(layouts, date+" "+clock)
		}
	}
	return append(append(layouts, clocks...), "2006-1-2T15:04:05", "2006-1-2T15:04", "1/2", "2/1", "1-2", "2-1", "2-Jan")
})

// sameMoment allows for a year that was added and for seconds that were dropped.
// Two texts in one layout that say different things are an edit, even if another layout would reconcile them.
func sameMoment(was, now string) bool {
	var before, after []time.Time
	for _, layout := range momentLayouts() {
		a, errA := time.Parse(layout, was)
		b, errB := time.Parse(layout, now)
		if errA == nil && errB == nil {
			return a.Equal(b)
		} else if errA == nil {
			before = append(before, a)
		} else if errB == nil {
			after = append(after, b)
		}
	}
	for _, a := range before {
		for _, b := range after {
			if a.Year() == 0 {
				b = b.AddDate(-b.Year(), 0, 0)
			}
			if a.Equal(b) || a.Truncate(time.Minute).Equal(b) {
				return true
			}
		}
	}
	return false
}
