package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
)

var (
	// These keywords hold a schema or a list of them, and those an object of named schemas.
	holdSchemas = strings.Fields(`allOf anyOf oneOf not if then else additionalProperties unevaluatedProperties propertyNames
		items prefixItems additionalItems unevaluatedItems contains`)
	nameSchemas = strings.Fields(`properties patternProperties dependencies dependentSchemas`)
	// constraints are the keywords that can refuse a value.
	constraints = slices.Concat(holdSchemas, nameSchemas, strings.Fields(`$ref $dynamicRef $recursiveRef type enum const format
		required minProperties maxProperties dependentRequired minContains maxContains minItems maxItems uniqueItems pattern
		minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`))
	// annotations are the other keywords of the drafts, of OpenAPI and of common generators.
	annotations = strings.Fields(`$schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $comment $defs definitions
		title description default examples example deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema
		nullable discriminator xml externalDocs components name strict propertyOrdering propertyOrder enumNames enumDescriptions
		markdownDescription errorMessage comment unit units version`)
	// sinceDraft2019 are ignored by a schema that declares an earlier draft.
	sinceDraft2019 = strings.Fields(`prefixItems unevaluatedItems unevaluatedProperties dependentRequired dependentSchemas
		minContains maxContains $dynamicRef $recursiveRef`)
	formats = strings.Fields(`date-time date time duration period email idn-email hostname idn-hostname ipv4 ipv6 uri
		uri-reference iri iri-reference uri-template uuid json-pointer relative-json-pointer regex semver`)
)

// checkKeywords refuses what JSON Schema would ignore. A misspelt keyword, or an example of a reply in place of a
// schema, would otherwise pass any JSON.
func checkKeywords(schema json.RawMessage) error {
	keywords, _ := jsonval.Members(schema)
	constrains := func(keyword jsonval.Member) bool { return slices.Contains(constraints, keyword.Name) }
	nearly := func(keyword jsonval.Member) bool {
		return !slices.Contains(annotations, keyword.Name) && text.Hint(keyword.Name, constraints) != ""
	}
	if len(keywords) > 0 && !slices.ContainsFunc(keywords, constrains) && !slices.ContainsFunc(keywords, nearly) {
		return errors.New("any JSON would fit it; write one such as {type: object, required: [total], properties: {total: {type: number}}}")
	}
	return checkSubschema(schema, "", strings.Contains(jsonval.Text(keywords.Get("$schema")), "draft-0"))
}

func checkSubschema(schema json.RawMessage, path string, oldDraft bool) error {
	elements, _ := jsonval.Elements(schema)
	for i, element := range elements {
		if err := checkSubschema(element, path+"/"+strconv.Itoa(i), oldDraft); err != nil {
			return err
		}
	}
	keywords, _ := jsonval.Members(schema)
	for _, keyword := range keywords {
		if err := checkKeyword(keyword, oldDraft); err != nil {
			return fmt.Errorf("at %s, %w", cmp.Or(path, "the top"), err)
		}
		for _, inner := range subschemas(keyword) {
			if err := checkSubschema(inner.Value, path+"/"+inner.Name, oldDraft); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkKeyword(keyword jsonval.Member, oldDraft bool) error {
	name, value := keyword.Name, jsonval.Text(keyword.Value)
	switch {
	case oldDraft && slices.Contains(sinceDraft2019, name):
		return fmt.Errorf("%q is not a keyword of the draft that $schema names; remove $schema", name)
	case name == "format" && !slices.Contains(formats, value) && text.Hint(value, formats) != "":
		return fmt.Errorf("the format %q would not be checked%s", value, text.Hint(value, formats))
	case slices.Contains(constraints, name) || slices.Contains(annotations, name) || strings.HasPrefix(name, "x-"):
		return nil
	}
	advice := "; put a field under properties, or start the name with x- if it is only a remark"
	return fmt.Errorf("%q is not a keyword%s", name, cmp.Or(text.Hint(name, constraints), advice))
}

// subschemas returns the schemas under a keyword, each named by its path from there.
func subschemas(keyword jsonval.Member) jsonval.Object {
	members, _ := jsonval.Members(keyword.Value)
	switch name := keyword.Name; {
	case slices.Contains(holdSchemas, name):
		return jsonval.Object{keyword}
	case name == "components":
		keyword.Name += "/schemas"
		members, _ = jsonval.Members(members.Get("schemas"))
	case !slices.Contains(nameSchemas, name) && name != "$defs" && name != "definitions":
		return nil
	}
	for i := range members {
		members[i].Name = keyword.Name + "/" + members[i].Name
	}
	return members
}
