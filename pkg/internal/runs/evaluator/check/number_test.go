package check_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/testenv"
)

func scoreReply(c compiled, expected, reply string) eval.Score {
	return c.Score(dataset.Scenario{Turns: []dataset.Turn{{Expected: expected}}}, replies(reply), nil)
}

func TestANumberIsReadWhole(t *testing.T) {
	c := mustCompile(t, "type: number")
	for reply, value := range map[string]string{
		"–5": "-5", "−5": "-5", "-**5**": "-5", "**-5**": "-5", "It is -$5.": "-5", "$-5": "-5", "minus 5": "-5", "－５": "-5",
		"1,500kg": "1500", "1,500 kg": "1500", "1'500": "1500", "1\u202f500": "1500", "1,50,000": "150000", `\boxed{1{,}500}`: "1500",
		"3/4": "0.75", "¾": "0.75", "2½": "2.5", "2 1/2 cups": "2.5", "-2½": "-2.5", `$\frac{3}{4}$`: "0.75", `-\dfrac{3}{4}`: "-0.75",
		"3 million": "3000000", "$5k": "5000", "$1.2bn": "1200000000", "$3M": "3000000", "2 dozen": "24", "3万": "30000",
		"1.5e3": "1500", "1.5 × 10^3": "1500", "1.5×10⁻³": "0.0015", "2^10": "1024", "10³": "1000", "2**3": "8",
		"12 m²": "12", "12 m^2": "12", "5 m": "5", "40%": "40", "the 3rd": "3", "٤٢": "42", "so...5": "5", "5 km/h": "5",
		"Steps:\n- 5": "5", "10 - 5": "5", "x=-5": "-5", "5千克": "5",
	} {
		expectScore(t, reply, scoreReply(c, value, reply), pass, "")
		expectScore(t, "expecting "+reply, scoreReply(c, reply, value), pass, "")
	}
}

func TestAPartOfANumberIsNeverUsed(t *testing.T) {
	c := mustCompile(t, "type: number")
	for reply, part := range map[string]string{
		"1,5": "5", "1.500,25": "25", "1 500": "500", "3:30": "30", "2026-01-02": "2", "1.2.3": "3", "12/25/2026": "2026", "5m": "5",
		"2 and a half": "2", "3 fifths": "3", "5 squared": "5", "√2": "2", "2π": "2", "1/0": "0", "1 million 500 thousand": "500000",
		"—5": "5", "1e999999999": "1", "9^99999": "9", "1 point 5": "5", "0x10": "10",
		"3 Millionen": "3", "3 millones": "3", "3 млн": "3", "3만": "3", "1.5 3/4": "0.75",
	} {
		expectScore(t, reply, scoreReply(c, part, reply), unknown, "cannot be read as one number")
	}
	narrow := mustCompile(t, `type: number, extract: 'costs \$(\d+)'`)
	for _, reply := range []string{"It costs $5k", "It costs $5,000", "It costs $5.99", "It costs $5 million"} {
		expectScore(t, reply, scoreReply(narrow, "5", reply), unknown, "make the pattern match all of the number")
	}
	expectScore(t, "a part by design", scoreReply(mustCompile(t, `type: number, extract: '(\d+)/10'`), "7", "I rate it 7/10"), pass, "")
}

// spelled is a number as a reply might write it.
type spelled struct {
	text  string
	value *big.Rat
	// mayRefuse marks a spelling that has two readings.
	mayRefuse bool
}

func drawMagnitude(t *rapid.T) spelled {
	whole := rapid.Int64Range(1, 9_999_999_999).Draw(t, "whole")
	separator := rapid.SampledFrom([]string{"", ",", "'", "_", "\u00a0", "\u202f", "{,}", `\,`, " "}).Draw(t, "separator")
	digits := fmt.Sprint(whole)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + separator + digits[at:]
	}
	n := spelled{digits, big.NewRat(whole, 1), separator == " "}
	add := func(text string, part, parts int64) {
		n.text += text
		n.value.Add(n.value, big.NewRat(part, parts))
	}
	switch cents := rapid.Int64Range(0, 99).Draw(t, "cents"); rapid.IntRange(0, 5).Draw(t, "form") {
	case 1:
		add(fmt.Sprintf(".%02d", cents), cents, 100)
	case 2:
		add(rapid.SampledFrom([]string{"¾", " ¾", " 3/4", " and 3/4", `\frac{3}{4}`}).Draw(t, "fraction"), 3, 4)
	case 3:
		n.text += fmt.Sprintf("/%d", cents+1)
		n.mayRefuse = n.mayRefuse || separator == "\u00a0" || separator == "\u202f" || separator == `\,` // or a mixed number
		n.value.Quo(n.value, big.NewRat(cents+1, 1))
	case 4:
		n.text += rapid.SampledFrom([]string{"e-2", "E-2", " × 10^-2", "×10⁻²", ` \times 10^{-2}`, " x 10^(-2)"}).Draw(t, "power")
		n.value.Quo(n.value, big.NewRat(100, 1))
	}
	return n
}

func drawNumber(t *rapid.T) spelled {
	n := drawMagnitude(t)
	scales := map[string]int64{"": 1, "k": 1e3, " thousand": 1e3, " million": 1e6, "M": 1e6, "bn": 1e9, " Billion": 1e9, "万": 1e4}
	scale := rapid.SampledFrom([]string{"", "", "", "k", " thousand", " million", "M", "bn", " Billion", "万"}).Draw(t, "scale")
	n.value.Mul(n.value, big.NewRat(scales[scale], 1))
	emphasis := rapid.SampledFrom([]string{"", "**", "*", "`", "__"}).Draw(t, "emphasis")
	sign := rapid.SampledFrom([]string{"", "", "-", "–", "−", "‑", "minus ", "negative "}).Draw(t, "sign")
	if sign != "" {
		n.value.Neg(n.value)
	}
	n.text = sign + rapid.SampledFrom([]string{"", "$", "€", "US$", "USD "}).Draw(t, "currency") + emphasis + n.text + emphasis + scale
	return n
}

func TestANumberIsReadAsItselfOrNotAtAll(t *testing.T) {
	c := mustCompile(t, "type: number")
	sentences := []string{"%s", "The answer is %s.", "Of 12 items, (%s)", "A: %s\n", "Total = %s units", "答案是%s。"}
	testenv.Check(t, 3000, func(t *rapid.T) {
		n := drawNumber(t)
		reply := fmt.Sprintf(rapid.SampledFrom(sentences).Draw(t, "sentence"), n.text)
		got := scoreReply(c, n.value.RatString(), reply)
		refused := got.Outcome == unknown && strings.Contains(got.Reason, "cannot be read")
		if got.Outcome != pass && (!n.mayRefuse || !refused) {
			t.Fatalf("%q is %s: %s", reply, n.value.RatString(), got.Reason)
		}
	})
}
