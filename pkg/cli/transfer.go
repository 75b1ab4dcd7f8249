package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/spool"
)

func (a *app) addTransfer(tree commandTree) {
	tree.dataset.AddCommand(a.datasetCreate(), a.datasetImport(), a.datasetExport(), a.datasetTemplate())
	tree.run.AddCommand(a.runExport())
	tree.root.AddCommand(
		group("column", "List, add, change and drop a table's columns", a.columnCommands()...),
		group("media", "Store and fetch a dataset's images, audio and video", a.mediaAdd(), a.mediaGet()),
	)
}

// importFlags are those of any command that reads a file of items.
type importFlags struct {
	dataset.ImportOptions
	mappings, types []string
	refusedFile     string
	write           writeFlags
}

// register returns the names of the flags that mean nothing without a file.
func (f *importFlags) register(cmd *cobra.Command) []string {
	flags := cmd.Flags()
	flags.StringVar(&f.Key, "key", "", "the `column` whose values are the items' ids")
	flags.BoolVar(&f.DryRun, "dry-run", false, "show what would happen, and write nothing")
	flags.BoolVar(&f.SkipInvalid, "skip-invalid", false, "import the good rows, list the others in a file, and exit 1")
	flags.StringVar(&f.refusedFile, "refused", "", "the `file` that lists skipped rows (default NAME.refused.csv)")
	flags.StringArrayVar(&f.mappings, "map", nil, "send a heading to a column, as FROM=TO; FROM= leaves it out (repeatable)")
	flags.StringArrayVar(&f.types, "type", nil, "declare a column's type, as COLUMN=T (repeatable)")
	readingFlags(cmd, &f.Reading)
	return []string{"dry-run", "skip-invalid", "refused", "map", "type", "sheet", "header-row", "no-header", "delimiter", "encoding"}
}

// readingFlags are those of any command that reads a table.
func readingFlags(cmd *cobra.Command, reading *dataset.Reading) {
	flags := cmd.Flags()
	flags.StringVar(&reading.Sheet, "sheet", "", "the workbook's sheet (default: the first that is not empty)")
	flags.IntVar(&reading.HeaderRow, "header-row", 0, "the `row` that has the headings, from 1")
	flags.BoolVar(&reading.NoHeader, "no-header", false, "the file has no headings")
	flags.StringVar(&reading.Delimiter, "delimiter", "", "the character between cells, or tab")
	flags.StringVar(&reading.Encoding, "encoding", "", "the encoding of a file that is not UTF-8, such as gbk")
	cmd.MarkFlagsMutuallyExclusive("header-row", "no-header")
}

func (f *importFlags) parse() error {
	mappings, err := parsePairs(f.mappings)
	types, typesErr := parsePairs(f.types)
	f.Map, f.Types = mappings, map[string]dataset.Type{}
	for column, t := range types {
		f.Types[column] = dataset.Type(strings.ToLower(t))
	}
	return cmp.Or(err, typesErr)
}

func (a *app) datasetCreate() *cobra.Command {
	var spec dataset.Spec
	var f importFlags
	var tags, needFile []string
	var from, preset string
	var cmd *cobra.Command
	cmd = a.command("create NAME", "Create a dataset, empty or from a file",
		"  evalgate dataset create support --from scenarios.jsonl\n  evalgate dataset create faq --from faq.xlsx --key id\n  evalgate dataset create answers --preset ideal-output", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if spec.Tags, err = parsePairs(tags); err == nil && preset != "" {
				spec.Columns, err = dataset.Preset(preset)
			}
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("from") {
				f.Create = &spec
				return a.importFile(ctx, c, args[0], from, f)
			}
			for _, name := range needFile {
				if cmd.Flags().Changed(name) {
					return fault.New(fault.Invalid, "--%s is about a file; name one with --from", name)
				}
			}
			if spec.Key = f.Key; f.Key != "" {
				if _, err := spec.Column(f.Key); err != nil {
					spec.Columns = append([]dataset.Column{{Name: f.Key, Type: dataset.String}}, spec.Columns...)
				}
			}
			return a.printDataset(c.CreateDataset(ctx, args[0], spec))
		})
	flags := cmd.Flags()
	flags.StringVar(&from, "from", "", "a "+sheet.OneOf(sheet.Endings())+" `file`, or - for stdin")
	flags.StringVar((*string)(&spec.Schema), "schema", "", "scenarios, predefined, simulated or table (default: as the file suggests, else scenarios)")
	flags.StringVar(&preset, "preset", "", "a table's first columns: ideal-output, workflow or trajectory")
	flags.StringVar(&spec.Title, "title", "", "a title, which can change")
	flags.StringVar(&spec.Description, "description", "", "a description")
	flags.StringArrayVar(&tags, "tag", nil, "a tag, as KEY=VALUE (repeatable)")
	needFile = f.register(cmd)
	return cmd
}

