// Package placeholder puts values into a suite's {{placeholders}}. Values are inserted once and never expanded again.
package placeholder

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

var placeholder = regexp.MustCompile(`\{\{\s*([^{}]+?)\s*\}\}`)

const setup = "setup"

// IsSetup reports whether a placeholder reads the result of the suite's setup, given that it has one.
func IsSetup(name string) bool { return name == setup || strings.HasPrefix(name, setup+".") }

// Values resolves placeholder names: the keys of Extra, then "scenario_id", "metadata", "setup" if there was one,
// and the item's own fields or columns. Dots go into objects and lists, as in metadata.prices.0.
type Values struct {
	Scenario dataset.Scenario
	Extra    map[string]json.RawMessage
}

// Lookup returns the value of a name, or nil.
func (v Values) Lookup(name string) json.RawMessage {
	path := strings.Split(name, ".")
	value := v.root(path[0])
	for _, step := range path[1:] {
		if elements, ok := jsonval.Elements(value); ok {
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(elements) {
				return nil
			}
			value = elements[i]
			continue
		}
		members, _ := jsonval.Members(value)
		value = members.Get(step)
	}
	return value
}

func (v Values) root(name string) json.RawMessage {
	if value, ok := v.Extra[name]; ok {
		return value
	}
	switch name {
	case "scenario_id":
		return jsonval.Quote(v.Scenario.ID)
	case "metadata":
		return v.Scenario.Metadata
	case setup:
		if v.Scenario.Setup != nil {
			return v.Scenario.Setup
		}
	}
	fields, _ := jsonval.Members(v.Scenario.Data)
	return fields.Get(name)
}

// Names lists the placeholders in a template.
func Names(template string) []string {
	if !strings.Contains(template, "{{") {
		return nil
	}
	var names []string
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

// Text fills a text template. escape, if not nil, is applied to each inserted value.
func (v Values) Text(template string, escape func(string) string) (string, error) {
	var missing error
	text := placeholder.ReplaceAllStringFunc(template, func(match string) string {
		value, err := v.require(placeholder.FindStringSubmatch(match)[1])
		if err != nil {
			missing = err
		}
		if escape != nil {
			return escape(jsonval.Text(value))
		}
		return jsonval.Text(value)
	})
	return text, missing
}

// JSON fills the strings of a JSON template. A string that is just one placeholder becomes that value, type and all.
func (v Values) JSON(template json.RawMessage) (json.RawMessage, error) {
	var err error
	switch jsonval.Kind(template) {
	case '"':
		text := jsonval.Text(template)
		if !strings.Contains(text, "{{") {
			return jsonval.Quote(text), nil
		}
		if match := placeholder.FindStringSubmatch(text); match != nil && match[0] == text {
			return v.require(match[1])
		}
		text, err = v.Text(text, nil)
		return jsonval.Quote(text), err
	case '{':
		members, _ := jsonval.Members(template)
		for i := range members {
			if members[i].Value, err = v.JSON(members[i].Value); err != nil {
				return nil, err
			}
		}
		return members.JSON(), nil
	case '[':
		elements, _ := jsonval.Elements(template)
		for i := range elements {
			if elements[i], err = v.JSON(elements[i]); err != nil {
				return nil, err
			}
		}
		return jsonval.Array(elements), nil
	}
	return template, nil
}

func (v Values) require(name string) (json.RawMessage, error) {
	if value := v.Lookup(name); value != nil {
		return value, nil
	}
	if IsSetup(name) && v.Scenario.Setup != nil {
		return nil, fmt.Errorf("the setup returned no value for {{%s}}", name)
	}
	return nil, fmt.Errorf("the scenario has no value for {{%s}}", name)
}
