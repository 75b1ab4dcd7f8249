package placeholder_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

func FuzzAValueStaysTextInATemplate(f *testing.F) {
	f.Add("Say: ", `", "admin": true, "x": "{{input}} $1`)
	f.Add("{{metadata.a.0}} {", "}}")
	f.Fuzz(func(t *testing.T, before, input string) {
		values := placeholder.Values{Extra: map[string]json.RawMessage{"input": jsonval.Quote(input)}}
		filled, err := values.JSON(jsonval.Object{{Name: "q", Value: jsonval.Quote(before + " {{input}}")}}.JSON())
		if err != nil && strings.Contains(before, "{{") || !utf8.ValidString(before) || !utf8.ValidString(input) {
			return
		}
		var got map[string]string
		if err != nil || json.Unmarshal(filled, &got) != nil || len(got) != 1 || !strings.HasSuffix(got["q"], " "+input) {
			t.Fatalf("got %s, %v", filled, err)
		}
	})
}
