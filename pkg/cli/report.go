package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/runs/report"
)

func (a *app) addReport(tree commandTree) { tree.run.AddCommand(a.runCompare()) }

// reportFlags name the report files to write.
type reportFlags struct{ junit, html, markdown string }

type reportFile struct {
	path         string
	write        func(context.Context, io.Writer, report.Source, eval.Run) error
	writeSeveral func(report.Several, context.Context, io.Writer) error
}

func (f *reportFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.junit, "junit", "", "write JUnit XML to this `file` (- is stdout)")
	cmd.Flags().StringVar(&f.html, "html", "", "write one page with charts and transcripts to this `file`")
	cmd.Flags().StringVar(&f.markdown, "markdown", "", "write a summary for a pull request to this `file`")
	cmd.PreRunE = f.check
}

func (f *reportFlags) files() []reportFile {
	var files []reportFile
	for _, file := range []reportFile{
		{f.junit, report.JUnit, report.Several.JUnit},
		{f.html, report.HTML, report.Several.HTML},
		{f.markdown, report.Markdown, report.Several.Markdown},
	} {
		if file.path != "" {
			files = append(files, file)
		}
	}
	return files
}

// takesStdout reports that a file goes where the usual text would.
func (f *reportFlags) takesStdout() bool { return f.junit == "-" || f.html == "-" || f.markdown == "-" }

// check refuses paths that cannot work before a run is paid for.
func (f *reportFlags) check(cmd *cobra.Command, _ []string) error {
	printsJSON, _ := cmd.Flags().GetBool("json")
	taken := map[string]bool{"-": printsJSON}
	for _, file := range f.files() {
		path := filepath.Clean(file.path)
		if taken[path] {
			return fault.New(fault.Invalid, "two outputs would go to %s; give each a file of its own", file.path)
		}
		taken[path] = true
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return fault.New(fault.Invalid, "%s is a folder; name a file in it", file.path)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return fault.New(fault.Invalid, "cannot write %s: %w", file.path, err)
		}
	}
	return nil
}

// discardOld empties earlier reports, so that a refused or killed command cannot leave a passing one for CI to find.
func (f *reportFlags) discardOld() error {
	for _, file := range f.files() {
		if info, err := os.Lstat(file.path); err == nil && info.Mode().IsRegular() && file.path != "-" {
			if err := os.Truncate(file.path, 0); err != nil {
				return fault.New(fault.Invalid, "cannot write %s: %w", file.path, err)
			}
		}
	}
	return nil
}

// report prints a run, which may be unfinished or refused, and writes the files that the flags name.
func (a *app) report(ctx context.Context, c *client.Client, run eval.Run, f reportFlags) error {
	if !f.takesStdout() {
		var text bytes.Buffer
		shown := struct {
			eval.Run
			Agreement *eval.Agreement `json:"agreement,omitempty"`
		}{Run: run}
		if !a.json {
			if err := report.Terminal(ctx, &text, c, run); err != nil {
				return err
			}
		} else if run.Total() > 0 {
			agreement, err := c.Agreement(ctx, run.ID)
			if err != nil {
				return err
			}
			if agreement.Labels > 0 {
				shown.Agreement = &agreement
			}
		}
		if err := a.print(shown, func(w io.Writer) { _, _ = text.WriteTo(w) }); err != nil {
			return err
		}
	}
	for _, file := range f.files() {
		if err := a.writeReport(file.path, func(w io.Writer) error { return file.write(ctx, w, c, run) }); err != nil {
			return fault.New(fault.Unavailable, "write %s: %w; `evalgate run show %s` can write it again", file.path, err, run.ID)
		}
	}
	return nil
}

func (a *app) writeReport(path string, content func(io.Writer) error) error {
	write := func(w io.Writer) error {
		out := bufio.NewWriter(w)
		return cmp.Or(content(out), out.Flush())
	}
	if path != "-" {
		return writeOutput(path, write)
	}
	a.bar.clear()
	return write(a.stdout)
}
