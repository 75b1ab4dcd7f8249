package jsonval

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Decode reads one of the project's own values as encoding/json would, in less time.
func Decode[T any](data []byte, into *T) error {
	return jsonv2.Unmarshal(data, into, jsonv1.DefaultOptionsV1())
}

// DecodeObject fills a struct from one JSON object that a model or a user's function wrote. A key may be in any case.
// Unlike encoding/json, it refuses two keys for one field, such as "score" and "Score": neither is the answer.
// Its errors begin with "it" or a key, and can be shown to whoever wrote the object.
func DecodeObject[T any](raw json.RawMessage) (T, error) {
	var value, none T
	if Kind(raw) != '{' {
		return none, errNotOneObject
	}
	if tooDeep(raw) {
		return none, fmt.Errorf("it is %w", ErrTooDeep)
	}
	err := jsonv2.Unmarshal(raw, &value, jsonv2.MatchCaseInsensitiveNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return none, fmt.Errorf("it gives %.40q more than once", syntax.JSONPointer.LastToken())
		}
		return none, errNotOneObject
	}
	if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		return none, fmt.Errorf("%.40q has a value of the wrong type or size", wrong.JSONPointer.LastToken())
	}
	if err != nil {
		return none, errNotOneObject
	}
	return value, nil
}

var errNotOneObject = errors.New("it is not one JSON object")
