package agent

import (
	"strconv"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// usageIn reads the tokens that a reply or event reports under usage, as OpenAI's two APIs and Converse spell them.
func usageIn(members jsonval.Object) eval.Tokens {
	usage, _ := jsonval.Members(members.Get("usage"))
	count := func(names ...string) int64 {
		n, _ := strconv.ParseInt(string(wire.First(usage, names...)), 10, 32) // what is no count adds nothing
		return max(n, 0)
	}
	return eval.Tokens{
		Input:  count("prompt_tokens", "input_tokens", "inputTokens"),
		Output: count("completion_tokens", "output_tokens", "outputTokens"),
	}
}
