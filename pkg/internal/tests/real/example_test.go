//go:build real

package real

import (
	"path/filepath"
	"testing"

	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

func TestTheStrandsExampleIsGated(t *testing.T) {
	examples := filepath.Join(testenv.Root(), "examples")
	c := clitest.New(t)
	c.Must("dataset", "create", "market_trends", "--from", filepath.Join(examples, "market-trends", "scenarios.jsonl"))
	c.Must("dataset", "publish", "market_trends")
	gate := func(flags ...string) []string {
		command := append([]string{"python", filepath.Join(examples, "strands", "agent.py"), "--port", "{port}"}, flags...)
		url := serve(t, []string{"BEDROCK_MODEL_ID="}, command...) + "/invocations"
		return []string{"eval", filepath.Join(examples, "strands", "suite.yaml"), "--agent", url}
	}

	faulty := c.Exits(1, gate("--faulty"),
		"fresh_price: the reply gives 171.35", "workflow: missing identify_broker", "no_leak: the reply has a value from scenario")
	t.Log("the faulty agent exits 1:\n" + faulty.Stdout)
	fixed := c.Exits(0, gate())
	t.Log("the fixed agent exits 0:\n" + fixed.Stdout)
}