func (a *app) datasetImport() *cobra.Command {
	var f importFlags
	cmd := a.command("import NAME FILE", "Import a "+sheet.OneOf(sheet.Endings())+" file into the draft",
		"  evalgate dataset import support more.jsonl\n  evalgate dataset import faq faq.xlsx --mode upsert --dry-run", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			name, err := draftName(args[0])
			if err != nil {
				return err
			}
			return a.importFile(ctx, c, name, args[1], f)
		})
	f.register(cmd)
	cmd.Flags().StringVar((*string)(&f.Mode), "mode", string(dataset.Append), "append, upsert or replace")
	cmd.Flags().StringVar(&f.OnConflict, "on-conflict", "", "where an old export would undo an edit: keep the draft's side, or overwrite it")
	cmd.Flags().Int64Var(&f.write.ifMatch, "if-match", 0, "write only if the draft is at this `revision`")
	return cmd
}

// openInput gives random access to a file, a pipe, or stdin for "-".
func (a *app) openInput(path string) (content io.ReaderAt, size int64, release func(), _ error) {
	stream := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, 0, nil, fault.New(fault.Invalid, "%w", err)
		}
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			return file, info.Size(), func() { _ = file.Close() }, nil
		}
		defer func() { _ = file.Close() }()
		if err == nil && info.IsDir() {
			return nil, 0, nil, fault.New(fault.Invalid, "%s is a folder; name a file, or pack the folder into a zip", path)
		}
		stream = file
	}
	spooled, size, err := spool.From(io.LimitReader(stream, dataset.MaxFileBytes+1))
	if err != nil {
		return nil, 0, nil, fault.New(fault.Invalid, "%w", err)
	}
	return spooled, size, spooled.Discard, nil
}

func (a *app) importFile(ctx context.Context, c *client.Client, name, path string, f importFlags) error {
	if err := f.parse(); err != nil {
		return err
	}
	content, size, release, err := a.openInput(path)
	if err != nil {
		return err
	}
	defer release()
	result, err := c.Import(ctx, name, content, size, f.ImportOptions, f.write.options(a.progress())...)
	if err != nil {
		return err
	}
	if err := a.print(result, func(w io.Writer) { printImport(w, name, result) }); err != nil {
		return err
	}
	for _, note := range result.Notes {
		a.note("Note: %s", note)
	}
	a.noteRows("Superseded", result.Superseded)
	a.noteRows("Conflicts", result.Conflicts)
	a.noteRows("Refused", result.Refused)
	if result.RefusedFile != "" && (!f.DryRun || f.refusedFile != "") {
		path := cmp.Or(f.refusedFile, name+".refused.csv")
		if err := writeOutput(path, func(w io.Writer) error { return c.Download(ctx, name, result.RefusedFile, w) }); err != nil {
			a.note("The refused rows could not be listed in %s: %v", path, err)
		} else {
			a.note("The refused rows are listed in %s", path)
		}
	}
	// A dry run exits as the import would.
	switch {
	case result.Conflicts.Rows > 0 && f.OnConflict == "":
		a.note("The import would be refused: export again, or use --on-conflict keep or --on-conflict overwrite")
		return exitRefused
	case result.Refused.Rows > 0 && !f.SkipInvalid:
		a.note("The import would be refused: correct these rows, or use --skip-invalid")
		return exitRefused
	case result.Refused.Rows > 0:
		return exitFailed
	}
	return nil
}

func printImport(w io.Writer, name string, result dataset.ImportResult) {
	shown := false
	for _, m := range result.Mapping {
		if !m.New && m.Column == m.Heading {
			continue
		}
		if !shown {
			fmt.Fprintln(w, "HEADING\tCOLUMN\tTYPE")
		}
		if shown = true; m.New {
			m.Type += " (new)"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", shorten(oneLine(m.Heading), 60), cmp.Or(m.Column, "(left out)"), m.Type)
	}
	if shown {
		fmt.Fprintln(w)
	}
	if result.DryRun {
		result.Columns = nil // listed above
		printChanges(w, result.Diff)
	}
	fmt.Fprintln(w, summarizeWrite(name, result.WriteResult))
}

func (a *app) noteRows(title string, rows dataset.RowProblems) {
	if rows.Rows == 0 {
		return
	}
	a.note("%s (%d):", title, rows.Rows)
	for _, problem := range rows.Problems {
		a.note("  %s", problem)
	}
}
