package check

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// The grammar of a number, in respelled text.
const (
	gap     = `[ \x{a0}]?`
	integer = `(?:\d{1,3}(?:[,'_\x{a0}]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)`
	decimal = `(?:` + integer + `(?:\.\d+)?|\B\.\d+)`
	// currency may stand between a sign and its digits.
	currency = `(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD)` + gap
	// foreignScales are not read, since those languages also swap the comma and the point.
	foreignScales = `tausend|millionen|milliarden?|milliards?|mrd|mille|millón|millones|milhão|milhões|milione|milioni|miliard[oi]|miljoen|miljard`
)

var (
	numeralPattern = lazily(`(?:(?P<whole>` + integer + `)(?:[ \x{a0}-]| and )(?P<part>\d+)/(?P<parts>\d+)` +
		`|(?P<decimal>` + decimal + `)(?:[eE](?P<exponent>[-+−]?\d+))?(?: ?/ ?(?P<divisor>` + decimal + `))?)` +
		`(?:(?P<ten>` + gap + `[×x·]` + gap + `10)? ?\^ ?(?:(?P<power>[-+−]?\d+)|[{(](?P<bracketed>[-+−]?\d+)[})]))?`)

	// These match the text that stands just before the digits.
	unitPower    = lazily(`(?:[\pL)] ?\^[{(]?[-−]?)$`)
	squareUnit   = lazily(`\d ?(?:[ckm]?m|ft)$`)
	currencyMark = lazily(currency + `$`)
	minus        = lazily(`(?:(?:^|[^0-9A-Za-z%)\]-])-|(?:^|[^\d ]|\D )− ?|= ?- |(?:^|[^\d ]|\D )(?i:\bminus )|(?i:\bnegative )|负|零下)` +
		`(?:` + currency + `)?$`)
	oddStart = lazily(`(?:(?:^|[\s:=(])[—―](?:` + currency + `)?|\d−|(?:√|∛|sqrt|frac)[^\s=]*|[π})] ?/ ?|分之|\^ ?[{(]?[-−]?)$`)

	// These match the text that follows them.
	scaleWord = lazily(`^[ \x{a0}-]?(?:(?i:(hundred|thousand|million|billion|trillion|quadrillion|dozen|lakh|crore)s?` +
		`|(bn|bln|mn|mln|mio|tn|grand))\b|([十百千万萬亿億]))`)
	scaleLetter = lazily(`^(` + gap + `)(MM|[kKmMbBT])\b`)
	metricUnit  = lazily(`^ ?(?:千[克米瓦卡焦帕赫]|百分)`)
	oddEnd      = lazily(`^` + gap + `(?:\^|π|√|\\pi\b|\\sqrt|\\[dt]?frac|/ ?[-−√π\\(]|[万萬亿億]?[一二三四五六七八九半]?分之|` +
		`(?i:(?:squared|cubed|factorial|to the power|mil|mill|and (?:a|one|two|three)[ -](?:half|third|quarter)s?|` +
		`halves|thirds|fourths|fifths|eighths|tenths|hundredths|thousandths|millionths|` + foreignScales + `)\b)|млн|млрд|тыс|миллион|[천만억兆])`)
)

var scales = map[string]int64{
	"dozen": 12, "hundred": 100, "thousand": 1e3, "grand": 1e3, "k": 1e3, "lakh": 1e5, "crore": 1e7,
	"million": 1e6, "mn": 1e6, "mln": 1e6, "mio": 1e6, "m": 1e6, "mm": 1e6, "billion": 1e9, "bn": 1e9, "bln": 1e9, "b": 1e9,
	"trillion": 1e12, "tn": 1e12, "t": 1e12, "quadrillion": 1e15,
	"十": 10, "百": 100, "千": 1e3, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8,
}

// numeral is one number of a text, with its sign, fraction, power and scale.
type numeral struct {
	// span is where it stands in the text as written.
	span
	written string
	// value is nil if the number could not be read whole, or could be read in two ways.
	value *big.Rat
}

// numerals is the numbers of a text. Each is read only when it is asked for.
type numerals struct {
	written, plain string
	origins        []int
	// digits is where each number's digits are in plain.
	digits []span
}

func findNumerals(written string) numerals {
	n := numerals{written: written}
	n.plain, n.origins = respell(written)
	for _, at := range numeralPattern().FindAllStringIndex(n.plain, -1) {
		found := span{at[0], at[1]}
		if strings.HasSuffix(n.plain[:found.start+1], "..") { // an ellipsis, and not a decimal point
			found.start++
		}
		before, digits := n.before(found.start), n.plain[found.start:found.end]
		isUnit := strings.Contains(before, "^") && unitPower().MatchString(before) && !strings.Contains(before, ")^") ||
			(digits == "2" || digits == "3") && squareUnit().MatchString(before)
		if !isUnit {
			n.digits = append(n.digits, found)
		}
	}
	return n
}

// before returns enough of the text before an offset to hold a sign or a currency.
func (n numerals) before(at int) string { return n.plain[max(0, at-32):at] }

// lastIn returns the last number that has digits in a stretch of the written text.
func (n numerals) lastIn(stretch span) (numeral, bool) {
	for i, digits := range slices.Backward(n.digits) {
		if n.origins[digits.start] < stretch.end && n.origins[digits.end] > stretch.start {
			return n.read(i), true
		}
	}
	return numeral{}, false
}

