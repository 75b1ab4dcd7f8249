package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/fault"
)

var (
	// sentence matches a line of prose, markup or code, as against a column's heading.
	sentence = regexp.MustCompile(`^([#*<>/;%\\-].+|\[.*\])$|[.?!;{}。？！]$|=|: \S|\S\(|^(\S+\s+){6}`)
	// ruler matches the line under a heading in Markdown and its kin.
	ruler = regexp.MustCompile(`^:?[-=~+]{3,}:?$`)
)

// refuseProse refuses text that is no table. Any text at all splits into lines, which would make a table of one column.
// top has the header and the first rows below it.
func refuseProse(top []Row) error {
	sign := proseSign(top[0], top[1:])
	if sign == "" {
		return nil
	}
	return fault.New(fault.Invalid, "the file does not look like a table, as %s. The formats that are read are %s", sign, OneOf(Endings())).
		Advise("if it is a table, use %s for its headings, or %s if it has none", fault.Set("header_row", fmt.Sprint(top[0].Line)), noHeader)
}

// proseSign says what shows that the rows are no table, or returns "".
func proseSign(header Row, below []Row) string {
	isSentence := func(c Cell) bool { return sentence.MatchString(strings.TrimSpace(c.Text)) }
	ruled := len(below) > 0 && !slices.ContainsFunc(below[0].Cells, func(c Cell) bool {
		return !c.blank() && !ruler.MatchString(strings.TrimSpace(c.Text))
	})
	var misfits, indented int
	for _, row := range below {
		if len(row.Cells) < extent(header) || extent(row) > len(header.Cells) {
			misfits++
		}
		if text := row.Cells[0].Text; strings.HasPrefix(text, "  ") || strings.HasPrefix(text, "\t") {
			indented++
		}
	}
	single := len(header.Cells) == 1
	switch {
	case ruled && len(below) > 1:
		return fmt.Sprintf("line %d is a ruler, as in Markdown", below[0].Line)
	case slices.ContainsFunc(header.Cells, isSentence) && (single || 2*misfits > len(below)):
		return fmt.Sprintf("line %d is no heading", header.Line)
	case !single || isName(header.Cells[0].Text) || len(below) == 0:
		return ""
	case below[0].Line > header.Line+1 && strings.Contains(header.Cells[0].Text, " ") && !strings.Contains(header.Cells[0].Text, "\n"):
		return fmt.Sprintf("line %d stands apart like a title, above lines with no columns", header.Line)
	case 4*indented > len(below):
		return "its lines are indented, and have no columns"
	}
	return ""
}
