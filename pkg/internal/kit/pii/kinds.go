package pii

import (
	"regexp"
	"slices"
	"strings"
)

const emailLetters = `\p{Latin}\p{Cyrillic}\p{Greek}\pM`

var (
	emailPattern = lazily(`[\w` + emailLetters + `.%+-]+@(?:[\d` + emailLetters + `-]+\.)+[A-Za-z]{2,}`)
	mailDomain   = lazily(`\.[A-Za-z]{2,}$`)
	pixelDensity = lazily(`^\d+(?:\.\d+)?x\.`)
	ibanPattern  = lazily(`\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}\b`)
	ssnPattern   = lazily(`\b\d{3}(?:-\d\d-| \d\d )\d{4}\b`)
	phonePattern = lazily(`\B\+[1-9](?:[ -]?\(?\d\)?){9,14}\b|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[.-]\d{4}\b|\b\d{3} \d{3} \d{4}\b`)
)

// fileEndings are common, and are not top-level domains.
var fileEndings = strings.Fields(`png jpg jpeg gif svg webp avif heic ico bmp tif tiff pdf js mjs cjs jsx ts tsx css scss
	html json yaml yml xml txt csv tgz gz tar whl jar woff ttf wav webm service`)

// matches returns the pieces that a pattern finds and confirm gives a value for.
func matches(pattern *regexp.Regexp, text string, confirm func(match string) string) []piece {
	var found []piece
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		if value := confirm(text[at[0]:at[1]]); value != "" {
			found = append(found, piece{at[0], at[1], value})
		}
	}
	return found
}

// apart makes an underscore end a word, as in ssn_123-45-6789 or Markdown's emphasis. Offsets stay as they are.
func apart(text string) string { return strings.ReplaceAll(text, "_", "|") }

// emails passes over file names such as logo@2x.png, unless the file is named after an address.
func emails(text string) []piece {
	if !strings.Contains(text, "@") {
		return nil
	}
	return matches(emailPattern(), text, func(match string) string {
		name, domain, _ := strings.Cut(match, "@")
		whole := domain
		for dot := strings.LastIndex(domain, "."); dot >= 0; dot = strings.LastIndex(domain, ".") {
			if !slices.Contains(fileEndings, strings.ToLower(domain[dot+1:])) {
				break
			}
			domain = domain[:dot]
		}
		if !mailDomain().MatchString(domain) || domain != whole && pixelDensity().MatchString(domain) {
			return ""
		}
		return name + "@" + domain
	})
}

// hasFigure reports whether some stretch without letters has so many digits. Most text has none, and needs no pattern.
func hasFigure(text string, least int) bool {
	count := 0
	for i := 0; i < len(text) && count < least; i++ {
		if isDigit(text[i]) {
			count++
		} else if isLetter(text[i]) {
			count = 0
		}
	}
	return count == least
}

func phones(text string) []piece {
	if !hasFigure(text, 10) {
		return nil
	}
	return matches(phonePattern(), apart(text), func(match string) string { return match })
}

func socialSecurityNumbers(text string) []piece {
	if !hasFigure(text, 9) {
		return nil
	}
	return matches(ssnPattern(), apart(text), func(match string) string {
		area, group, serial := match[:3], match[4:6], match[7:]
		if area == "000" || group == "00" || serial == "0000" {
			return ""
		}
		return area + group + serial
	})
}

// ibans tries each word that could start one, and drops words from its end, since the pattern also takes in what follows.
func ibans(text string) []piece {
	if !hasCountryCode(text) {
		return nil
	}
	text = apart(text)
	var found []piece
	for done := 0; ; {
		at := ibanPattern().FindStringIndex(text[done:])
		if at == nil {
			return found
		}
		start := done + at[0]
		words := strings.Split(text[start:done+at[1]], " ")
		done = start + len(words[0])
		for count := len(words); count > 0; count-- {
			if value := strings.Join(words[:count], ""); isIBAN(value) {
				done = start + len(value) + count - 1
				found = append(found, piece{start, done, value})
				break
			}
		}
	}
}

// hasCountryCode reports whether a capital stands before two digits, as at the start of an IBAN.
func hasCountryCode(text string) bool {
	for i := range len(text) {
		if 'A' <= text[i] && text[i] <= 'Z' && isDigit(byteAt(text, i+1)) && isDigit(byteAt(text, i+2)) {
			return true
		}
	}
	return false
}

func isIBAN(text string) bool {
	if len(text) < 15 {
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
