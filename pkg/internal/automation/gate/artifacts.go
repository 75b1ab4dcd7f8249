package gate

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/text"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// withScratch lends a temporary file, because an artifact can be larger than memory.
func withScratch(use func(*os.File) error) error {
	file, err := os.CreateTemp("", "evalgate-artifact-")
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close(), os.Remove(file.Name()))
}

// readSuite returns the text of a suite in an artifact, and what it says.
func readSuite(ctx context.Context, input Artifact, name string) (string, eval.Suite, error) {
	if input == nil {
		return "", eval.Suite{}, badParameters(`"file" is read from the action's input artifact, and it has none; give it one`)
	}
	var text []byte
	err := withScratch(func(file *os.File) error {
		if err := input.Download(ctx, file); err != nil {
			return err
		}
		size, err := file.Seek(0, io.SeekCurrent)
		if err == nil {
			text, err = unzip(file, size, name)
		}
		return err
	})
	if err != nil {
		return "", eval.Suite{}, err
	}
	suite, err := eval.ParseSuite(text, path.Base(entryName(name)))
	if err == nil {
		suite, err = suite.WithFiles(nil)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return string(text), suite, err
}

// entryName is the same however a path is written, by people or by zip tools.
func entryName(name string) string { return path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:] }

func unzip(file io.ReaderAt, size int64, name string) ([]byte, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fault.New(fault.Invalid, "the input artifact is not a zip file (%w); have its source provide one", err)
	}
	names := make([]string, len(archive.File))
	for i, entry := range archive.File {
		names[i] = entryName(entry.Name)
	}
	at := slices.Index(names, entryName(name))
	if at < 0 {
		return nil, fault.New(fault.NotFound, "the input artifact has no file %q%s; give its path from the artifact's root", name, text.Hint(name, names))
	}
	if archive.File[at].UncompressedSize64 > eval.MaxSuiteBytes {
		return nil, fault.New(fault.Invalid, "%s is over a suite's limit of %d KB", name, eval.MaxSuiteBytes>>10)
	}
	var text []byte
	entry, err := archive.File[at].Open()
	if err == nil {
		defer entry.Close()
		text, err = io.ReadAll(transform.NewReader(entry, unicode.BOMOverride(transform.Nop)))
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "could not unpack %s from the input artifact: %w", name, err)
	}
	return text, nil
}

func writeReports(ctx context.Context, output Artifact, source report.Source, run eval.Run) error {
	asJSON := func(_ context.Context, w io.Writer, _ report.Source, run eval.Run) error {
		_, err := w.Write(jsonval.Encode(run))
		return err
	}
	return withScratch(func(file *os.File) error {
		archive := zip.NewWriter(file)
		for _, format := range []struct {
			name  string
			write func(context.Context, io.Writer, report.Source, eval.Run) error
		}{{"junit.xml", report.JUnit}, {"report.html", report.HTML}, {"run.json", asJSON}} {
			w, err := archive.CreateHeader(&zip.FileHeader{Name: format.name, Method: zip.Deflate, Modified: run.FinishedAt})
			if err == nil {
				err = format.write(ctx, w, source, run)
			}
			if err != nil {
				return fmt.Errorf("write %s: %w", format.name, err)
			}
		}
		if err := archive.Close(); err != nil {
			return err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return output.Upload(ctx, file)
	})
}

// results is a report.Source over one dataset's runs.
type results struct {
	runner *runner.Runner
	target catalog.Target
}

func (r results) Scenarios(ctx context.Context, id string) iter.Seq2[eval.ScenarioResult, error] {
	return entries(func(p store.Paging) (dataset.Page[eval.ScenarioResult], error) {
		return r.runner.StoredScenarios(ctx, r.target, id, p)
	})
}

func (r results) Attempts(ctx context.Context, id string, q eval.AttemptQuery) iter.Seq2[eval.Attempt, error] {
	return entries(func(p store.Paging) (dataset.Page[eval.Attempt], error) {
		return r.runner.Attempts(ctx, r.target, id, q, p)
	})
}

func (r results) Annotations(ctx context.Context, id string) (all []eval.Annotation, _ error) {
	for a, err := range entries(func(p store.Paging) (dataset.Page[eval.Annotation], error) {
		return r.runner.Annotations(ctx, r.target, id, p)
	}) {
		if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

func (r results) Agreement(ctx context.Context, id string) (eval.Agreement, error) {
	return r.runner.Agreement(ctx, r.target, id)
}

func entries[T any](fetch func(store.Paging) (dataset.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for p := (store.Paging{Limit: store.MaxPageEntries}); ; {
			page, err := fetch(p)
			if err != nil {
				yield(*new(T), err)
				return
			}
			if slices.ContainsFunc(page.Items, func(entry T) bool { return !yield(entry, nil) }) || page.Next == "" {
				return
			}
			p.Token = page.Next
		}
	}
}
