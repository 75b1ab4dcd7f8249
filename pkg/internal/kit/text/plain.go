package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Plain spells text with the ordinary character in place of each that looks like it: straight quotes, hyphens, spaces,
// ASCII digits and composed accents. Characters that do not show are dropped.
func Plain(text string) string {
	if IsASCII(text) {
		return text
	}
	plain, _ := PlainWithOrigins(text)
	return norm.NFC.String(plain)
}

// PlainWithOrigins is Plain, but for composing accents. origins has the offset in text that each byte came from,
// and then text's length.
func PlainWithOrigins(text string) (plain string, origins []int) {
	var out strings.Builder
	origins = make([]int, 0, len(text)+1)
	wordEnd, latin := 0, false
	for at, r := range text {
		if at >= wordEnd {
			wordEnd, latin = word(text, at)
		}
		if twin, ok := latinTwins[r]; ok && latin {
			r = twin
		}
		out.WriteString(plainRune(r))
		for len(origins) < out.Len() {
			origins = append(origins, at)
		}
	}
	return out.String(), append(origins, len(text))
}

// IsASCII reports whether text has no other characters.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// word finds the end of the word at an offset, and whether it has a Latin letter. Only then is a Cyrillic "о" a disguise.
func word(text string, at int) (end int, latin bool) {
	for i, r := range text[at:] {
		if !unicode.IsLetter(r) && !Invisible(r) {
			return at + i, latin
		}
		latin = latin || unicode.Is(unicode.Latin, r)
	}
	return len(text), latin
}

var latinTwins = func() map[rune]rune {
	const others, latin = "аеорсухіјѕԁһАВЕКМНОРСТХІЈЅοινΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeopcyxijsdhABEKMHOPCTXIJSoivABEZHIKMNOPTYX"
	twins := map[rune]rune{}
	for i, r := range []rune(others) {
		twins[r] = rune(latin[i])
	}
	return twins
}()

// Invisible reports whether a character takes no room, as a zero-width space or a soft hyphen does.
func Invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Digit returns the ASCII form of a decimal digit of any script.
func Digit(r rune) rune {
	zero := r
	for unicode.IsDigit(zero - 1) { // Unicode keeps digits in runs of ten, from zero
		zero--
	}
	return '0' + (r-zero)%10
}

func plainRune(r rune) string {
	switch {
	case r < utf8.RuneSelf:
		return string(r)
	case Invisible(r):
		return ""
	case unicode.IsDigit(r):
		return string(Digit(r))
	case unicode.Is(unicode.Pd, r) || strings.ContainsRune("−⁃˗", r):
		return "-"
	case unicode.Is(unicode.Zs, r):
		return " "
	case strings.ContainsRune("‘’‚‛ʼʹ′´", r):
		return "'"
	case strings.ContainsRune("“”„‟″", r):
		return `"`
	}
	return norm.NFKC.String(string(r))
}
