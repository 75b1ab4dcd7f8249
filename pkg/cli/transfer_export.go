package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/store"
)

// exportFlags say where a file goes, and in which of formats. The first is the default.
type exportFlags struct {
	formats      []string
	format, path string
}

func (f *exportFlags) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.format, "format", "", fmt.Sprintf("%s (default: as the file's name ends, else %s)", strings.Join(f.formats, ", "), f.formats[0]))
	cmd.Flags().StringVarP(&f.path, "output", "o", "", "write to this `file` in place of stdout")
	return cmd
}

func (a *app) export(f exportFlags, write func(dataset.Format, io.Writer) (dataset.ExportResult, error)) error {
	name := strings.ToLower(f.format)
	if ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(f.path), ".")); name == "" && slices.Contains(sheet.Endings(), ending) {
		name = ending
	}
	format := dataset.Format(cmp.Or(name, f.formats[0]))
	if !slices.Contains(f.formats, string(format)) {
		return fault.New(fault.Invalid, "format %q cannot be written here: use --format with one of %s", format, strings.Join(f.formats, ", "))
	}
	if f.path == "" || f.path == "-" {
		if isTerminal(a.stdout) && sheet.Lookup(format).Binary {
			return fault.New(fault.Invalid, "%s is not text; name a file with -o", format)
		}
		_, err := write(format, a.dataOut())
		return err
	}
	var result dataset.ExportResult
	if err := writeOutput(f.path, func(w io.Writer) (err error) {
		result, err = write(format, w)
		return err
	}); err != nil {
		return err
	}
	result.File = f.path
	return a.print(result, func(io.Writer) { a.note("Wrote %s (%s; rows: %d)", f.path, format, result.Rows) })
}

// dataOut is stdout for a file's content. On a terminal, that content cannot steer it.
func (a *app) dataOut() io.Writer {
	if !isTerminal(a.stdout) {
		return a.stdout
	}
	return terminalText{a}
}

type terminalText struct{ app *app }

func (t terminalText) Write(p []byte) (int, error) {
	t.app.bar.clear()
	// Byte by byte, since a character may be split between two writes.
	shown := slices.DeleteFunc(slices.Clone(p), func(b byte) bool { return b < ' ' && b != '\n' && b != '\t' })
	_, err := t.app.stdout.Write(shown)
	return len(p), err
}

// writeOutput replaces a file only once its new content is whole. A device, a pipe or a link is written through.
func writeOutput(path string, write func(io.Writer) error) error {
	if isDatabase(path) {
		return fault.New(fault.Invalid, "cannot write %s: it is the database of a data folder; name another file", path)
	}
	target, mode, flags := path+"."+store.NewID()+".part", os.FileMode(0o666), os.O_WRONLY|os.O_CREATE|os.O_EXCL
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		target, flags = path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	file, err := os.OpenFile(target, flags, mode)
	if disk.IsFull(err) {
		return disk.FullSo(path, "that file was not written")
	} else if err != nil {
		return fault.New(fault.Invalid, "cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err = cmp.Or(write(file), file.Close()); target == path {
		return err
	}
	if err == nil {
		err = os.Rename(target, path)
	}
	if err != nil {
		_ = os.Remove(target) // the first error is the one that matters
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == target && disk.IsFull(err) {
		return disk.FullSo(path, "that file was not written")
	}
	return err
}

// isDatabase reports whether a path is that of a data folder's database or its log.
// It goes by names, since closing a file that SQLite has open would drop this process's locks on it.
func isDatabase(path string) bool {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	dir, name := filepath.Split(path)
	_, err := os.Stat(filepath.Join(dir, "blobs"))
	return err == nil && slices.Contains([]string{"records.db", "records.db-wal", "records.db-shm"}, name)
}

func (a *app) datasetExport() *cobra.Command {
	return a.exportCommand("export REF", "Write a version or the draft to a file that imports as the same items",
		"  evalgate dataset export support@2 > support.jsonl\n  evalgate dataset export faq -o faq.xlsx", false, sheet.ExportNames()...)
}

func (a *app) datasetTemplate() *cobra.Command {
	return a.exportCommand("template REF", "Write a file to fill in and import, with the dataset's headings and one example",
		"  evalgate dataset template faq -o template.xlsx", true, sheet.Names(sheet.Format.Writable)...)
}

func (a *app) exportCommand(use, short, example string, template bool, formats ...string) *cobra.Command {
	f := exportFlags{formats: formats}
	return f.register(a.command(use, short, example, cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		ref, err := dataset.ParseRef(args[0], dataset.Draft)
		if err != nil {
			return err
		}
		return a.export(f, func(format dataset.Format, w io.Writer) (dataset.ExportResult, error) {
			return c.Export(ctx, ref, dataset.ExportOptions{Format: format, Template: template}, w, a.progress())
		})
	}))
}

func (a *app) runExport() *cobra.Command {
	f := exportFlags{formats: sheet.Names(sheet.Format.Tabular)}
	var labels bool
	var evaluators []string
	cmd := a.command("export RUN", "Write a run's results to a spreadsheet, an attempt a row",
		"  evalgate run export support-20260101120000-k3v9x2ab -o results.xlsx", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			return a.export(f, func(format dataset.Format, w io.Writer) (dataset.ExportResult, error) {
				if labels || evaluators != nil {
					return c.ExportLabelSheet(ctx, args[0], format, evaluators, w, a.progress())
				}
				return c.ExportRun(ctx, args[0], format, w, a.progress())
			})
		})
	cmd.Flags().BoolVar(&labels, "labels", false, "write a sheet for people's verdicts, which run labels reads")
	cmd.Flags().StringArrayVar(&evaluators, "evaluator", nil, "write that sheet for this evaluator (repeatable; default: the judges)")
	return f.register(cmd)
}
