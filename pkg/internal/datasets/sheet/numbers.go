package sheet

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// numbers turns a workbook's numbers into cells. A style's format matters only if it shows a date or leading zeros.
type numbers struct {
	styles   []int
	formats  map[int]string
	date1904 bool
}

func (n numbers) cell(value float64, style int) Cell {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return errorCell("#NUM!")
	}
	id := 0
	if style >= 0 && style < len(n.styles) {
		id = n.styles[style]
	}
	code, custom := n.formats[id]
	if !custom {
		code = builtInFormat(id)
	}
	const lastDay = 2958466 // of the year 9999
	symbols := formatSymbols(code)
	switch {
	case value < 0:
	case value < lastDay && strings.ContainsAny(symbols, "ydhms") && !strings.ContainsAny(symbols, "#?"):
		return Cell{n.date(value, symbols), Date}
	case len(code) > 1 && strings.Trim(code, "0") == "" && value == math.Trunc(value):
		return Cell{fmt.Sprintf("%0*.0f", len(code), value), Number}
	}
	return Cell{strconv.FormatFloat(value, 'f', -1, 64), Number}
}

// builtInFormat returns a code that is of the same sort as a built-in date or time format.
func builtInFormat(id int) string {
	switch {
	case id == 46:
		return "[h]"
	case id >= 18 && id <= 21 || id == 32 || id == 33 || id == 45 || id == 47:
		return "h"
	case id >= 14 && id <= 22 || id >= 27 && id <= 36 || id >= 50 && id <= 58:
		return "d"
	}
	return ""
}

// formatSymbols drops a format's literal text, colours and locales. Elapsed time is left as "[h".
func formatSymbols(code string) string {
	code = strings.ReplaceAll(strings.ToLower(code), "general", "")
	var symbols []byte
	for code != "" {
		first, rest := code[0], code[1:]
		switch first {
		case '"':
			_, rest, _ = strings.Cut(rest, `"`)
		case '[':
			var inside string
			if inside, rest, _ = strings.Cut(rest, "]"); inside != "" && strings.Trim(inside, "hms") == "" {
				symbols = append(symbols, "[h"...)
			}
		case '\\', '_', '*':
			rest = rest[min(len(rest), 1):]
		default:
			symbols = append(symbols, first)
		}
		code = rest
	}
	return string(symbols)
}

func (n numbers) date(serial float64, symbols string) string {
	const day = 24 * 60 * 60 * 1000
	milliseconds := int64(math.Round(serial * day))
	days, clock := int(milliseconds/day), time.UnixMilli(milliseconds%day).UTC()
	switch {
	case strings.Contains(symbols, "[h"):
		return fmt.Sprintf("%02d:%s", days*24+clock.Hour(), clock.Format("04:05.999"))
	case days == 0 && !strings.ContainsAny(symbols, "yd"):
		return clock.Format("15:04:05.999")
	}
	from := func(year int, month time.Month, day int) string {
		return time.Date(year, month, day+days, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	date := from(1899, time.December, 30)
	switch { // Excel's 1900 calendar has a 29 February that never was
	case n.date1904:
		date = from(1904, time.January, 1)
	case days < 60:
		date = from(1899, time.December, 31)
	case days == 60:
		date = "1900-02-29"
	}
	if milliseconds%day == 0 {
		return date
	}
	return date + clock.Format("T15:04:05.999")
}
