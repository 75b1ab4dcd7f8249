package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
)

// constraints are the JSON Schema keywords that can refuse a value.
var constraints = strings.Fields(`$ref $dynamicRef $recursiveRef type enum const format allOf anyOf oneOf not if then else
	properties patternProperties additionalProperties unevaluatedProperties propertyNames required minProperties maxProperties
	dependencies dependentRequired dependentSchemas items prefixItems additionalItems unevaluatedItems contains minContains
	maxContains minItems maxItems uniqueItems pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)

// JSONSchema passes when the reply is JSON that fits the schema.
func JSONSchema(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &check{Evaluator: spec}
	schema, err := loadSchema(c.Schema)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("schema refers to %s, and nothing is fetched; copy it under $defs", outside.URL)
	} else if err != nil {
		return nil, fmt.Errorf("schema is not a valid JSON Schema: %w", err)
	}
	return c, c.eachReply(func(_ evaluator.Subject, _ int, reply string) eval.Score {
		compact, err := jsonval.Compact([]byte(reply))
		if err != nil {
			return failed("the reply is not JSON: %q", excerpt(reply))
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(compact))
		if err == nil {
			err = schema.Validate(document)
		}
		if err == nil {
			return passed("the reply fits the schema")
		}
		faults := strings.Split(err.Error(), "\n")
		faults = faults[min(1, len(faults)-1):] // the first line only names the schema
		for i := range faults {
			faults[i] = strings.TrimLeft(faults[i], " -")
		}
		return failed("the reply does not fit the schema: %s", listed(faults))
	})
}

func loadSchema(raw []byte) (*jsonschema.Schema, error) {
	const address = "evalgate:///schema.json"
	if jsonval.Kind(raw) == '"' { // JSON pasted into a YAML string
		raw = []byte(jsonval.Text(raw))
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%w; write the schema itself in the suite, since no file is read", err)
	}
	if err := checkKeywords(raw); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no scheme is loaded, not even file
	compiler.AssertFormat()
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

// checkKeywords looks at a schema's top level. JSON Schema ignores the keywords that it does not know, so a misspelt
// one, or an example of a reply in place of a schema, would pass any JSON.
func checkKeywords(schema json.RawMessage) error {
	keywords, _ := jsonval.Members(schema)
	constrains := len(keywords) == 0
	for _, keyword := range keywords {
		if slices.Contains(constraints, keyword.Name) {
			constrains = true
		} else if hint := text.Hint(keyword.Name, constraints); hint != "" && keyword.Name != "id" { // draft 4's $id
			return fmt.Errorf("%q is not a keyword%s", keyword.Name, hint)
		}
	}
	if !constrains {
		return errors.New("any JSON would fit it; write one such as {type: object, required: [total], properties: {total: {type: number}}}")
	}
	return nil
}
