package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/runs/verdict"
)

func (a *app) addBackup(tree commandTree) { tree.root.AddCommand(a.backup(), a.restoreBackup()) }

func (a *app) backup() *cobra.Command {
	var how dataset.BackupOptions
	var path string
	cmd := a.command("backup -o FILE", "Write the project's datasets, versions, media, suites, runs and baselines to one file",
		"  evalgate backup -o shop.backup", cobra.NoArgs,
		func(ctx context.Context, c *client.Client, _ []string) error {
			var b dataset.Backup
			write := func(w io.Writer) (err error) {
				b, err = c.Backup(ctx, w, how, a.progress())
				return err
			}
			var err error
			switch {
			case path != "-":
				err = writeOutput(path, durably(write))
			case isTerminal(a.stdout):
				err = fault.New(fault.Invalid, "a backup is not text; name a file with -o")
			default:
				a.printed, err = true, write(a.stdout)
			}
			if err != nil {
				return err
			}
			for _, d := range b.Datasets {
				if d.Unfinished != nil {
					a.note("Note: these runs had not finished, and are left out: %s", strings.Join(d.Unfinished, ", "))
				}
			}
			if path == "-" {
				return nil
			}
			return a.print(b, func(w io.Writer) {
				printBackup(w, b)
				fmt.Fprintf(w, "Wrote %s of project %s to %s (%d bytes)\n", verdict.Plural(len(b.Datasets), "dataset"), b.Project, path, b.Bytes)
			})
		})
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to write, or - for stdout")
	cmd.Flags().StringArrayVar(&how.Datasets, "dataset", nil, "back up only this one (repeatable)")
	_ = cmd.MarkFlagRequired("output") // it has just been added
	return cmd
}

// durably has what write puts in a plain file reach the disk, before that takes an older one's place.
func durably(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		err := write(w)
		if file, ok := w.(*os.File); ok && err == nil {
			if info, statErr := file.Stat(); statErr == nil && info.Mode().IsRegular() {
				err = file.Sync()
			}
		}
		return err
	}
}

func (a *app) restoreBackup() *cobra.Command {
	var how dataset.BackupOptions
	cmd := a.command("restore FILE", "Check a backup, and make its datasets in this project; it never overwrites",
		"  evalgate restore shop.backup --project shop", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			content, size, release, err := a.openInput(args[0])
			if err != nil {
				return err
			}
			defer release()
			if _, piped := content.(spool.File); piped && size > dataset.MaxFileBytes {
				return fault.New(fault.Invalid, "a backup of over 500 MB cannot be restored from a pipe; save it, and name the file")
			}
			b, err := c.RestoreBackup(ctx, content, size, how, a.progress())
			if err != nil {
				return err
			}
			return a.print(b, func(w io.Writer) {
				verb := "Restored"
				if how.DryRun {
					verb = "The backup is whole. Would restore"
				}
				printBackup(w, b)
				fmt.Fprintf(w, "%s %s into project %s, from the backup of project %s made at %s\n",
					verb, verdict.Plural(len(b.Datasets), "dataset"), c.Project(), b.Project, when(b.CreatedAt))
			})
		})
	cmd.Flags().StringArrayVar(&how.Datasets, "dataset", nil, "restore only this one (repeatable)")
	cmd.Flags().BoolVar(&how.DryRun, "dry-run", false, "check the file and the names, and write nothing")
	return cmd
}

func printBackup(w io.Writer, b dataset.Backup) {
	fmt.Fprintln(w, "DATASET\tITEMS\tVERSIONS\tRUNS\tMEDIA")
	for _, d := range b.Datasets {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d", d.Name, d.Items, d.Versions, d.Runs, d.Media)
		if d.AlreadyRestored {
			fmt.Fprint(w, "\t(restored earlier, and left as it is)")
		}
		fmt.Fprintln(w)
	}
}
