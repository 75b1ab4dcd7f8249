package dataset

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Validator checks items against a layout. It is safe for concurrent use.
type Validator struct {
	layout Layout
	rows   rowChecker
}

// NewValidator refuses a layout that is not valid itself.
func NewValidator(layout Layout) (*Validator, error) {
	if err := layout.Validate(); err != nil {
		return nil, err
	}
	rows, err := newRowChecker(layout)
	return &Validator{layout, rows}, err
}

// Check returns the item as it is stored: compact, and with the id that its scenario_id or key column gives.
// A table without a key keeps item.ID, which may be empty. The problems have no Line.
func (v *Validator) Check(item Item) (Item, []fault.Problem) {
	refuse := func(format string, args ...any) (Item, []fault.Problem) {
		return item, []fault.Problem{{Item: item.ID, Message: fmt.Sprintf(format, args...)}}
	}
	data, err := jsonval.Compact(item.Data)
	switch {
	case err != nil:
		return refuse("%s", explainJSON(err))
	case jsonval.Kind(data) != '{':
		return refuse("is %s; write each item as a JSON object, {…}", jsonval.Describe(data))
	case len(data) > MaxItemBytes:
		return refuse("has %d bytes, over the limit of 1 MB (%d bytes) an item; shorten or split it", len(data), MaxItemBytes)
	}
	var id string
	var problems []fault.Problem
	if v.layout.Schema == Table {
		id, problems = v.rows.check(data)
	} else {
		var scenario Scenario
		scenario, problems = parseScenario(v.layout.Schema, data)
		id = scenario.ID
	}
	switch {
	case len(problems) > 0:
		return item, problems
	case id == "":
		id = item.ID
	case item.ID != "" && item.ID != id:
		return refuse("its content gives it the id %q; an id cannot change, so delete the item and add it again", id)
	}
	if len(id) > MaxIDBytes {
		return refuse("its id has %d bytes; shorten it to %d", len(id), MaxIDBytes)
	}
	return Item{ID: id, Data: data}, nil
}

func explainJSON(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, jsonval.ErrTooDeep):
		return fmt.Sprintf("is %v; flatten it", err)
	case !ok:
		return fmt.Sprintf("is not valid JSON: %v", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("has the key %q twice; keep one", syntax.JSONPointer.LastToken())
	}
	return fmt.Sprintf("is not valid JSON at byte %d: %v; correct it there", syntax.ByteOffset+1, syntax.Err)
}

// ScenarioReader reads stored items as scenarios.
type ScenarioReader func(Item) (Scenario, error)

// NewScenarioReader returns the reader for a layout. Roles apply to tables, and are refused if they do not fit one.
func NewScenarioReader(layout Layout, roles Roles) (ScenarioReader, error) {
	if layout.Schema == Table {
		return newRowReader(layout, roles)
	}
	return func(item Item) (Scenario, error) {
		// A stored item was valid when written, and must stay readable if the rules are ever tightened.
		scenario, _ := parseScenario(layout.Schema, item.Data)
		scenario.ID = item.ID
		return scenario, nil
	}, nil
}
