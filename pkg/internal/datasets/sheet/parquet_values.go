package sheet

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"evalgate/pkg/internal/kit/jsonval"
)

// leafValues has one occurrence of a node: the values of each of the leaves below it.
type leafValues [][]parquet.Value

func countLeaves(column *parquet.Column) (n int) {
	if column.Leaf() {
		return 1
	}
	for _, child := range column.Columns() {
		n += countLeaves(child)
	}
	return n
}

func (r *parquetRecords) object(group *parquet.Column, leaves leafValues) json.RawMessage {
	var object jsonval.Object
	for _, child := range group.Columns() {
		n := countLeaves(child)
		object = append(object, jsonval.Member{Name: child.Name(), Value: r.field(child, leaves[:n])})
		leaves = leaves[n:]
	}
	return object.JSON()
}

// field gives a repeated column as a list, and an absent one as null.
func (r *parquetRecords) field(column *parquet.Column, leaves leafValues) json.RawMessage {
	present := occurrences(column, leaves)
	switch {
	case column.Repeated():
		elements := make([]json.RawMessage, len(present))
		for i, occurrence := range present {
			elements[i] = r.value(column, occurrence)
		}
		return jsonval.Array(elements)
	case len(present) == 0:
		return json.RawMessage("null")
	}
	return r.value(column, leaves)
}

// occurrences splits a column's values where their repetition level says that it starts again.
func occurrences(column *parquet.Column, leaves leafValues) (all []leafValues) {
	if len(leaves) == 0 || leaves[0][0].DefinitionLevel() < column.MaxDefinitionLevel() {
		return nil
	}
	for leaf, values := range leaves {
		n, start := 0, 0
		for end := 1; end <= len(values); end++ {
			if end < len(values) && values[end].RepetitionLevel() > column.MaxRepetitionLevel() {
				continue
			}
			if leaf == 0 {
				all = append(all, make(leafValues, len(leaves)))
			}
			all[n][leaf] = values[start:end]
			n, start = n+1, end
		}
	}
	return all
}

func logicalType(column *parquet.Column) format.LogicalTypeValue {
	if logical := column.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// value takes lists and maps out of the groups in which Parquet wraps them.
func (r *parquetRecords) value(column *parquet.Column, leaves leafValues) json.RawMessage {
	if column.Leaf() {
		return r.scalar(column, leaves[0][0])
	}
	if len(column.Columns()) != 1 || !column.Columns()[0].Repeated() {
		return r.object(column, leaves)
	}
	wrapper := column.Columns()[0]
	switch logicalType(column).(type) {
	case *format.ListType:
		// Old writers repeat the element itself, and name a group of one field so as to say that.
		if len(wrapper.Columns()) != 1 || wrapper.Name() == "array" || wrapper.Name() == column.Name()+"_tuple" {
			return r.field(wrapper, leaves)
		}
		var elements []json.RawMessage
		for _, element := range occurrences(wrapper, leaves) {
			elements = append(elements, r.field(wrapper.Columns()[0], element))
		}
		return jsonval.Array(elements)
	case *format.MapType:
		var object jsonval.Object
		for _, entry := range occurrences(wrapper, leaves) {
			pair, _ := jsonval.Members(r.object(wrapper, entry))
			object = append(object, jsonval.Member{Name: jsonval.Text(pair[0].Value), Value: pair[len(pair)-1].Value})
		}
		return object.JSON()
	}
	return r.object(column, leaves)
}

func (r *parquetRecords) scalar(column *parquet.Column, v parquet.Value) json.RawMessage {
	switch logical := logicalType(column).(type) {
	case *format.DecimalType:
		return decimal(v, logical.Scale)
	case *format.DateType:
		return jsonval.Quote(time.Unix(int64(v.Int32())*24*60*60, 0).UTC().Format(time.DateOnly))
	case *format.TimeType:
		return jsonval.Quote(instant(integer(v), logical.Unit).Format("15:04:05.999999999"))
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return jsonval.Quote(instant(v.Int64(), logical.Unit).Format(time.RFC3339Nano))
		}
		return jsonval.Quote(instant(v.Int64(), logical.Unit).Format(localTime))
	case *format.IntType:
		if !logical.IsSigned && v.Kind() == parquet.Int32 {
			return strconv.AppendUint(nil, uint64(v.Uint32()), 10)
		} else if !logical.IsSigned {
			return strconv.AppendUint(nil, v.Uint64(), 10)
		}
	case *format.JsonType:
		if json.Valid(v.ByteArray()) {
			return append(json.RawMessage{}, v.ByteArray()...)
		}
	case *format.UUIDType:
		id := v.ByteArray()
		return jsonval.Quote(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	case *format.StringType, *format.EnumType:
		if utf8.Valid(v.ByteArray()) {
			return jsonval.Quote(string(v.ByteArray()))
		}
	}
	return r.physical(column, v)
}

const localTime = "2006-01-02T15:04:05.999999999"

// physical reads a value that has no logical type.
func (r *parquetRecords) physical(column *parquet.Column, v parquet.Value) json.RawMessage {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(nil, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(nil, integer(v), 10)
	case parquet.Float:
		return r.float(column, float64(v.Float()), 32)
	case parquet.Double:
		return r.float(column, v.Double(), 64)
	case parquet.Int96: // Spark's timestamp: nanoseconds into a Julian day
		const unixEpochDay = 2440588
		parts := v.Int96()
		day, nanoseconds := int64(parts[2])-unixEpochDay, int64(parts[1])<<32|int64(parts[0])
		return jsonval.Quote(time.Unix(day*24*60*60, nanoseconds).UTC().Format(localTime))
	}
	r.note(column.Path()[0] + " holds bytes, which were read as base64 text")
	return jsonval.Quote(base64.StdEncoding.EncodeToString(v.ByteArray()))
}

func (r *parquetRecords) float(column *parquet.Column, x float64, bits int) json.RawMessage {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		r.note(column.Path()[0] + " holds NaN or infinity, which JSON has no number for, so those values were read as text")
		return jsonval.Quote(strconv.FormatFloat(x, 'g', -1, bits))
	}
	written := jsonval.Encode(x)
	if bits == 32 {
		written = jsonval.Encode(float32(x))
	}
	if !strings.ContainsAny(string(written), ".e") {
		written = append(written, ".0"...) // so that the column stays a float
	}
	return written
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func instant(count int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(count).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(count).UTC()
	}
	return time.Unix(0, count).UTC()
}

// decimal writes every digit of the scale, so 1.50 stays 1.50.
func decimal(v parquet.Value, scale int32) json.RawMessage {
	unscaled := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		unscaled.SetInt64(integer(v))
	} else if digits := v.ByteArray(); unscaled.SetBytes(digits).BitLen() == 8*len(digits) && len(digits) > 0 { // two's complement
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	const widestScale = 76
	if scale < 0 || scale > widestScale {
		return fmt.Appendf(nil, "%se%d", unscaled, -int64(scale))
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return json.RawMessage(new(big.Rat).SetFrac(unscaled, divisor).FloatString(int(scale)))
}
