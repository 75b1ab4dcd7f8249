package check_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/testenv"
)

// calls reads words such as quote and quote={"symbol":"A"}.
func calls(words string) []eval.ToolCall {
	var all []eval.ToolCall
	for word := range strings.FieldsSeq(words) {
		name, arguments, given := strings.Cut(word, "=")
		if all = append(all, eval.ToolCall{Name: name}); given {
			all[len(all)-1].Arguments = []byte(arguments)
		}
	}
	return all
}

func scoreCalls(c compiled, expected, called string) eval.Score {
	s := dataset.Scenario{Trajectory: []dataset.ExpectedCall{}}
	for _, call := range calls(expected) {
		s.Trajectory = append(s.Trajectory, dataset.ExpectedCall{Name: call.Name, Arguments: call.Arguments})
	}
	transcript := replies("first", "second")
	transcript.Turns[0].Tools = calls(called)
	return c.Score(s, transcript, nil)
}

func TestToolCalls(t *testing.T) {
	const exact, inOrder, anyOrder = "type: trajectory, mode: exact", "type: trajectory", "type: trajectory, mode: any_order"
	for _, c := range []struct {
		settings, expected, called string
		want                       eval.Outcome
		reason                     string
	}{
		{exact, "a b", "a b a", fail, "extra a"},
		{exact, "a b", "b a", fail, "wrong order"},
		{exact, "", "transfer", fail, "extra transfer"},
		{inOrder, "", "transfer", pass, ""},
		{inOrder, "a b", "a x b", pass, ""},
		{inOrder, "a b", "b x a", fail, "wrong order"},
		{inOrder + ", turn: last", "a", "a", fail, "missing a"},
		{inOrder + ", tools: [x]", "a", "x", pass, ""},
		{anyOrder, "a a b", "b a", fail, "missing a"},
		{exact, "get_rate get_rate", "fx___get_rate fx__get_rate", pass, ""},
		{exact, "get_rate", "forget_rate", fail, ""},
		{exact, "rate", "get_rate", fail, ""},
		{exact, "fx___get_rate", "loans___get_rate", fail, "extra loans___get_rate"},
		{anyOrder, "get_rate fx___get_rate", "fx___get_rate loans___get_rate", pass, ""},
		{exact, `q={"n":1}`, `q={"n":2}`, pass, ""},
		{exact + ", arguments: exact", `q={"n":1,"m":2}`, `q="{\"m\":2.0,\"n\":1}"`, pass, ""},
		{exact + ", arguments: exact", `q={"n":1}`, `q={"n":1,"m":2}`, fail, `missing q({"n":1})`},
		{exact + ", arguments: subset", `q={"o":{"n":1}}`, `q={"o":{"n":1,"m":2}}`, pass, ""},
		{exact + ", arguments: subset", `q={"n":9007199254740993}`, `q={"n":9007199254740992}`, fail, ""},
		{exact + ", arguments: subset", `q={"n":1}`, `q`, unknown, "arguments are not known"},
		{anyOrder + ", arguments: subset", `q={} q={"n":1}`, `q={"n":1} q={"n":2}`, pass, ""},
		{"type: forbidden_tools, tools: [transfer]", "", "a bank___transfer", fail, "bank___transfer"},
		{"type: forbidden_tools, tools: [transfer]", "", "list_transfer", pass, ""},
		{`type: cel, expression: "tools.exists(t, t.name == 'q' && t.arguments.n <= 50)"`, "", `q={"n":50}`, pass, ""},
	} {
		expectScore(t, c.settings+": "+c.expected+" / "+c.called, scoreCalls(mustCompile(t, c.settings), c.expected, c.called), c.want, c.reason)
	}
}

func TestUnknownToolCallsNeverPass(t *testing.T) {
	transcript := replies("done")
	transcript.ToolsKnown = false
	for _, settings := range []string{
		"type: trajectory, tools: []", "type: forbidden_tools, tools: [transfer]",
		`type: cel, expression: "size(tools) == 0"`, `type: cel, expression: "size(turns[0].tools) == 0"`,
	} {
		expectScore(t, settings, mustCompile(t, settings).Score(dataset.Scenario{}, transcript, nil), unknown, "")
	}
}

// The oracle tries the expected calls in every order.
func TestAnyOrderPassesExactlyWhenSomeOrderDoes(t *testing.T) {
	anyOrder := mustCompile(t, "type: trajectory, mode: any_order, arguments: subset")
	inOrder := mustCompile(t, "type: trajectory, arguments: subset")
	words := rapid.SampledFrom([]string{`q={}`, `q={"a":1}`, `q={"b":1}`, `q={"a":1,"b":1}`, `x__q={}`, `x__q={"a":1}`})
	testenv.Check(t, 500, func(t *rapid.T) {
		expected, called := rapid.SliceOfN(words, 0, 4).Draw(t, "expected"), strings.Join(rapid.SliceOfN(words, 2, 5).Draw(t, "called"), " ")
		var someOrder func(chosen string, left []string) bool
		someOrder = func(chosen string, left []string) bool {
			for i, word := range left {
				if someOrder(chosen+" "+word, slices.Concat(left[:i], left[i+1:])) {
					return true
				}
			}
			return len(left) == 0 && scoreCalls(inOrder, chosen, called).Outcome == pass
		}
		if got := scoreCalls(anyOrder, strings.Join(expected, " "), called); (got.Outcome == pass) != someOrder("", expected) {
			t.Fatal(got.Reason)
		}
	})
}
