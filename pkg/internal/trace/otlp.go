package trace

import (
	"encoding/json"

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

// addOTLP takes the spans and log records of an export request's resources.
func (set *Set) addOTLP(resources json.RawMessage) {
	for _, resource := range list(resources) {
		for _, raw := range list(pick(fields(resource), "scopeSpans", "scope_spans", "scopeLogs", "scope_logs")) {
			scope := fields(raw)
			for _, element := range list(pick(scope, "spans", "logRecords", "log_records")) {
				record := fields(element).Set("scope", scope.Get("scope"))
				set.add(parseRecord(record.Set("body", plain(record.Get("body")))))
			}
		}
	}
}
