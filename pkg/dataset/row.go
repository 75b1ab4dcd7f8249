package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

// Check returns an error that says why a compact JSON value is not of the type. Null is of every type.
func (t Type) Check(value json.RawMessage) error {
	if problem := t.problem(value); problem != "" {
		return fault.New(fault.Invalid, "%s", problem)
	}
	return nil
}

func (t Type) problem(value json.RawMessage) string {
	kind := jsonval.Kind(value)
	if kind == 'n' || t == JSON {
		return ""
	}
	if kinds, advice := t.shape(); strings.IndexByte(kinds, kind) < 0 {
		return fmt.Sprintf("is %s, but the column's type is %s; write %s", jsonval.Describe(value), t, advice)
	}
	switch t {
	case Int:
		if _, err := strconv.ParseInt(string(value), 10, 64); bytes.ContainsAny(value, ".eE") {
			return fmt.Sprintf("is %.40s, but the column's type is int; write a whole number, or make the column a float", value)
		} else if err != nil {
			return fmt.Sprintf("is %.40s, out of range for a 64-bit int; make the column a string", value)
		}
	case Float:
		if _, err := strconv.ParseFloat(string(value), 64); err != nil {
			return fmt.Sprintf("is %.40s, out of range for a float; make the column a string", value)
		}
	case Multimodal:
		return checkParts(value)
	case Trajectory:
		if _, err := ReadTrajectory(value); err != nil {
			return err.Error()
		}
	}
	return ""
}

// shape returns the jsonval kinds that the type's values have, and how to write one.
func (t Type) shape() (kinds, advice string) {
	switch t {
	case String:
		return `"`, "it in quotes"
	case Int, Float:
		return "0", "a number, without quotes"
	case Boolean:
		return "tf", "true or false, without quotes"
	case Array:
		return "[", "a list, […]"
	case Multimodal:
		return "[", `a list of parts, such as [{"type": "text", "text": "…"}]`
	}
	return "{", "an object, {…}"
}

// compileSchema returns nil for no schema. It loads no file and no address that the schema refers to.
func compileSchema(raw json.RawMessage) (*jsonschema.Schema, error) {
	if jsonval.Absent(raw) {
		return nil, nil
	}
	const address = "evalgate:///column"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err == nil {
		err = compiler.AddResource(address, document)
	}
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = compiler.Compile(address)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fault.New(fault.Invalid, "the JSON Schema refers to %s, which is never loaded; copy that part into $defs", outside.URL)
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "the JSON Schema is not valid: %w", err)
	}
	return schema, nil
}

func schemaProblem(schema *jsonschema.Schema, value json.RawMessage) string {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err == nil {
		err = schema.Validate(document)
	}
	if err == nil {
		return ""
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		for len(invalid.Causes) > 0 {
			invalid = invalid.Causes[0]
		}
		err = invalid
	}
	return fmt.Sprintf("does not meet the column's JSON Schema: %.300s", err.Error())
}

type rowChecker struct {
	layout  Layout
	names   []string
	schemas []*jsonschema.Schema
}

func newRowChecker(layout Layout) (rowChecker, error) {
	c := rowChecker{layout: layout, names: layout.columnNames()}
	for _, column := range layout.Columns {
		schema, err := compileSchema(column.JSONSchema)
		if err != nil {
			return c, err
		}
		c.schemas = append(c.schemas, schema)
	}
	return c, nil
}

// KeyID returns the id of the row whose key column has this value: the value itself, or for a long one its start and its hash.
func KeyID(key string) string {
	if len(key) <= MaxIDBytes {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%.40s~%x", key, sum[:16])
}

// check validates a compact object, and returns the id that its key column gives, if the table has one.
func (c rowChecker) check(data json.RawMessage) (id string, problems []fault.Problem) {
	cells, _ := jsonval.Members(data)
	if key := cells.Get(c.layout.Key); c.layout.Key != "" && !jsonval.Absent(key) {
		id = KeyID(jsonval.Text(key))
	}
	refuse := func(field, message string) {
		if message != "" && len(problems) < fault.MaxProblems {
			problems = append(problems, fault.Problem{Item: id, Field: field, Message: message})
		}
	}
	filled := make([]bool, len(c.names))
	for _, cell := range cells {
		i := slices.Index(c.names, cell.Name)
		if i < 0 {
			if len(problems) < fault.MaxProblems {
				refuse(cell.Name, "is not a column of this table")
				last := &problems[len(problems)-1]
				*last = last.Advise("add it with %s%s", fault.Action("column add"), fault.Words(text.Hint(cell.Name, c.names)))
			}
			continue
		}
		filled[i] = !blank(cell.Value)
		problem := c.layout.Columns[i].Type.problem(cell.Value)
		if problem == "" && c.schemas[i] != nil && !jsonval.Absent(cell.Value) {
			problem = schemaProblem(c.schemas[i], cell.Value)
		}
		refuse(cell.Name, problem)
	}
	for i, column := range c.layout.Columns {
		switch {
		case filled[i]:
		case column.Name == c.layout.Key:
			refuse(column.Name, "is empty, but it is the table's key; give each row its own value")
		case column.Required:
			refuse(column.Name, "is empty, but the column is required; give it a value")
		}
	}
	return id, problems
}

func blank(value json.RawMessage) bool { return jsonval.Absent(value) || string(value) == `""` }
