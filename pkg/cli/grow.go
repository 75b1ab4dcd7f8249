package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
)

func (a *app) addGrow(tree commandTree) {
	tree.root.AddCommand(a.captureCommand(), group("staged", "Review captured and model-written items",
		a.stagedList(), a.stagedGroups(), a.stagedShow(),
		a.stagedDecision("accept", "Append staged items to the draft", "Accepted", (*client.Client).AcceptStaged),
		a.stagedDecision("discard", "Drop staged items", "Discarded", (*client.Client).DiscardStaged)))
	tree.dataset.AddCommand(a.synthesizeCommand(), a.statsCommand())
}

// draftCommand returns a command whose first argument is a draft. do gets its name in place of that.
func (a *app) draftCommand(use, short, example string, args cobra.PositionalArgs, do action) *cobra.Command {
	return a.command(use, short, example, args, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if args[0], err = draftName(args[0]); err != nil {
			return err
		}
		return do(ctx, c, args)
	})
}

func modelServerFlags(cmd *cobra.Command, server *dataset.ModelServer) {
	flags := cmd.Flags()
	flags.StringVar(&server.ModelURL, "model-url", "", "the model is on this OpenAI-compatible `server`, such as http://127.0.0.1:11434/v1")
	flags.StringVar(&server.ModelSecret, "model-secret", "", "the server's key, as a `reference`: env:NAME or a Secrets Manager ARN")
	flags.StringVar(&server.ModelSecretHeader, "model-secret-header", "", "send the key in this `header`, and not as a bearer token")
}

func (a *app) synthesizeCommand() *cobra.Command {
	var s dataset.Synthesis
	cmd := a.draftCommand("synthesize NAME", "Have a model write items, and stage them for review",
		`  evalgate dataset synthesize support --model MODEL_ID --count 50 --edge --describe "Refund requests to a shoe shop's agent"`, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			staging, err := c.Synthesize(ctx, args[0], s, a.progress())
			if err == nil {
				err = a.printStaging(args[0], stagingResult{Staging: staging})
			}
			if err == nil && staging.Count < s.Count {
				return exitFailed
			}
			return err
		})
	flags := cmd.Flags()
	flags.StringVar(&s.Model, "model", "", "the model that writes: a Bedrock id, or its name at --model-url")
	modelServerFlags(cmd, &s.ModelServer)
	flags.StringVar(&s.Description, "describe", "", "what the agent does, and what the items should test")
	flags.IntVar(&s.Count, "count", 20, "how many items, up to 1,000")
	flags.StringArrayVar(&s.Seeds, "seed", nil, "the `id` of an item to take as an example (default: some from all over the dataset)")
	flags.StringVar(&s.Version, "seed-version", "", "take the examples from this `version` (default: the draft)")
	flags.BoolVar(&s.Edge, "edge", false, "make a quarter of the items edge cases")
	flags.BoolVar(&s.Hostile, "hostile", false, "make a quarter of the items hostile")
	cmd.MarkFlagsOneRequired("model")
	cmd.MarkFlagsOneRequired("describe")
	return cmd
}

// stagingResult is what capture and synthesize print.
type stagingResult struct {
	dataset.Staging
	Accepted *dataset.Review `json:"accepted,omitempty"`
}

