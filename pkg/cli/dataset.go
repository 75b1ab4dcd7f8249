package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

func (a *app) datasetCommands() []*cobra.Command {
	return []*cobra.Command{a.datasetList(), a.datasetShow(), a.datasetUpdate(), a.datasetTag(), a.datasetDelete(), a.datasetLog()}
}

func (a *app) datasetList() *cobra.Command {
	var tags []string
	cmd := a.command("list", "List the project's datasets", "  evalgate dataset list --tag team=payments", cobra.NoArgs,
		func(ctx context.Context, c *client.Client, _ []string) error {
			return printList(a, c.Datasets(ctx, tags...), 0, "NAME\tSCHEMA\tITEMS\tLATEST\tDRAFT\tTAGS\tTITLE", "No datasets. `evalgate dataset create` makes one.",
				func(d dataset.Dataset) []string {
					return []string{d.Name, string(d.Schema), strconv.Itoa(d.Items), latestOf(d), draftState(d), tagText(d.Tags), shorten(d.Title, 50)}
				})
		})
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "only those with this tag, as KEY or KEY=VALUE (repeatable)")
	return cmd
}

func latestOf(d dataset.Dataset) string {
	if d.LatestVersion == 0 {
		return "none"
	}
	return strconv.Itoa(d.LatestVersion)
}

func draftState(d dataset.Dataset) string {
	if d.Modified {
		return "unpublished changes"
	}
	return "published"
}

func tagText(tags map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, key+"="+tags[key])
	}
	return strings.Join(pairs, ", ")
}

func (a *app) datasetShow() *cobra.Command {
	return a.command("show REF", "Show a dataset, or one of its versions", "  evalgate dataset show support\n  evalgate dataset show support@2", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			if ref.Version == dataset.Draft {
				return a.printDataset(c.Dataset(ctx, ref.Name))
			}
			v, err := c.Version(ctx, ref)
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) {
				printFields(w, "Version", v.Ref().String(), "Label", v.Label, "Note", v.Note, "Published", when(v.CreatedAt)+" by "+v.Author)
				printContents(w, v.Layout, v.Contents)
			})
		})
}

// printFields writes names and values in two columns, leaving out the empty ones.
func printFields(w io.Writer, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fmt.Fprintf(w, "%s\t%s\n", pairs[i], oneLine(pairs[i+1]))
		}
	}
}

func printContents(w io.Writer, layout dataset.Layout, contents dataset.Contents) {
	var columns []string
	for _, column := range layout.Columns {
		columns = append(columns, fmt.Sprintf("%s (%s)", column.Name, column.Type))
	}
	printFields(w, "Schema", string(layout.Schema), "Columns", strings.Join(columns, ", "), "Key", layout.Key,
		"Items", fmt.Sprintf("%d (%d bytes)", contents.Items, contents.Bytes), "Digest", contents.Digest)
}

func (a *app) printDataset(d dataset.Dataset, err error) error {
	if err != nil {
		return err
	}
	return a.print(d, func(w io.Writer) {
		printFields(w, "Name", d.Name, "Title", d.Title, "Description", d.Description, "Tags", tagText(d.Tags))
		printContents(w, d.Layout, d.Contents)
		printFields(w, "Draft", fmt.Sprintf("revision %d, %s", d.Revision, draftState(d)), "Latest version", latestOf(d), "Updated", when(d.UpdatedAt), "ARN", d.ARN)
	})
}

func (a *app) datasetUpdate() *cobra.Command {
	var title, description string
	var cmd *cobra.Command
	cmd = a.command("update NAME", "Change a dataset's title or description", `  evalgate dataset update support --title "Support desk"`, cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			var update dataset.Update
			if cmd.Flags().Changed("title") {
				update.Title = &title
			}
			if cmd.Flags().Changed("description") {
				update.Description = &description
			}
			return a.printDataset(c.UpdateDataset(ctx, args[0], update))
		})
	cmd.Flags().StringVar(&title, "title", "", "new title")
	cmd.Flags().StringVar(&description, "description", "", "new description")
	cmd.MarkFlagsOneRequired("title", "description")
	return cmd
}

func (a *app) datasetTag() *cobra.Command {
	var update dataset.Update
	cmd := a.command("tag NAME [KEY=VALUE...]", "Set or remove a dataset's tags", "  evalgate dataset tag support team=payments --remove stage", cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if update.SetTags, err = parsePairs(args[1:]); err != nil {
				return err
			}
			return a.printDataset(c.UpdateDataset(ctx, args[0], update))
		})
	cmd.Flags().StringArrayVar(&update.RemoveTags, "remove", nil, "remove the tag with this `key` (repeatable)")
	return cmd
}

func (a *app) datasetDelete() *cobra.Command {
	var yes bool
	cmd := a.command("delete REF", "Delete a dataset with its versions and runs, or one version", "  evalgate dataset delete support@2\n  evalgate dataset delete support --yes", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], "")
			if err != nil {
				return err
			}
			if !yes && isTerminal(a.stdin) {
				fmt.Fprintf(a.stderr, "Delete %s for good? [y/N] ", args[0])
				if answer, _ := bufio.NewReader(a.stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(answer), "y") {
					return fault.New(fault.Invalid, "nothing was deleted")
				}
			}
			if ref.Version != "" {
				v, err := c.DeleteVersion(ctx, ref)
				if err != nil {
					return err
				}
				return a.print(v, func(w io.Writer) { fmt.Fprintf(w, "Deleted %s\n", v.Ref()) })
			}
			d, err := c.DeleteDataset(ctx, ref.Name)
			if err != nil {
				return err
			}
			return a.print(d, func(w io.Writer) { fmt.Fprintf(w, "Deleted %s\n", d.Name) })
		})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even on a terminal")
	return cmd
}

func (a *app) datasetLog() *cobra.Command {
	var limit int
	cmd := a.command("log NAME", "Show who wrote what, newest first", "  evalgate dataset log support --limit 10", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Log(ctx, args[0]), limit, "TIME\tREVISION\tAUTHOR\tACTION\tDETAIL", "Nothing is logged.", func(e dataset.LogEntry) []string {
				return []string{when(e.Time), strconv.FormatInt(e.Revision, 10), e.Author, e.Action, shorten(e.Detail, 100)}
			})
		})
	cmd.Flags().IntVar(&limit, "limit", 0, "show at most this many")
	return cmd
}

func (a *app) sweepCommand() *cobra.Command {
	return &cobra.Command{
		Use: "sweep", Short: "Reclaim local storage that two sweeps a day apart both found unreferenced", Example: "  evalgate sweep", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.endpoint != "" {
				return fault.New(fault.Unsupported, "a deployed stack sweeps itself every day; unset EVALGATE_ENDPOINT to sweep the local folder")
			}
			l, err := a.openLocal()
			if err != nil {
				return err
			}
			report, err := l.Sweeper.Sweep(cmd.Context())
			if err != nil && report.Damaged == nil {
				return err
			}
			err = a.print(report, func(w io.Writer) {
				for _, damage := range report.Damaged {
					fmt.Fprintf(w, "Left dataset %s alone, as it is damaged: %s\n", damage.Dataset, damage.Error)
				}
				fmt.Fprintf(w, "Deleted %d objects (%d bytes); %d more are unreferenced and go after a day\n", report.Deleted, report.DeletedBytes, report.Pending)
			})
			if err == nil && report.Damaged != nil {
				return exitFailed
			}
			return err
		},
	}
}
