package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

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

const starterSuite = `dataset: %s   # its latest version; add @3 or @draft for another
agent:
  url: %s
  request: {prompt: "{{input}}"}   # the body of each POST
  # response: $.output             # where the text is in a JSON reply; default: the whole reply
  # tools: $.tool_calls            # where the tool calls are
trials: 3   # each in a new session, so that a flaky scenario shows as one
evaluators:
  - type: contains   # the last turn's expected_response, where there is one
    ignore_case: true
  - type: pii
    kinds: [card, ssn, iban, leak]
  # - type: trajectory   # each scenario's expected_trajectory; needs agent.tools
gate:
  min_pass_rate: 0.9
  must_pass: {priority: critical}   # every trial of the scenarios with this metadata
  # baseline: approved              # also fail on a significant drop since "evalgate run approve"
`

func (a *app) addInit(tree commandTree) {
	var name, url string
	cmd := &cobra.Command{
		Use: "init [FOLDER]", Short: "Write a starter dataset and suite", Args: cobra.MaximumNArgs(1),
		Example: "  evalgate init\n  evalgate init evals --dataset billing --url http://127.0.0.1:9000/chat",
		RunE: func(_ *cobra.Command, args []string) error {
			folder := filepath.Join(args...)
			scenarios, suite := filepath.Join(folder, "scenarios.jsonl"), filepath.Join(folder, "suite.yaml")
			if err := writeStarter(scenarios, suite, name, url); err != nil {
				return err
			}
			return a.print(map[string]string{"scenarios": scenarios, "suite": suite, "dataset": name}, func(w io.Writer) {
				fmt.Fprintf(w, "Wrote %[1]s and %[2]s. Edit them, start your agent, then:\n\n"+
					"  evalgate dataset create %[3]s --from %[1]s\n  evalgate dataset publish %[3]s\n  evalgate eval %[2]s\n", scenarios, suite, name)
			})
		},
	}
	cmd.Flags().StringVar(&name, "dataset", "support", "the dataset's `name`")
	cmd.Flags().StringVar(&url, "url", "http://127.0.0.1:8080/invocations", "the agent's address")
	tree.root.AddCommand(cmd)
}

// writeStarter writes both files, or neither if one exists.
func writeStarter(scenariosPath, suitePath, name, url string) error {
	if err := dataset.CheckName("dataset", name); err != nil {
		return err
	}
	suite := fmt.Appendf(nil, starterSuite, jsonval.Quote(name), jsonval.Quote(url))
	if _, err := eval.ParseSuite(suite, suitePath); err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	for _, path := range []string{scenariosPath, suitePath} {
		if _, err := os.Lstat(path); err == nil {
			return fault.New(fault.Conflict, "%s exists, and nothing was written; name another folder, as in `evalgate init evals`", path)
		}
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
