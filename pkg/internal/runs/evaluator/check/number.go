package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
)

// exactNumber reads a decimal without rounding. It returns nil for other text, and for a size that would cost too much.
func exactNumber(text string) *big.Rat {
	const mostDigits, mostExponentBytes = 10_000, 4
	digits, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(digits) > mostDigits || len(exponent) > mostExponentBytes || strings.Trim(digits, "+-.0123456789") != "" {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

// lastNumber returns the last number in the kept part of a match, and how many numbers that part has.
// It is an error for that number not to be readable, or for the pattern to have stopped in the middle of it.
func lastNumber(m match) (found numeral, count int, err error) {
	kept := findNumerals(m.text())
	if len(kept.digits) == 0 {
		return numeral{}, 0, nil
	}
	found = kept.read(len(kept.digits) - 1)
	if found.value == nil {
		return found, 0, fmt.Errorf("%q cannot be read as one number; ask for plain digits, or choose a part with `extract`", excerpt(found.written))
	}
	if m.text() == m.source {
		return found, len(kept.digits), nil
	}
	whole, ok := findNumerals(m.source).lastIn(span{m.kept.start + found.start, m.kept.start + found.end})
	same := whole.value != nil && whole.value.Cmp(found.value) == 0
	// A pattern that covers all of a number and keeps a part, as `(\d+)/10` does, means to.
	if ok && !same && (whole.start < m.whole.start || whole.end > m.whole.end) {
		return found, 0, fmt.Errorf("`extract` takes %s out of %q; make the pattern match all of the number", found.written, excerpt(whole.written))
	}
	return found, len(kept.digits), nil
}

// Number passes when the reply's number is near the value.
func Number(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := comparing(spec)
	written := cmp.Or(c.Tolerance, "0")
	amount, relative := strings.CutSuffix(written, "%")
	tolerance := exactNumber(strings.TrimSpace(amount))
	if tolerance == nil || tolerance.Sign() < 0 {
		return nil, fmt.Errorf("tolerance is %.40q; write an amount such as 0.01, or a share such as 2%%", written)
	}
	return c, c.compareReplies(func(want json.RawMessage, r reply) eval.Score {
		expected, _, err := lastNumber(allOf(jsonval.Text(want)))
		if err != nil {
			return undecided("the expected %v", err)
		} else if expected.value == nil {
			return undecided("there is no number to compare with in %q", excerpt(jsonval.Text(want)))
		}
		wantText, wanted := excerpt(expected.written), expected.value
		given, count, err := lastNumber(r.match)
		if err != nil {
			return undecided("%v", err)
		} else if count == 0 {
			return failed("expected %s, and the reply has no number: %q", wantText, excerpt(r.text()))
		}
		gotText, got := excerpt(given.written), given.value
		distance, allowed := new(big.Rat).Sub(got, wanted), tolerance
		distance.Abs(distance)
		if distance.Sign() == 0 {
			return passed("the reply gives %s, as expected", gotText)
		}
		off := rounded(distance)
		if relative {
			onePercent := new(big.Rat).Quo(new(big.Rat).Abs(wanted), big.NewRat(100, 1))
			allowed = new(big.Rat).Mul(tolerance, onePercent)
			if wanted.Sign() != 0 {
				off = rounded(new(big.Rat).Quo(distance, onePercent)) + "%"
			}
		}
		score := decided(distance.Cmp(allowed) <= 0, "the reply gives %s, which is %s from the expected %s (tolerance %s)", gotText, off, wantText, written)
		if count > 1 && score.Outcome == eval.Fail {
			score.Reason += fmt.Sprintf("; it is the last of %d numbers, and `extract` can choose another", count)
		}
		return score
	})
}

func rounded(r *big.Rat) string { return new(big.Float).SetRat(r).Text('g', 4) }
