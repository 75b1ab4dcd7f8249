package trace

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// attributes reads CloudWatch's flat map, or OTLP's list of keys and typed values.
func attributes(raw json.RawMessage) jsonval.Object {
	object := fields(raw)
	for _, element := range list(raw) {
		pair := fields(element)
		object = append(object, jsonval.Member{Name: text(pair, "key"), Value: plain(pair.Get("value"))})
	}
	return object
}

// plain turns an OTLP AnyValue into the JSON that it stands for.
func plain(raw json.RawMessage) json.RawMessage {
	typed := fields(raw)
	if len(typed) == 0 {
		return json.RawMessage("null")
	}
	switch value := typed[0].Value; typed[0].Name {
	case "intValue", "int_value":
		return jsonval.Encode(integer(typed, typed[0].Name))
	case "kvlistValue", "kvlist_value":
		return attributes(fields(value).Get("values")).JSON()
	case "arrayValue", "array_value":
		elements := list(fields(value).Get("values"))
		for i, element := range elements {
			elements[i] = plain(element)
		}
		return jsonval.Array(elements)
	default:
		return value
	}
}

// resourceKeys hold the content of an export request.
var resourceKeys = []string{"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}

// otlpRecords yields the spans and log records of an export request's resources, each with its scope.
func otlpRecords(resources json.RawMessage) iter.Seq[jsonval.Object] {
	return func(yield func(jsonval.Object) bool) {
		for _, resource := range list(resources) {
			for _, raw := range list(pick(fields(resource), "scopeSpans", "scope_spans", "scopeLogs", "scope_logs")) {
				scope := fields(raw)
				for _, element := range list(pick(scope, "spans", "logRecords", "log_records")) {
					if !yield(otlpRecord(fields(element), pick(scope, "scope"))) {
						return
					}
				}
			}
		}
	}
}

var idKeys = []string{"traceId", "trace_id", "spanId", "span_id", "parentSpanId", "parent_span_id"}

func otlpRecord(record jsonval.Object, scope json.RawMessage) jsonval.Object {
	for i, member := range record {
		if slices.Contains(idKeys, member.Name) && !jsonval.Absent(member.Value) {
			record[i].Value = jsonval.Quote(hexID(jsonval.Text(member.Value)))
		}
	}
	if scope != nil {
		record = record.Set("scope", scope)
	}
	return record.Set("body", plain(record.Get("body")))
}

// hexID returns an id in lower-case hexadecimal. OTLP's JSON allows either case, and protobuf's own JSON has base64.
func hexID(id string) string {
	if raw, err := base64.StdEncoding.DecodeString(id); err == nil && strings.HasSuffix(id, "=") {
		return hex.EncodeToString(raw)
	}
	return strings.ToLower(id)
}