func (a *app) printStaging(name string, r stagingResult) error {
	err := a.print(r, func(w io.Writer) {
		if r.Count > 0 {
			fmt.Fprintln(w, "ID\tFROM\tFIRST MESSAGE")
		}
		for _, item := range r.Preview {
			fmt.Fprintf(w, "%s\t%s\t%s\n", oneLine(item.ID), oneLine(stagedSource(item.Provenance)), oneLine(shorten(item.Summary, 70)))
		}
		if more := r.Count - len(r.Preview); more > 0 {
			fmt.Fprintf(w, "… and %d more\n", more)
		}
	})
	var left, masked []string
	for _, part := range []struct {
		n   int
		why string
	}{{r.Known, "captured before"}, {r.Duplicates, "like another item"}, {r.Filtered, "not matching the filter"}, {r.Refused, "unusable"}} {
		if part.n > 0 {
			left = append(left, fmt.Sprint(part.n, " ", part.why))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Masked)) {
		masked = append(masked, fmt.Sprint(r.Masked[kind], " ", kind))
	}
	if left != nil {
		a.note("Left out: %s.", strings.Join(left, ", "))
	}
	for _, problem := range r.Problems {
		a.note("  %s", problem)
	}
	if masked != nil {
		a.note("Masked: %s.", strings.Join(masked, ", "))
	}
	for _, note := range r.Notes {
		a.note("Note: %s.", note)
	}
	if r.InputTokens > 0 {
		a.note("The model used %d input and %d output tokens.", r.InputTokens, r.OutputTokens)
	}
	switch {
	case r.Count == 0:
		a.note("Nothing was staged.")
	case r.DryRun:
		a.note("Would stage %d; nothing was written.", r.Count)
	case r.Accepted != nil:
		a.note("Added %d to the draft of %s, now at revision %d.", len(r.Accepted.IDs), name, r.Accepted.Revision)
	default:
		a.note("Staged %d; the draft is unchanged. Read one with `evalgate staged show %s ID`, then:\n  evalgate staged accept %[2]s --batch %s", r.Count, name, r.Batch)
	}
	return err
}

func stagedSource(p dataset.Provenance) string {
	switch {
	case p.Origin == dataset.ModelWritten:
		return "model-written, " + p.Case
	case p.Scenario != "":
		return fmt.Sprintf("%s, trial %d", shorten(p.Scenario, 40), p.Trial)
	}
	return "session " + shorten(p.Session, 40)
}

func (a *app) stagedList() *cobra.Command {
	var batch string
	cmd := a.draftCommand("list NAME", "List the items that wait for review", "  evalgate staged list support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Staged(ctx, args[0], batch), 0, "ID\tBATCH\tFROM\tFIRST MESSAGE",
				"Nothing is staged. `evalgate capture` and `evalgate dataset synthesize` stage items.", func(item dataset.Staged) []string {
					return []string{item.ID, item.Batch, stagedSource(item.Provenance), shorten(item.Summary, 60)}
				})
		})
	cmd.Flags().StringVar(&batch, "batch", "", "only those of one capture or synthesis")
	return cmd
}

func (a *app) stagedShow() *cobra.Command {
	return a.draftCommand("show NAME ID", "Print one staged item", "  evalgate staged show support captured-3f9a2c1d77b0", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			item, err := c.StagedItem(ctx, args[0], args[1])
			var indented bytes.Buffer
			if err == nil {
				err = json.Indent(&indented, item.Data, "", "  ")
			}
			if err != nil {
				return err
			}
			return a.print(item, func(w io.Writer) { fmt.Fprintln(w, &indented) })
		})
}

type decision func(*client.Client, context.Context, string, dataset.Selection, ...client.CallOption) (dataset.Review, error)

func (a *app) stagedDecision(verb, short, past string, decide decision) *cobra.Command {
	var selection dataset.Selection
	var write writeFlags
	cmd := a.draftCommand(verb+" NAME [ID...]", short,
		fmt.Sprintf("  evalgate staged %s support captured-3f9a2c1d77b0\n  evalgate staged %[1]s support --all", verb), cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			selection.IDs = args[1:]
			review, err := decide(c, ctx, args[0], selection, write.options()...)
			if err != nil {
				return err
			}
			return a.print(review, func(w io.Writer) {
				fmt.Fprintf(w, "%s %d; the draft of %s is at revision %d.\n", past, len(review.IDs), args[0], review.Revision)
			})
		})
	cmd.Flags().StringVar(&selection.Batch, "batch", "", "the items of one capture or synthesis")
	cmd.Flags().BoolVar(&selection.All, "all", false, "every staged item")
	if verb == "accept" {
		write.register(cmd)
	}
	return cmd
}
