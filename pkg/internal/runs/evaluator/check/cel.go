package check

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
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
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
	)
})

func compileCEL(c *Check) error {
	environment, err := celEnvironment()
	if err != nil {
		return err
	}
	checked, issues := environment.Compile(c.Expression)
	if issues.Err() != nil {
		return fmt.Errorf("expression: %w\nit can use input, output, output_json, expected, latency_ms, tools, turns, metadata and scenario", issues.Err())
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return fmt.Errorf("expression gives a %s; write one that is true or false", result)
	}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		switch reference.Name {
		case "tools":
			c.needsTools = true
		case "expected":
			c.needs = ExpectedResponse
		}
	}
	program, err := environment.Program(checked, cel.CostLimit(celCostLimit))
	c.eachTurn(eval.LastTurn, func(on subject, turn int) eval.Score {
		result, _, err := program.Eval(c.celVariables(on, turn))
		if err != nil && strings.Contains(err.Error(), "no such overload") {
			return undecided("the expression mixes types, such as whole and decimal numbers in arithmetic; convert one with double(), int() or string()")
		}
		if err != nil {
			return undecided("the expression could not be evaluated: %s", excerpt(err.Error()))
		}
		holds, ok := result.(types.Bool)
		if !ok {
			return undecided("the expression gave a %s, and not true or false", result.Type().TypeName())
		}
		return decided(bool(holds), "%s is %t", excerpt(c.Expression), holds)
	})
	return err
}

// celVariables binds the variables. CEL calls a function only if the expression reaches its variable.
func (c *Check) celVariables(on subject, turn int) map[string]any {
	t, exchange := on.transcript, on.transcript.Turns[turn]
	calls := exchange.Tools
	if c.Turn == 0 {
		calls = t.Calls()
	}
	return map[string]any{
		"input":      func() any { return celValue(exchange.Input) },
		"output":     exchange.Output,
		"latency_ms": exchange.LatencyMS,
		"expected":   func() any { return on.scenario.Turns[turn].Expected },
		"tools":      func() any { return celCalls(calls) },
		"metadata":   func() any { return celObject(on.scenario.Metadata) },
		"scenario":   func() any { return celObject(on.scenario.Data) },
		"output_json": func() any {
			value, err := jsonval.Compact([]byte(exchange.Output))
			if err != nil {
				return types.NewErr("the reply is not JSON")
			}
			return celValue(value)
		},
		"turns": func() any {
			turns := make([]map[string]any, len(t.Turns))
			for i, e := range t.Turns {
				turns[i] = map[string]any{"input": celValue(e.Input), "output": e.Output, "latency_ms": e.LatencyMS}
				if t.ToolsKnown { // otherwise reading them must be an error, and not an empty list
					turns[i]["tools"] = celCalls(e.Tools)
				}
			}
			return turns
		},
	}
}

func celCalls(calls []eval.ToolCall) []map[string]any {
	values := make([]map[string]any, len(calls))
	for i, call := range calls {
		values[i] = map[string]any{"name": call.Name, "arguments": celValue(argumentsOf(call)), "result": celValue(call.Result), "failed": call.Failed}
	}
	return values
}

func celObject(raw json.RawMessage) map[string]any {
	members, _ := jsonval.Members(raw)
	object := make(map[string]any, len(members))
	for _, m := range members {
		object[m.Name] = celValue(m.Value)
	}
	return object
}

// celValue keeps whole numbers whole, so that large ids compare exactly.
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
		if whole, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			return whole
		}
		number, _ := strconv.ParseFloat(string(raw), 64) // out of range gives an infinity
		return number
	case 't', 'f':
		return kind == 't'
	}
	return types.NullValue
}
