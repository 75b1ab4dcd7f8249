package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
)

// numberPattern has the sign and the digits as its groups. A hyphen right after a word or number is not a sign.
var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\B-|−)?\p{Sc}?((?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)(?:[eE][-+]?\d+\b)?)`)
})

// exactNumber reads a decimal without rounding. It returns nil for other text, and for a size that would cost too much.
func exactNumber(text string) *big.Rat {
	const mostDigits, mostExponentBytes = 400, 4
	digits, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(digits) > mostDigits || len(exponent) > mostExponentBytes || strings.Trim(digits, "+-.0123456789") != "" {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

// lastNumber returns the last number in text, as it is written and as a value, and how many numbers there are.
func lastNumber(text string) (written string, value *big.Rat, count int) {
	matches := numberPattern().FindAllStringSubmatch(text, -1)
	if matches == nil {
		return "", nil, 0
	}
	last := matches[len(matches)-1]
	if written = last[2]; last[1] != "" {
		written = "-" + written
	}
	return written, exactNumber(strings.ReplaceAll(written, ",", "")), len(matches)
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
	return c, c.compareReplies(func(want json.RawMessage, reply string) eval.Score {
		wantText, wanted, _ := lastNumber(jsonval.Text(want))
		if wanted == nil {
			return undecided("there is no number to compare with in %q", excerpt(jsonval.Text(want)))
		}
		gotText, got, count := lastNumber(reply)
		if got == nil {
			return failed("expected %s, and the reply has no number: %q", wantText, excerpt(reply))
		}
		gap, allowed := new(big.Rat).Sub(got, wanted), tolerance
		gap.Abs(gap)
		if gap.Sign() == 0 {
			return passed("the reply gives %s, as expected", gotText)
		}
		off := rounded(gap)
		if relative {
			onePercent := new(big.Rat).Quo(new(big.Rat).Abs(wanted), big.NewRat(100, 1))
			allowed = new(big.Rat).Mul(tolerance, onePercent)
			if wanted.Sign() != 0 {
				off = rounded(new(big.Rat).Quo(gap, onePercent)) + "%"
			}
		}
		score := decided(gap.Cmp(allowed) <= 0, "the reply gives %s, which is %s from the expected %s (tolerance %s)", gotText, off, wantText, written)
		if count > 1 && score.Outcome == eval.Fail {
			score.Reason += fmt.Sprintf("; it is the last of %d numbers, and `extract` can choose another", count)
		}
		return score
	})
}

func rounded(r *big.Rat) string { return new(big.Float).SetRat(r).Text('g', 4) }
