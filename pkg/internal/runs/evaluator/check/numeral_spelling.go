package check

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"evalgate/pkg/internal/kit/text"
)

// groupSpace stands for each of the spaces that typesetters put between thousands.
const groupSpace = "\u00a0"

const superscripts = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// markup pairs what LaTeX, HTML and Markdown put in and around numbers with its plain spelling.
var markup = [][2]string{
	{`{,}`, ","}, {`\,`, groupSpace}, {`\!`, ""}, {`\ `, " "}, {`\$`, "$"}, {`\%`, "%"}, {`\-`, "-"},
	{`\times`, "×"}, {`\cdot`, "×"}, {`\boxed{`, ""}, {`\text{`, ""}, {`\textbf{`, ""}, {`\mathbf{`, ""},
	{`^\circ`, "°"}, {`^{\circ}`, "°"}, {"<sup>", "^"}, {"<b>", ""}, {"</b>", ""}, {"<strong>", ""}, {"</strong>", ""},
	{"&minus;", "−"}, {"&nbsp;", groupSpace}, {"__", ""}, {"`", ""},
}

var latexFraction = lazily(`^\\[dt]?frac(?:\{(-?\d+)\}\{(\d+)\}|(\d)(\d))`)

// respell gives the parts of numbers one spelling each: 2½ becomes "2 1/2", 10³ becomes 10^3, and emphasis goes.
// origins has the offset in written that each byte came from, and then written's length.
func respell(written string) (plain string, origins []int) {
	var out strings.Builder
	origins = make([]int, 0, len(written)+1)
	for at := 0; at < len(written); {
		spelled, size := respellNext(out.String(), written[at:])
		out.WriteString(spelled)
		for len(origins) < out.Len() {
			origins = append(origins, at)
		}
		at += size
	}
	return out.String(), append(origins, len(written))
}

// respellNext spells the start of rest, and says how many bytes that took.
func respellNext(before, rest string) (spelled string, size int) {
	r, size := utf8.DecodeRuneInString(rest)
	if strings.ContainsRune("{\\^<&_`", r) {
		for _, pair := range markup {
			if strings.HasPrefix(rest, pair[0]) {
				return pair[1], len(pair[0])
			}
		}
	}
	fraction := func(spelled string) string {
		if endsInDigit(before) {
			return " " + spelled
		}
		return spelled
	}
	switch {
	case r == '\\':
		if parts := latexFraction().FindStringSubmatch(rest); parts != nil {
			return fraction(parts[1] + parts[3] + "/" + parts[2] + parts[4]), len(parts[0])
		}
	case r == '*':
		return respellStars(before, rest)
	case r < utf8.RuneSelf:
	case strings.ContainsRune(superscripts, r):
		size = len(rest) - len(strings.TrimLeft(rest, superscripts))
		return "^" + norm.NFKC.String(rest[:size]), size
	case text.Invisible(r):
		return "", size
	case unicode.IsDigit(r):
		return string(text.Digit(r)), size
	case strings.ContainsRune("\u00a0\u2007\u2009\u202f", r):
		return groupSpace, size
	case unicode.Is(unicode.No, r) && strings.Contains(norm.NFKC.String(string(r)), "⁄"):
		return fraction(strings.ReplaceAll(norm.NFKC.String(string(r)), "⁄", "/")), size
	case strings.ContainsRune("⁄∕", r):
		return "/", size
	case r == '٫':
		return ".", size
	case r == '٬':
		return ",", size
	case !strings.ContainsRune("—―，：", r) && (unicode.In(r, unicode.Pd, unicode.Zs) || '！' <= r && r <= '～' || r == '’'):
		return text.Plain(string(r)), size
	}
	return rest[:size], size
}

// respellStars tells arithmetic, which has a digit on both sides, from emphasis.
func respellStars(before, rest string) (spelled string, size int) {
	after := strings.TrimLeft(rest, "*")
	size = len(rest) - len(after)
	before, spaceBefore := strings.CutSuffix(before, " ")
	after, spaceAfter := strings.CutPrefix(after, " ")
	switch {
	case spaceBefore != spaceAfter || !endsInDigit(before) || !startsWithDigit(strings.TrimPrefix(after, "-")):
		return "", size
	case size == 2:
		return "^", size
	}
	return "×", size
}

func endsInDigit(text string) bool     { return text != "" && startsWithDigit(text[len(text)-1:]) }
func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }
