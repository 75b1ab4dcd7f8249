package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/runs/attempt"
	"evalgate/pkg/internal/runs/runner"
)

func (a *app) addDoctor(tree commandTree) {
	var id, version string
	var given agentFlags
	cmd := a.command("doctor [SUITE.yaml]", "Try one scenario and show each step, or find an agent's settings",
		`  evalgate doctor --agent http://127.0.0.1:8080/invocations
  evalgate doctor release.yaml
  evalgate doctor release.yaml --id refund_over_limit --version draft`, cobra.MaximumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			diagnosis, err := a.diagnose(ctx, args[0], id, version, given.url)
			if err != nil {
				return err
			}
			if err := a.print(diagnosis, func(w io.Writer) { writeDiagnosis(w, diagnosis) }); err != nil || len(diagnosis.Problems) == 0 {
				return err
			}
			return exitUnmeasured
		})
	withSuite := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch alone := len(args) == 0; {
		case alone && given.url == "":
			return fault.New(fault.Invalid, "give a suite file, or an agent's address with --agent")
		case alone && id+version != "":
			return fault.New(fault.Invalid, "--id and --version choose a scenario of a suite; give the suite file")
		case alone:
			return a.doctorAgent(cmd.Context(), given)
		case given.secret+given.secretHeader != "":
			return fault.New(fault.Invalid, "a suite names its own secret; leave out --secret and --secret-header")
		}
		return withSuite(cmd, args)
	}
	cmd.Long = cmd.Short + `.

With --agent and no suite, it sends one harmless message, recognises the protocol, and prints the agent block for a suite.

The agent and the models are called from this machine, with your credentials, and no run is stored.
For a target, the stack supplies the agent's address and the names of its secret, role and log groups.
The exit code is 0 if the scenario could be measured, pass or fail, and 3 if it could not.`
	cmd.Flags().StringVar(&id, "id", "", "try this `scenario`, not the first that the suite runs")
	cmd.Flags().StringVar(&version, "version", "", "read this `version` of the dataset: a number, a label, latest or draft")
	given.register(cmd, "find the settings of the agent at this `URL`; with a suite, replace its agent's address")
	tree.root.AddCommand(cmd)
}

func (a *app) diagnose(ctx context.Context, path, id, version, address string) (none attempt.Diagnosis, _ error) {
	file, err := a.openSuite(path, eval.Request{Version: version})
	if err != nil {
		return none, err
	}
	a.here = a.here || eval.IsPath(file.Dataset) // the file's dataset is kept on this machine
	ref, err := a.datasetOf(ctx, file)
	if err != nil {
		return none, err
	}
	c, err := a.client()
	if err != nil {
		return none, err
	}
	file.Gate = nil
	suite, err := file.WithFiles(file.request.Files)
	if err != nil {
		return none, err
	}
	if address != "" {
		if suite.Agent.Kind() != eval.AgentURL {
			return none, fault.New(fault.Invalid, "--agent replaces agent.url, and %s has none", path)
		}
		suite.Agent.URL = address
		if err := suite.Validate(); err != nil {
			return none, err
		}
	}
	if id != "" {
		suite.Filter = eval.Filter{IDs: []string{id}}
	}
	if target := suite.Agent.Target; target != "" {
		if suite.Agent, err = c.ResolveAgent(ctx, ref.Name, file.request.Suite); err != nil {
			return none, err
		}
		a.note("Calling the target %s with your credentials. `evalgate eval %s --id ID --trials 1` tries the stack's.", target, path)
	}
	harnesses := local.Harnesses(a.stderr)
	if suite, err = harnesses.Admit(a.project, suite); err != nil {
		return none, err
	}
	ref.Version = cmp.Or(version, ref.Version)
	tested, err := c.Version(ctx, ref)
	if err != nil {
		return none, err
	}
	read, err := dataset.NewScenarioReader(tested.Layout, suite.Columns)
	if err != nil {
		return none, err
	}
	job := runner.Job{Project: a.project, Suite: suite, Layout: tested.Layout, Media: func(ctx context.Context, url string) ([]byte, error) {
		return c.Media(ctx, ref.Name, url)
	}}
	return harnesses.Diagnose(ctx, job, firstSelected(c.Items(ctx, tested.Ref()), read, suite.Filter), func(text string) { a.note("%s", text) })
}

// firstSelected selects the first scenario that the filter keeps. It yields the others too, because placeholders and
// leaks are checked against the whole dataset.
func firstSelected(items iter.Seq2[dataset.Item, error], read dataset.ScenarioReader, filter eval.Filter) iter.Seq2[runner.Candidate, error] {
	return func(yield func(runner.Candidate, error) bool) {
		keeps, found := filter.Selector(), false
		for item, err := range items {
			var scenario dataset.Scenario
			if err == nil {
				scenario, err = read(item)
			}
			selected := !found && err == nil && keeps(scenario)
			found = found || selected
			if !yield(runner.Candidate{Scenario: scenario, Selected: selected}, err) || err != nil {
				return
			}
		}
	}
}

// shower returns a function that writes a labelled line, unless its text is empty.
func shower(w io.Writer) func(label, text string) {
	return func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "  %s\t%s\n", label, strings.NewReplacer("\r\n", "\n\t", "\n", "\n\t", "\t", " ").Replace(strings.TrimSpace(text)))
		}
	}
}

func writeDiagnosis(w io.Writer, d attempt.Diagnosis) {
	show := shower(w)
	fmt.Fprintf(w, "Scenario %s, in session %s\n", oneLine(d.Scenario), d.Transcript.SessionID)
	show("setup", string(d.Transcript.Setup))
	for i, call := range d.Calls {
		fmt.Fprintf(w, "\nTurn %d\n", i+1)
		show("request", call.Request)
		show("raw reply", call.Reply)
		if i < len(d.Transcript.Turns) {
			turn := d.Transcript.Turns[i]
			show("text", cmp.Or(turn.Output, "(empty)"))
			for _, tool := range turn.Tools {
				show("tool", strings.TrimSuffix(fmt.Sprintf("%s %s -> %s", tool.Name, tool.Arguments, shorten(string(tool.Result), 500)), " -> "))
			}
			show("took", fmt.Sprintf("%d ms", turn.LatencyMS))
		}
	}
	fmt.Fprintln(w, "\nResult")
	show("ended by", string(d.Transcript.Stop))
	show("state", string(d.Transcript.State))
	show("tools unknown", d.Transcript.ToolsNote)
	for _, answer := range d.JudgeAnswers {
		show("judge's answer", cmp.Or(answer, "(empty)"))
	}
	for _, score := range d.Scores {
		show(string(score.Outcome), strings.TrimSuffix(score.Evaluator+": "+score.Reason, ": "))
	}
	show("not checked", strings.Join(d.Unchecked, "; "))
	if len(d.Problems) == 0 {
		fmt.Fprintln(w, "\nThe suite can measure this scenario.")
		return
	}
	fmt.Fprintln(w, "\nProblems")
	for _, problem := range d.Problems {
		show("-", problem)
	}
}
