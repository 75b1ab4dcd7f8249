package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
)

func (a *app) versionCommands() []*cobra.Command {
	return []*cobra.Command{a.datasetPublish(), a.datasetVersions(), a.datasetDiff(), a.datasetRestore(), a.datasetVerify()}
}

func (a *app) datasetPublish() *cobra.Command {
	var p dataset.Publication
	var write writeFlags
	cmd := a.command("publish NAME", "Publish the draft as the next immutable version", `  evalgate dataset publish support --label 1.0.0 --note "Refund cases"`, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			name, err := draftName(args[0])
			if err != nil {
				return err
			}
			v, err := c.Publish(ctx, name, p, write.options()...)
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) { fmt.Fprintf(w, "Published %s: %d items, %s\n", v.Ref(), v.Items, v.Digest) })
		})
	cmd.Flags().StringVar(&p.Label, "label", "", "a second, permanent name for the version, such as 1.0.0")
	cmd.Flags().StringVar(&p.Note, "note", "", "what changed and why")
	return write.register(cmd)
}

func (a *app) datasetVersions() *cobra.Command {
	return a.command("versions NAME", "List a dataset's versions, newest first", "  evalgate dataset versions support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Versions(ctx, args[0]), 0, "VERSION\tLABEL\tITEMS\tPUBLISHED\tAUTHOR\tDIGEST\tNOTE", "No versions. `evalgate dataset publish` makes one.",
				func(v dataset.Version) []string {
					return []string{strconv.Itoa(v.Number), v.Label, strconv.Itoa(v.Items), when(v.CreatedAt), v.Author, shorten(v.Digest, 19), versionNote(v)}
				})
		})
}

func versionNote(v dataset.Version) string {
	note := shorten(v.Note, 60)
	for _, e := range v.Erasures {
		note += fmt.Sprintf(" [%d erased by %s, %s: %s; was %.19s]", e.Items, e.Author, when(e.Time), shorten(e.Reason, 60), e.FormerDigest)
	}
	return note
}

func (a *app) datasetDiff() *cobra.Command {
	return a.command("diff REF REF", "Show how two versions differ, field by field", "  evalgate dataset diff support@1 support@2\n  evalgate dataset diff support@latest support", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			from, fromErr := dataset.ParseRef(args[0], dataset.Draft)
			to, toErr := dataset.ParseRef(args[1], dataset.Draft)
			if err := cmp.Or(fromErr, toErr); err != nil {
				return err
			}
			d, err := c.Diff(ctx, from, to, a.progress())
			if err != nil {
				return err
			}
			return a.print(d, func(w io.Writer) {
				printChanges(w, d)
				fmt.Fprintln(w, summarize(d))
			})
		})
}

// printChanges writes a diff's columns and items.
func printChanges(w io.Writer, d dataset.Diff) {
	for _, field := range d.Columns {
		fmt.Fprintf(w, "~ column %s\n", fieldChange(field))
	}
	signs := map[dataset.ChangeKind]string{dataset.Added: "+", dataset.Removed: "-", dataset.Changed: "~"}
	for _, change := range d.Changes {
		fmt.Fprintf(w, "%s %s\n", signs[change.Kind], oneLine(change.ID))
		for _, field := range change.Fields {
			fmt.Fprintf(w, "    %s\n", fieldChange(field))
		}
	}
	if d.Truncated {
		fmt.Fprintf(w, "… and %d more\n", d.Added+d.Removed+d.Changed-len(d.Changes))
	}
}

func fieldChange(f dataset.FieldChange) string {
	value := func(raw json.RawMessage) string { return shorten(cmp.Or(string(raw), "(none)"), 200) }
	return fmt.Sprintf("%s: %s -> %s", oneLine(cmp.Or(f.Path, "(key order)")), value(f.From), value(f.To))
}

// summarize gives a diff's counts in one line.
func summarize(d dataset.Diff) string {
	counts := fmt.Sprintf("%d added, %d removed, %d changed, %d unchanged", d.Added, d.Removed, d.Changed, d.Unchanged)
	switch {
	case d.Reordered:
		return counts + "; the order differs"
	case d.Added+d.Removed+d.Changed+len(d.Columns) == 0:
		return fmt.Sprintf("no change (%d unchanged)", d.Unchanged)
	}
	return counts
}

func (a *app) datasetRestore() *cobra.Command {
	var write writeFlags
	return write.register(a.command("restore REF", "Make the draft equal to a version", "  evalgate dataset restore support@2", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			return a.printDataset(c.Restore(ctx, ref, write.options()...))
		}))
}

func (a *app) datasetVerify() *cobra.Command {
	return a.command("verify NAME", "Check the digest of the draft and of every version; exit 1 on damage", "  evalgate dataset verify support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			v, err := c.Verify(ctx, ref.Name, a.progress())
			if err != nil {
				return err
			}
			err = a.print(v, func(w io.Writer) {
				for _, problem := range v.Damaged {
					fmt.Fprintln(w, problem)
				}
				fmt.Fprintf(w, "Checked the draft and %d versions: %d damaged\n", len(v.Checked)-1, len(v.Damaged))
			})
			if err == nil && len(v.Damaged) > 0 {
				return exitFailed
			}
			return err
		})
}
