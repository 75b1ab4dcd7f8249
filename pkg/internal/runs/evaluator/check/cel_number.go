package check

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// celNumber gives a JSON number the first type that holds all of its digits, so that different numbers are never equal.
func celNumber(written string) ref.Val {
	const doubleDigits, exactWholes = 17, 1 << 53
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil {
		return types.Int(whole)
	}
	nearest, _ := strconv.ParseFloat(written, 64) // out of range gives an infinity
	exact := exactNumber(written)
	if exact == nil {
		return longNumber{written, nil}
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(written), "e")
	digits := len(strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0"))
	shortest := exactNumber(strconv.FormatFloat(nearest, 'e', -1, 64))
	large := math.Abs(nearest) >= exactWholes
	switch {
	case large && exact.IsInt() && exact.Num().IsInt64():
		return types.Int(exact.Num().Int64())
	case large && exact.IsInt() && exact.Num().IsUint64():
		return types.Uint(exact.Num().Uint64())
	case shortest != nil && shortest.Cmp(exact) == 0, !large && nearest != 0 && digits <= doubleDigits:
		return types.Double(nearest)
	}
	return longNumber{written, exact}
}

// longNumber is a number that none of CEL's types holds. It can be compared exactly, and converted.
type longNumber struct {
	written string
	// exact is nil for one that is too long even for that.
	exact *big.Rat
}

var longNumberType = types.NewObjectType("long_number", traits.ComparerType)

func (n longNumber) Type() ref.Type { return longNumberType }
func (n longNumber) Value() any     { return n.written }

func (n longNumber) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("%s has too many digits for a %s", excerpt(n.written), to)
}

func (n longNumber) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return longNumberType
	}
	return types.String(n.written).ConvertToType(to)
}

func (n longNumber) Equal(other ref.Val) ref.Val {
	long, isLong := other.(longNumber)
	return types.Bool(isLong && (long.written == n.written || n.Compare(other) == types.IntZero))
}

func (n longNumber) Compare(other ref.Val) ref.Val {
	var value *big.Rat
	switch other := other.(type) {
	case longNumber:
		value = other.exact
	case types.Int, types.Uint, types.Double:
		value = exactNumber(fmt.Sprint(other.Value()))
	}
	if n.exact == nil || value == nil {
		return types.NewErr("%s cannot be compared with a %s", excerpt(n.written), other.Type().TypeName())
	}
	return types.Int(n.exact.Cmp(value))
}
