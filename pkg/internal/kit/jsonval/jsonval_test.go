package jsonval_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"evalgate/pkg/internal/kit/jsonval"
)

// rebuild takes a value wholly apart, and puts it together again.
func rebuild(raw json.RawMessage) json.RawMessage {
	if members, ok := jsonval.Members(raw); ok {
		for i := range members {
			members[i].Value = rebuild(members[i].Value)
		}
		return members.JSON()
	}
	if elements, ok := jsonval.Elements(raw); ok {
		for i := range elements {
			elements[i] = rebuild(elements[i])
		}
		return jsonval.Array(elements)
	}
	if jsonval.Kind(raw) == '"' {
		return jsonval.Quote(jsonval.Text(raw))
	}
	return raw
}

func FuzzAValueSurvivesBeingTakenApart(f *testing.F) {
	f.Add([]byte(` {"b": [1.50, -0, 9007199254740993, 1E+2], "\u0061": {"": "<\n\ud83d\ude00>"}, "c": null} `))
	f.Add([]byte(`{"a":1,"a":2}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		compact, err := jsonval.Compact(raw)
		if err != nil {
			return
		}
		decode := func(raw []byte) (value any) {
			decoder := json.NewDecoder(bytes.NewReader(raw))
			decoder.UseNumber()
			if err := decoder.Decode(&value); err != nil {
				t.Fatalf("%s: %v", raw, err)
			}
			return value
		}
		if want := decode(raw); !reflect.DeepEqual(decode(compact), want) || !reflect.DeepEqual(decode(jsonval.Sorted(compact)), want) {
			t.Fatalf("%s became %s, and sorted %s", raw, compact, jsonval.Sorted(compact))
		}
		if again := rebuild(compact); !bytes.Equal(again, compact) {
			t.Fatalf("%s became %s", compact, again)
		}
	})
}
