package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/evaluator"
)

// celCostLimit bounds one evaluation, in CEL's units of about one operation each.
const celCostLimit = 1_000_000

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable("input", cel.DynType),
		cel.Variable("output", cel.StringType),
		cel.Variable("output_json", cel.DynType),
		cel.Variable("expected", cel.StringType),
		cel.Variable("latency_ms", cel.IntType),
		cel.Variable("tools", cel.ListType(object)),
		cel.Variable("turns", cel.ListType(object)),
		cel.Variable("metadata", object),
		cel.Variable("scenario", object),
		cel.Variable("answers", cel.ListType(cel.StringType)),
		cel.Variable("context", cel.ListType(object)),
		cel.Variable("setup", cel.DynType),
		cel.Variable("state", cel.DynType),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
	)
})

// arithmetic matches the ids of CEL's operators that take two numbers of one type.
var arithmetic = lazily(`^(?:add|subtract|multiply|divide|modulo)_(?:int|uint|double)`)

// CEL passes when the expression is true.
func CEL(spec eval.Evaluator) (evaluator.Evaluator, error) {
	c := &check{Evaluator: spec}
	environment, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	checked, issues := environment.Compile(c.Expression)
	if issues.Err() != nil {
		return nil, fmt.Errorf("expression: %w\nit can use input, output, output_json, expected, answers, latency_ms, "+
			"tools, context, turns, metadata, scenario, setup and state", issues.Err())
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("expression gives a %s; write one that is true or false", result)
	}
	readsOtherTurns, advice := false, ""
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if slices.ContainsFunc(reference.OverloadIDs, arithmetic().MatchString) {
			advice = "; if it mixes whole and decimal numbers, convert one with double(), int() or string()"
		}
		switch reference.Name {
		case "tools":
			c.needs.Tools = true
		case "context":
			c.needs.Passages = true
		case "setup":
			c.needs.Setup = true
		case "state":
			c.needs.State = true
		case "turns":
			readsOtherTurns = true
		case "expected", "answers":
			c.useExpected()
		}
	}
	program, err := environment.Program(checked, cel.CostLimit(celCostLimit))
	score := func(variables map[string]any) eval.Score {
		result, _, err := program.Eval(variables)
		if err != nil {
			return undecided("the expression could not be evaluated: %s%s", excerpt(err.Error()), advice)
		}
		holds, ok := result.(types.Bool)
		if !ok {
			return undecided("the expression gave a %s, and not true or false", result.Type().TypeName())
		}
		return decided(bool(holds), "%s is %t", excerpt(c.Expression), holds)
	}
	c.eachTurnWith(eval.LastTurn, func(on *evaluator.Subject) turnScorer {
		var variables map[string]any
		return func(turn int) eval.Score {
			variables = celVariables(evaluator.Variables(on, c.Turn, turn), variables)
			return score(variables)
		}
	})
	c.needs.Final = c.needs.Final && !readsOtherTurns && !c.needs.State
	return c, err
}

// ofConversation are the variables that are the same in every turn.
var ofConversation = []string{"turns", "metadata", "scenario", "setup", "state"}

// celVariables binds a turn's variables, and keeps what an earlier turn has read of the conversation's.
// CEL calls a function only if the expression reaches its variable.
func celVariables(variables []evaluator.Variable, earlier map[string]any) map[string]any {
	bound := make(map[string]any, len(variables))
	for _, variable := range variables {
		if earlier != nil && slices.Contains(ofConversation, variable.Name) {
			bound[variable.Name] = earlier[variable.Name]
			continue
		}
		bound[variable.Name] = sync.OnceValue(func() any {
			value, err := variable.Value()
			if err != nil {
				return types.WrapErr(err)
			}
			return celValue(value)
		})
	}
	return bound
}

func celObject(raw json.RawMessage) map[string]any {
	members, _ := jsonval.Members(raw)
	object := make(map[string]any, len(members))
	for _, m := range members {
		object[m.Name] = celValue(m.Value)
	}
	return object
}

func celValue(raw json.RawMessage) any {
	switch kind := jsonval.Kind(raw); kind {
	case '{':
		return celObject(raw)
	case '[':
		elements, _ := jsonval.Elements(raw)
		values := make([]any, len(elements))
		for i, element := range elements {
			values[i] = celValue(element)
		}
		return values
	case '"':
		return jsonval.Text(raw)
	case '0':
		return celNumber(string(raw))
	case 't', 'f':
		return kind == 't'
	}
	return types.NullValue
}
