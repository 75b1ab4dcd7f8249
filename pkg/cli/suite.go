package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

func (a *app) suiteCommands() []*cobra.Command {
	list := a.command("list NAME", "List a dataset's saved suites", "  evalgate suite list support", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Suites(ctx, args[0]), 0, "SUITE\tREVISION\tSAVED\tBY", "No saved suites. Save one with `evalgate suite put SUITE.yaml`.",
				func(s eval.SavedSuite) []string {
					return []string{s.Name, strconv.Itoa(s.Revision), when(s.UpdatedAt), s.Author}
				})
		})
	remove := a.command("delete NAME SUITE", "Delete a saved suite; its runs and its baseline stay", "  evalgate suite delete support nightly", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			s, err := c.DeleteSuite(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.print(s, func(w io.Writer) {
				fmt.Fprintf(w, "Deleted suite %s of %s. `evalgate suite show %[2]s %[1]s --revision %[3]d` still prints it.\n", s.Name, s.Dataset, s.Revision)
			})
		})
	return []*cobra.Command{a.putSuiteCommand(), a.showSuiteCommand(), list, remove}
}

func (a *app) putSuiteCommand() *cobra.Command {
	var name string
	cmd := a.command("put SUITE.yaml", "Check a suite and save it under the dataset that it names",
		"  evalgate suite put release.yaml\n  evalgate suite put suite.yaml --name nightly", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			suite, file, err := a.loadSuite(eval.ParseSavedSuite, args[0])
			if err == nil {
				suite, err = suite.WithFiles(nil)
			}
			if err != nil {
				return err
			}
			ref, err := dataset.ParseRef(suite.Dataset, dataset.Latest)
			if err != nil {
				return err
			}
			if err := dataset.CheckName("saved suite", suite.Name); err != nil && name == "" {
				return fault.New(fault.Invalid, "%w; give one with --name", err)
			}
			s, err := c.PutSuite(ctx, ref.Name, cmp.Or(name, suite.Name), file.Suite)
			if err != nil {
				return err
			}
			return a.print(s, func(w io.Writer) {
				fmt.Fprintf(w, "Suite %s of %s is at revision %d.\n", s.Name, s.Dataset, s.Revision)
			})
		})
	cmd.Flags().StringVar(&name, "name", "", "save it under this `name` (default: the suite's own)")
	return cmd
}

func (a *app) showSuiteCommand() *cobra.Command {
	var revision int
	cmd := a.command("show NAME SUITE", "Print a saved suite as it was saved",
		"  evalgate suite show support release > release.yaml\n  evalgate suite show support release --revision 2", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			s, err := c.SuiteRevision(ctx, args[0], args[1], revision)
			if err != nil {
				return err
			}
			if a.json {
				return a.print(s, nil)
			}
			// YAML admits no character that steers a terminal, so the text goes out unchanged.
			_, err = io.WriteString(a.stdout, s.YAML)
			return err
		})
	cmd.Flags().IntVar(&revision, "revision", 0, "print this earlier `revision`")
	return cmd
}