func (n numerals) read(i int) numeral {
	start, end := n.digits[i].start, n.digits[i].end
	before := n.before(start)
	value := valueOf(n.plain[start:end])
	scale, size := scaleOf(n.plain[end:], currencyMark().MatchString(before))
	end += size
	odd := oddEnd().FindString(n.plain[end:])
	end += len(odd)
	whole := value != nil && scale != nil && odd == "" && !oddStart().MatchString(before)
	first, last := i, i
	for first > 0 && i-first < mostJoined && n.joined(first-1) {
		first--
	}
	for last+1 < len(n.digits) && last-i < mostJoined && n.joined(last) {
		last++
	}
	start, end = n.digits[first].start, max(end, n.digits[last].end)
	negative := minus().MatchString(before)
	found := numeral{span: span{n.origins[start], n.origins[end]}, written: n.plain[start:end]}
	if negative && first == i {
		found.written = "-" + found.written
		found.start = n.origins[max(0, start-len(currencyMark().FindString(before))-1)]
	}
	if whole && first == last {
		if found.value = value.Mul(value, scale); negative {
			value.Neg(value)
		}
	}
	return found
}

// mostJoined bounds how much of a run of joined numbers a reason shows.
const mostJoined = 8

// joined reports that a number and the next are parts of one thing that the grammar does not cover: 1,5 or 3:30,
// a date, a version, 1 500 or "1 million 500 thousand".
func (n numerals) joined(i int) bool {
	between := func(i int) string {
		if i < 0 || i+1 >= len(n.digits) {
			return "none"
		}
		return n.plain[n.digits[i].end:n.digits[i+1].start]
	}
	left, right := n.plain[n.digits[i].start:n.digits[i].end], n.plain[n.digits[i+1].start:n.digits[i+1].end]
	switch text := between(i); text {
	case "", ",", ".", ":", "/", "'", "_", "·", " point ", " over ":
		return true
	case "-":
		return between(i-1) == "-" || between(i+1) == "-" // a single hyphen makes a range, which is two numbers
	case " ", groupSpace, "，":
		thousands := len(right) >= 3 && strings.Trim(right[:3], "0123456789") == "" && !startsWithDigit(right[3:])
		fraction := strings.Contains(right, "/")
		return fraction || thousands && (len(left) <= 3 || strings.Contains(left, "."))
	default:
		rest := text
		for word := scaleWord().FindString(rest); word != ""; word = scaleWord().FindString(rest) {
			rest = rest[len(word):]
		}
		oneLetter := len(text) == 1 && hasWords(text)
		return oneLetter || rest != text && slices.Contains([]string{"", " ", " and ", "零"}, rest)
	}
}

// scaleOf reads the words or the letter that multiply a number, and says how many bytes they take. It is nil for a
// letter that may be a unit instead, as in 5m. After a currency it cannot be.
func scaleOf(after string, money bool) (scale *big.Rat, size int) {
	const mostWords = 3
	scale = big.NewRat(1, 1)
	for range mostWords {
		word := scaleWord().FindStringSubmatch(after[size:])
		if word == nil || metricUnit().MatchString(after[size:]) {
			break
		}
		scale.Mul(scale, big.NewRat(scales[strings.ToLower(word[1]+word[2]+word[3])], 1))
		size += len(word[0])
	}
	found := scaleLetter().FindStringSubmatch(after)
	if size > 0 || found == nil {
		return scale, size
	}
	spaced, letter := found[1] != "", found[2]
	switch {
	case money || !spaced && strings.Contains("kKM", letter):
		return big.NewRat(scales[strings.ToLower(letter)], 1), len(found[0])
	case spaced && strings.Contains("mbT", letter):
		return scale, 0
	}
	return nil, len(found[0])
}

// valueOf reads a match of numeralPattern. It is nil for one that makes no sense, or is too large to work out.
func valueOf(digits string) *big.Rat {
	plain := strings.NewReplacer(",", "", "'", "", "_", "", groupSpace, "", "−", "-")
	groups := numeralPattern().FindStringSubmatch(digits)
	group := func(name string) string { return plain.Replace(groups[numeralPattern().SubexpIndex(name)]) }
	power := group("power") + group("bracketed")
	value := exactNumber(cmp.Or(group("part"), group("decimal")) + "e" + cmp.Or(group("exponent"), "0"))
	divisor := exactNumber(cmp.Or(group("parts"), group("divisor"), "1"))
	whole := exactNumber(cmp.Or(group("whole"), "0"))
	if value == nil || divisor == nil || whole == nil || divisor.Sign() == 0 {
		return nil
	}
	value.Quo(value, divisor)
	improper := group("whole") != "" && value.Cmp(big.NewRat(1, 1)) >= 0
	value.Add(value, whole)
	switch {
	case improper, len(group("part")) == 3: // 1 100/300 may be a mixed number or 1100/300
		return nil
	case power == "":
		return value
	case group("ten") != "":
		if scale := exactNumber("1e" + power); scale != nil {
			return value.Mul(value, scale)
		}
		return nil
	case strings.Contains(digits, "/"):
		return nil
	}
	return raised(value, power)
}

func raised(base *big.Rat, power string) *big.Rat {
	const mostBits = 1 << 14
	exponent, err := strconv.ParseInt(power, 10, 16)
	size := big.NewInt(max(exponent, -exponent))
	if err != nil || base.Sign() == 0 || int64(base.Num().BitLen()+base.Denom().BitLen())*size.Int64() > mostBits {
		return nil
	}
	result := new(big.Rat).SetFrac(new(big.Int).Exp(base.Num(), size, nil), new(big.Int).Exp(base.Denom(), size, nil))
	if exponent < 0 {
		result.Inv(result)
	}
	return result
}
