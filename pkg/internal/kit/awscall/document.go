package awscall

import (
	"encoding/json"

	"github.com/aws/smithy-go/document"

	"evalgate/pkg/internal/kit/jsonval"
)

// Document returns valid JSON in the form that an SDK's NewLazyDocument takes, with every digit of its numbers.
func Document(raw json.RawMessage) any {
	if members, ok := jsonval.Members(raw); ok {
		object := map[string]any{}
		for _, member := range members {
			object[member.Name] = Document(member.Value)
		}
		return object
	}
	if elements, ok := jsonval.Elements(raw); ok {
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = Document(element)
		}
		return list
	}
	switch text := jsonval.Text(raw); {
	case jsonval.Absent(raw):
		return nil
	case raw[0] == '"':
		return text
	case text == "true" || text == "false":
		return text == "true"
	default:
		return document.Number(text)
	}
}
