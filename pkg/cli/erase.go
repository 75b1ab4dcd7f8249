package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/verdict"
)

func (a *app) addErasure(tree commandTree) {
	tree.dataset.AddCommand(a.datasetErase())
	tree.run.AddCommand(a.runDelete())
}

func (a *app) datasetErase() *cobra.Command {
	var req dataset.ErasureRequest
	var yes bool
	cmd := a.command("erase NAME --id ID...", "Remove items for good, from the draft, every version, staging and every run",
		"  evalgate dataset erase support --id card-lost\n  evalgate dataset erase support --id card-lost --reason \"request 4711\" --yes", cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if strings.Contains(args[0], "@") {
				return fault.New(fault.Invalid, "an erasure covers the draft and every version; name the dataset without @")
			}
			if len(req.IDs) > 0 { // as in --id a b c
				req.IDs = append(req.IDs, args[1:]...)
			}
			req.DryRun = !yes
			result, err := c.Erase(ctx, args[0], req, a.progress())
			if yes && ctx.Err() != nil && err != nil {
				return fault.New(fault.Unavailable, "interrupted, so some of the text may remain; run the same erasure again")
			}
			if err != nil {
				return err
			}
			err = a.print(result, func(w io.Writer) { printErasure(w, args[0], result) })
			if len(result.Copies) > 0 {
				a.note("Warning: these items stay, and have an erased item's content or were captured from one: %s", strings.Join(result.Copies, ", "))
			}
			if !yes {
				a.note("Nothing was erased. To erase for good, run this again with --reason and --yes.")
			}
			return err
		})
	cmd.Flags().StringArrayVar(&req.IDs, "id", nil, "an item to erase (repeatable)")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why; it is kept with each version that changes, so do not quote the items")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "erase; without this, only show what would go")
	return cmd
}

func printErasure(w io.Writer, name string, r dataset.ErasureResult) {
	verb := "Erased"
	if r.DryRun {
		verb = "Would erase"
	}
	fmt.Fprintf(w, "%s %s from %s:\n", verb, verdict.Plural(r.Items, "item"), name)
	fmt.Fprintf(w, "  draft\t%s\n", verdict.Plural(r.Draft, "item"))
	for _, v := range r.Versions {
		fmt.Fprintf(w, "  version %d\t%s; its digest goes from %.19s to %.19s\n", v.Number, verdict.Plural(v.Items, "item"), v.FormerDigest, v.Digest)
	}
	fmt.Fprintf(w, "  staging\t%s\n", verdict.Plural(r.Staged, "item"))
	for _, run := range r.Runs {
		fmt.Fprintf(w, "  run %s\tthe text of %s, and %s\n", run.ID, verdict.Plural(run.Attempts, "attempt"), verdict.Plural(run.Labels, "label"))
	}
	fmt.Fprintf(w, "  media\t%s that nothing else uses\n", verdict.Plural(r.Media, "file"))
	fmt.Fprintf(w, "  uploads and exports\tall (%s), and all cached judgements\n", verdict.Plural(r.Files, "file"))
}

func (a *app) runDelete() *cobra.Command {
	var yes bool
	cmd := a.command("delete RUN", "Delete a run with its transcripts and labels, unless it is a baseline or other runs need it",
		"  evalgate run delete "+exampleRun+" --yes", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if !yes {
				run, err := c.CheckDeleteRun(ctx, args[0])
				if err != nil {
					return err
				}
				return fault.New(fault.Invalid, "this would delete run %s of suite %q for good, with its %s; add --yes to do so",
					run.ID, run.Suite, verdict.Plural(run.Attempts, "attempt"))
			}
			run, err := c.DeleteRun(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(run, func(w io.Writer) { fmt.Fprintf(w, "Deleted run %s\n", run.ID) })
		})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete; without this, only say whether it can be")
	return cmd
}
