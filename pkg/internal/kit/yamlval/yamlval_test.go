package yamlval_test

import (
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/yamlval"
	"evalgate/pkg/internal/tests/testenv"
)

func TestJSONComesBackFromYAMLUnchanged(t *testing.T) {
	pieces := rapid.OneOf(rapid.StringN(0, 2, -1), rapid.SampledFrom([]string{
		"a", " ", "\n", "\r", "\t", ": ", " #", "- ", "---", "<<", "null", "True", "no", "1e999", "0x1F", "~", "'", `"`, "\u2028", "\uFEFF", "\u0085",
	}))
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	literal := rapid.SampledFrom([]string{"null", "true", "-0", "1.50", "1e999", "1E+2", "12345678901234567890123", "{}", "[]"})
	testenv.Check(t, 2000, func(t *rapid.T) {
		values := jsonval.Array([]json.RawMessage{jsonval.Quote(text.Draw(t, "text")), json.RawMessage(literal.Draw(t, "literal"))})
		want := jsonval.Array([]json.RawMessage{jsonval.Object{{Name: text.Draw(t, "key"), Value: values}}.JSON()})
		written, err := yaml.Marshal(yamlval.Node(want))
		var document yaml.Node
		if err == nil {
			err = yaml.Unmarshal(written, &document)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, written)
		}
		got := yamlval.JSON("", document.Content[0], func(_ string, _ *yaml.Node, message string) { t.Fatal(message) })
		if string(got) != string(want) {
			t.Fatalf("got %s, want %s, from\n%s", got, want, written)
		}
	})
}
