package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/runs/agent"
)

// agentFlags say where an agent is, for the commands that work out the rest.
type agentFlags struct{ url, secret, secretHeader string }

func (f *agentFlags) register(cmd *cobra.Command, usage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "agent", "", usage)
	flags.StringVar(&f.secret, "secret", "", "with --agent, its token: env:NAME or a Secrets Manager ARN")
	flags.StringVar(&f.secretHeader, "secret-header", "", "send --secret in this `header`, not as a bearer token")
}

// discover sends the agent one message, and works out its settings.
func (f agentFlags) discover(ctx context.Context) (agent.Discovery, error) {
	given := eval.Agent{URL: f.url, Secret: f.secret, SecretHeader: f.secretHeader}
	suite, err := eval.ParseSuite([]byte("dataset: any\n"+agentBlock(given)), "doctor")
	if err == nil {
		err = agent.Validate(suite.Agent)
	}
	if err != nil {
		return agent.Discovery{}, inFlags(err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(suite.Agent.Timeout))
	defer cancel()
	return agent.Discover(ctx, given, agent.Options{AWS: local.AWSConfig()})
}

// inFlags words a mistake in the suite that discover made up as one in the flag that the user gave.
func inFlags(err error) error {
	flags := map[string]string{"agent.url": "--agent", "agent.secret": "--secret", "agent.secret_header": "--secret-header"}
	if refused, ok := errors.AsType[*fault.Error](err); ok {
		for _, problem := range refused.Problems {
			if flag, known := flags[problem.Field]; known {
				return fault.New(fault.Invalid, "%s %s", flag, problem.Message)
			}
		}
	}
	return fmt.Errorf("--agent: %w", err)
}

func (a *app) doctorAgent(ctx context.Context, flags agentFlags) error {
	found, err := flags.discover(ctx)
	if err != nil {
		return err
	}
	return a.printDiscovery(found)
}

func (a *app) printDiscovery(found agent.Discovery) error {
	if err := a.print(found, func(w io.Writer) { writeDiscovery(w, found) }); err != nil || len(found.Problems) == 0 {
		return err
	}
	return exitUnmeasured
}

func writeDiscovery(w io.Writer, found agent.Discovery) {
	show := shower(w)
	fmt.Fprintf(w, "Sent: %s\n", agent.Greeting)
	if found.Agent != nil {
		show("protocol", cmp.Or(found.Agent.Protocol, "none that is known; if the text shows that the agent missed the message, set agent.request"))
	}
	if len(found.Problems) == 0 {
		show("text", cmp.Or(shorten(found.Text, 500), "(empty)"))
		for _, tool := range found.Tools {
			show("tool", tool.Name+" "+shorten(string(tool.Arguments), 500))
		}
		show("tools unknown", found.ToolsNote)
	}
	show("also offered", shorten(strings.Join(found.Others, ", "), 500))
	for _, problem := range found.Problems {
		show("problem", problem)
	}
	if found.Agent != nil {
		fmt.Fprintf(w, "\nPut this in your suite:\n\n%s", agentBlock(*found.Agent))
	}
}

// plainScalar matches text that YAML reads as itself without quotes.
var plainScalar = regexp.MustCompile(`^(https?://|env:)[\w./:-]*[\w/]$`)

// agentBlock writes the settings that discovery gives, as YAML.
func agentBlock(spec eval.Agent) string {
	var block strings.Builder
	write := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&block, "  %s: %s\n", key, value)
		}
	}
	quoted := func(text string) string {
		if text == "" || plainScalar.MatchString(text) {
			return text
		}
		return string(jsonval.Quote(text))
	}
	write("url", quoted(spec.URL))
	write("protocol", spec.Protocol)
	if request, _ := jsonval.Members(json.RawMessage(spec.Request)); len(request) > 0 {
		var members []string
		for _, member := range request {
			members = append(members, fmt.Sprintf("%s: %s", member.Name, member.Value))
		}
		write("request", "{"+strings.Join(members, ", ")+"}")
	}
	write("response", spec.Response)
	write("tools", spec.Tools)
	write("secret", quoted(spec.Secret))
	write("secret_header", quoted(spec.SecretHeader))
	return "agent:\n" + block.String()
}
