package check

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
)

// JSONSchema passes when the reply is JSON that fits the schema.
func JSONSchema(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &check{Evaluator: spec}
	schema, err := loadSchema(c.Schema)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("schema refers to %s, and nothing is fetched; copy it under $defs", outside.URL)
	} else if err != nil {
		return nil, fmt.Errorf("schema is not a valid JSON Schema: %w", err)
	}
	return c, c.eachReply(func(r reply) eval.Score {
		compact, err := jsonval.Compact([]byte(r.text()))
		if err != nil {
			return failed("the reply is not JSON: %q", excerpt(r.text()))
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(compact))
		if err == nil {
			err = schema.Validate(document)
		}
		if err == nil {
			return passed("the reply fits the schema")
		}
		if misfit, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			return failed("the reply does not fit the schema: %s", listed(faultsOf(misfit)))
		}
		return undecided("the reply could not be checked: %v", err)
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

// faultsOf describes each place where a value does not fit.
func faultsOf(misfit *jsonschema.ValidationError) []string {
	if len(misfit.Causes) == 0 {
		return []string{misfit.Error()}
	}
	var faults []string
	for _, cause := range misfit.Causes {
		faults = append(faults, faultsOf(cause)...)
	}
	return faults
}
