package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/store"
)

// formats are the functions that templates call.
func formats() template.FuncMap {
	return template.FuncMap{
		"count": count, "percent": percent, "readable": readable, "clip": shorten, "sentence": sentence, "link": link,
		"standing": standing, "measured": measured, "bands": bands, "split": strings.Fields,
		"plural": func(n int, noun string) string {
			if n != 1 {
				noun += "s"
			}
			return count(n) + " " + noun
		},
		"when":     func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04") },
		"millis":   func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond },
		"interval": func(bounds [2]float64) string { return percent(bounds[0]) + " to " + percent(bounds[1]) },
		"share":    func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
		"next":     func(i int) int { return i + 1 },
		"words":    func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"short":    shortID,
		"lines":    func(text string) int { return min(strings.Count(text, "\n")+1+len(text)/90, 16) },
		"value":    func(number *float64) string { return strconv.FormatFloat(*number, 'g', 4, 64) },
		"indented": indented, "once": onceField, "sides": compareValues, "pathLabel": pathLabel,
		"digest":   func(text string) string { return store.Sum([]byte(text))[:16] },
		"worded":   func(p fault.Problem) fault.Problem { return p.Worded(labelOf) },
		"reworded": withoutCommands,
		"formats":  sheet.Formats,
		"escaped":  url.QueryEscape,
	}
}

// shortID returns the part of a run's id that tells it from its neighbours.
func shortID(run string) string { return run[strings.LastIndexByte(run, '-')+1:] }

// count groups a number's digits in threes.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// percent shows 100% only when nothing failed.
func percent(rate float64) string {
	tenths := math.Round(1000 * rate)
	if rate < 1 {
		tenths = min(tenths, 999)
	}
	return strconv.FormatFloat(tenths/10, 'f', -1, 64) + "%"
}

// readable returns a JSON string's text, and any other value indented.
func readable(value json.RawMessage) string {
	if jsonval.Kind(value) == '"' {
		return jsonval.Text(value)
	}
	return indented(value)
}

func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return out.String()
}

// shorten takes its text last, as a template's pipeline gives it.
func shorten(most int, whole string) string { return text.Clip(whole, most) }

// sentence gives a message its capital letter, unless it starts with a name.
func sentence(message string) string {
	word, _, _ := strings.Cut(message, " ")
	if message == "" || strings.ContainsAny(word, "_@-.[") {
		return message
	}
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + message[size:]
}

// standing is a run's verdict once it has completed, and otherwise its status.
func standing(run eval.Run) string {
	if run.Status == eval.Completed {
		return string(run.Verdict)
	}
	return string(run.Status)
}
