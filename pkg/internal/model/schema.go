package model

import (
	"encoding/json"
	"fmt"

	"evalgate/pkg/internal/kit/jsonval"
)

// Schema is a JSON Schema of an answer, in the small part of the language that all servers know.
type Schema struct {
	JSON json.RawMessage
	// Open reports that some object in it may have any keys, which OpenAI's strict mode cannot express.
	Open bool
}

// Field is a key of an object.
type Field struct {
	Name   string
	Schema Schema
}

// The schemas without parts.
var (
	String    = Schema{JSON: json.RawMessage(`{"type":"string"}`)}
	Integer   = Schema{JSON: json.RawMessage(`{"type":"integer"}`)}
	Number    = Schema{JSON: json.RawMessage(`{"type":"number"}`)}
	Boolean   = Schema{JSON: json.RawMessage(`{"type":"boolean"}`)}
	AnyObject = Schema{JSON: json.RawMessage(`{"type":"object"}`), Open: true}
)

// OrNull allows null too.
func (s Schema) OrNull() Schema {
	return Schema{fmt.Appendf(nil, `{"anyOf":[%s,{"type":"null"}]}`, s.JSON), s.Open}
}

// OneOf allows these texts.
func OneOf(texts ...string) Schema {
	return Schema{JSON: fmt.Appendf(nil, `{"type":"string","enum":%s}`, jsonval.Encode(texts))}
}

// Whole allows the whole numbers from low to high.
func Whole(low, high int) Schema {
	return Schema{JSON: fmt.Appendf(nil, `{"type":"integer","minimum":%d,"maximum":%d}`, low, high)}
}

// List allows from least to most elements.
func List(element Schema, least, most int) Schema {
	return Schema{fmt.Appendf(nil, `{"type":"array","items":%s,"minItems":%d,"maxItems":%d}`, element.JSON, least, most), element.Open}
}

// Object requires these fields and no others. A model writes them in this order, so a reason can precede its verdict.
func Object(fields ...Field) Schema {
	var schema Schema
	var properties jsonval.Object
	var names []string
	for _, field := range fields {
		properties, names = properties.Set(field.Name, field.Schema.JSON), append(names, field.Name)
		schema.Open = schema.Open || field.Schema.Open
	}
	schema.JSON = fmt.Appendf(nil, `{"type":"object","properties":%s,"required":%s,"additionalProperties":false}`,
		properties.JSON(), jsonval.Encode(names))
	return schema
}
