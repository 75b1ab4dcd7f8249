package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/evaluator"
)

// remarks are keys of an expected call that ask for nothing, as text.Fold spells them.
var remarks = strings.Fields(`id callid toolcallid tooluseid type description comment note notes reason info`)

var argumentsByAnotherName = lazily(`(?i)arg|input|param|payload`)

// vetCalls refuses an expected call with a key that nothing reads, since it may hold what the author meant to be checked.
// Where names alone are compared, arguments are not checked under any name.
func (c *check) vetCalls(s dataset.Scenario) error {
	for i, call := range s.Trajectory {
		for _, key := range call.Unread {
			if slices.Contains(remarks, text.Fold(key)) || c.Arguments == "" && argumentsByAnotherName().MatchString(key) {
				continue
			}
			return fmt.Errorf(`nothing reads %.40q in its expected call %d (%s); write the call's arguments as an object under `+
				`"arguments", and a remark under "description"`, key, i+1, excerpt(call.Name))
		}
	}
	return nil
}

// without drops the named arguments from both sides.
func (t trajectory) without(ignored []string) trajectory {
	if len(ignored) == 0 {
		return t
	}
	t.expected, t.calls = slices.Clone(t.expected), slices.Clone(t.calls)
	for i, call := range t.expected {
		t.expected[i].Arguments = dropArguments(call.Arguments, call.Name, ignored)
	}
	for i, call := range t.calls {
		if call.Arguments != nil {
			t.calls[i].Arguments = dropArguments(evaluator.Arguments(call), call.Name, ignored)
		}
	}
	return t
}

// dropArguments removes each key whose path ends in one of the names. A path is the tool's name and then the keys, with
// dots between them, so "at", "flights.at" and "book.flights.at" all name the same argument. Lists add nothing to it.
func dropArguments(value json.RawMessage, path string, names []string) json.RawMessage {
	if elements, isList := jsonval.Elements(value); isList {
		for i, element := range elements {
			elements[i] = dropArguments(element, path, names)
		}
		return jsonval.Array(elements)
	}
	members, isObject := jsonval.Members(value)
	if !isObject {
		return value
	}
	var kept jsonval.Object
	for _, member := range members {
		inner := path + "." + member.Name
		named := func(name string) bool {
			prefix, ok := strings.CutSuffix(inner, name)
			gateway := strings.HasSuffix(prefix, "__") && !strings.Contains(prefix, ".")
			return ok && (prefix == "" || strings.HasSuffix(prefix, ".") || gateway)
		}
		if !slices.ContainsFunc(names, named) {
			kept = append(kept, jsonval.Member{Name: member.Name, Value: dropArguments(member.Value, inner, names)})
		}
	}
	return kept.JSON()
}
