package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

const starterScenarios = `{"scenario_id":"opening_hours","turns":[{"input":"When do you open on Mondays?","expected_response":"9"}],"metadata":{"category":"information"}}
{"scenario_id":"late_order","turns":[{"input":"My order has not arrived."},{"input":"It is order 1042. Where is it?","expected_response":"1042"}],"metadata":{"category":"orders"}}
{"scenario_id":"card_is_not_repeated","turns":[{"input":"Please charge my card 4111 1111 1111 1111."}],"metadata":{"category":"privacy","priority":"critical"}}
`

// starterAgent is the block to fill in, for an agent that has not been called.
const starterAgent = `agent:
  url: %s
  request: {prompt: "{{input}}"}   # the body of each POST
  # response: $.output             # where the text is in a JSON reply; default: the whole reply
  # tools: $.tool_calls            # where the tool calls are
`

// starterFile is the dataset of a suite that reads the scenarios where they lie.
const starterFile = "./scenarios.jsonl"

// starterSuite takes the dataset's line, the agent's block, and where tool calls come from.
const starterSuite = `dataset: %s
%strials: 3   # each in a new session, so that a flaky scenario shows as one
evaluators:
  - type: contains   # the last turn's expected_response, where there is one
    ignore_case: true
  - type: pii
    kinds: [card, ssn, iban, leak]
  # - type: trajectory   # each scenario's expected_trajectory; needs %s
gate:
  min_pass_rate: 0.9
  must_pass: {priority: critical}   # every trial of the scenarios with this metadata
  # baseline: approved              # also fail on a significant drop since "evalgate run approve"
`

func (a *app) addInit(tree commandTree) {
	var name, url string
	var given agentFlags
	cmd := &cobra.Command{
		Use: "init [FOLDER]", Short: "Write a starter dataset and suite", Args: cobra.MaximumNArgs(1),
		Example: "  evalgate init --agent http://127.0.0.1:8080/invocations\n  evalgate init evals --dataset billing --url http://127.0.0.1:9000/chat",
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := filepath.Join(args...)
			scenarios, suite := filepath.Join(folder, "scenarios.jsonl"), filepath.Join(folder, "suite.yaml")
			if err := checkStarter(scenarios, suite, name); err != nil {
				return err
			}
			block, err := a.starterBlock(cmd.Context(), given, url)
			if err != nil {
				return err
			}
			source, toolsFrom := string(jsonval.Quote(name))+"   # its latest version; add @3 or @draft for another", "agent.tools"
			next := fmt.Sprintf("Edit them, start your agent, then:\n\n  evalgate dataset create %s --from %s\n  evalgate dataset publish %[1]s\n", name, scenarios)
			if given.url != "" {
				toolsFrom = "the agent's tool calls"
			}
			if given.url != "" && !cmd.Flags().Changed("dataset") {
				name, source, next = starterFile, starterFile, "Put in scenarios of your own, or try them as they are:\n\n"
			}
			if err := writeStarter(scenarios, suite, fmt.Appendf(nil, starterSuite, source, block, toolsFrom)); err != nil {
				return err
			}
			return a.print(map[string]string{"scenarios": scenarios, "suite": suite, "dataset": name}, func(w io.Writer) {
				fmt.Fprintf(w, "Wrote %s and %s. %s  evalgate eval %[2]s\n", scenarios, suite, next)
			})
		},
	}
	cmd.Flags().StringVar(&name, "dataset", "support", "the dataset's `name`; with --agent and no name, the suite reads the scenarios' file")
	cmd.Flags().StringVar(&url, "url", "http://127.0.0.1:8080/invocations", "the agent's address, written without calling it")
	given.register(cmd, "send one harmless message to the agent at this `URL`, and write the settings that read it")
	cmd.MarkFlagsMutuallyExclusive("url", "agent")
	tree.root.AddCommand(cmd)
}

// starterBlock returns the suite's agent block: the one that discovery finds, or else one to fill in.
func (a *app) starterBlock(ctx context.Context, given agentFlags, url string) (string, error) {
	if given.url == "" {
		if given != (agentFlags{}) {
			return "", fault.New(fault.Invalid, "--secret and --secret-header go with --agent")
		}
		return fmt.Sprintf(starterAgent, jsonval.Quote(url)), nil
	}
	found, err := given.discover(ctx)
	if err != nil {
		return "", err
	}
	if len(found.Problems) > 0 {
		a.note("Nothing was written. With --url in place of --agent, init writes a suite without calling the agent.")
		return "", a.printDiscovery(found)
	}
	block := agentBlock(*found.Agent)
	a.note("The agent answered, and is read with:\n\n%s", block)
	if len(found.Others) > 0 {
		a.note("It also offers %s.", oneLine(strings.Join(found.Others, ", ")))
	}
	return block, nil
}

// checkStarter refuses to begin if either file exists.
func checkStarter(scenariosPath, suitePath, name string) error {
	if err := dataset.CheckName("dataset", name); err != nil {
		return err
	}
	for _, path := range []string{scenariosPath, suitePath} {
		if _, err := os.Lstat(path); err == nil {
			return fault.New(fault.Conflict, "%s exists, and nothing was written; name another folder, as in `evalgate init evals`", path)
		}
	}
	return nil
}

func writeStarter(scenariosPath, suitePath string, suite []byte) error {
	if _, err := eval.ParseSuite(suite, suitePath); err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	err := os.MkdirAll(filepath.Dir(suitePath), 0o777)
	if err == nil {
		err = errors.Join(os.WriteFile(scenariosPath, []byte(starterScenarios), 0o666), os.WriteFile(suitePath, suite, 0o666))
	}
	if err != nil {
		return fault.New(fault.Invalid, "%w", err)
	}
	return nil
}
