package gate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/deployment"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

func badParameters(format string, args ...any) error {
	return fault.New(fault.Invalid, "UserParameters: "+format, args...)
}

// parseParameters is strict, since a setting that was passed over would have the gate test something else.
func parseParameters(source string) (p deployment.GateParameters, err error) {
	const example = `{"dataset": "support", "suite": "release"}`
	var given map[string]json.RawMessage
	compact, err := jsonval.Compact([]byte(source))
	if err != nil {
		return p, badParameters("not valid JSON (%w); write an object such as %s", err, example)
	}
	if json.Unmarshal(compact, &given) != nil {
		return p, badParameters("write a JSON object such as %s", example)
	}
	texts := map[string]*string{
		"dataset": &p.Dataset, "suite": &p.Suite, "file": &p.File, "version": &p.Version, "agent": &p.Agent,
		"execution": &p.Execution, "pipeline": &p.Pipeline,
	}
	names := append(slices.Sorted(maps.Keys(texts)), "approve")
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, kind := strings.TrimSpace(jsonval.Text(given[name])), jsonval.Kind(given[name])
		switch {
		case name == "approve" && (value == "true" || value == "false"):
			p.Approve = value == "true"
		case name == "approve":
			return p, badParameters(`"approve" must be true or false`)
		case texts[name] == nil:
			return p, badParameters("unknown key %q%s; the keys are %s", name, text.Hint(name, names), strings.Join(names, ", "))
		case kind != '"' && kind != '0':
			return p, badParameters("%q must be text", name)
		case value == "" || strings.Contains(value, "#{"):
			return p, badParameters("%q is %q; check the pipeline variable that should fill it in, or leave the key out", name, value)
		default:
			*texts[name] = value
		}
	}
	return p, p.Validate()
}
