package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

// fileTag marks a dataset that follows a file. Its value is the file's name, as a baseline file has it.
const fileTag = "evalgate-file"

// datasetOf returns the version that a suite names. For a file, that is the version with the file's content.
func (a *app) datasetOf(ctx context.Context, s *suiteFile) (dataset.Ref, error) {
	if !eval.IsPath(s.Dataset) {
		return dataset.ParseRef(s.Dataset, dataset.Latest)
	}
	if s.request.Version != "" {
		return dataset.Ref{}, fault.New(fault.Invalid, "the suite's dataset is the file %s, which has no other version; leave out --version", s.Dataset)
	}
	if err := a.requireHere("dataset", s.Dataset); err != nil {
		return dataset.Ref{}, err
	}
	c, err := a.client()
	if err != nil {
		return dataset.Ref{}, err
	}
	ref, err := a.follow(ctx, c, s.resolve(s.Dataset), s.Columns.Input+s.Columns.Turns+s.Columns.Chat != "" || s.Columns.ActorProfile != nil)
	if err != nil {
		return ref, fmt.Errorf("%s: %w", s.resolve(s.Dataset), err)
	}
	s.request.Files["dataset"] = ref.String()
	return ref, nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// nameFor returns a name for a file's dataset that no other file has, and that stays when the whole folder moves.
func (a *app) nameFor(path string) (name, stem string, _ error) {
	home, err := filepath.Abs(a.home)
	if err != nil {
		return "", "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", "", err
	}
	stem = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if relative, err := filepath.Rel(home, path); err == nil {
		path = relative
	}
	words := strings.TrimLeft(notInName.ReplaceAllString(stem, "_"), "_0123456789")
	return fmt.Sprintf("%.40s_%.6s", cmp.Or(words, "file"), store.Sum([]byte(filepath.ToSlash(path)))), stem, nil
}

// follow makes a dataset's draft equal to a file, and publishes that unless a version has it already.
func (a *app) follow(ctx context.Context, c *client.Client, path string, isTable bool) (dataset.Ref, error) {
	name, stem, err := a.nameFor(path)
	if err != nil {
		return dataset.Ref{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return dataset.Ref{}, fault.New(fault.Invalid, "%w; a suite's paths count from its own folder", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return dataset.Ref{}, fault.New(fault.Invalid, "it is not a file; name the one that has the scenarios")
	}
	how := dataset.ImportOptions{Mirror: &dataset.Mirror{Table: isTable}}
	if _, err := c.Dataset(ctx, name); fault.CodeOf(err) == fault.NotFound {
		how.Create = &dataset.Spec{Title: filepath.Base(path), Tags: map[string]string{fileTag: stem}}
	}
	imported, err := c.Import(ctx, name, file, info.Size(), how)
	if err != nil {
		return dataset.Ref{}, withoutImportFlags(err)
	}
	for _, note := range imported.Notes {
		a.note("Note: %s: %s", path, note)
	}
	for version, err := range c.Versions(ctx, name) {
		if err != nil || version.Digest == imported.Digest {
			return version.Ref(), err
		}
	}
	version, err := c.Publish(ctx, name, dataset.Publication{}, client.IfMatch(imported.Revision))
	return dataset.Ref{Name: name, Version: strconv.Itoa(version.Number)}, err
}

// withoutImportFlags says where the flags that an import advises belong, since eval has none of them.
func withoutImportFlags(err error) error {
	if fault.CodeOf(err) != fault.Invalid {
		return err
	}
	return fault.Public(err).Worded(func(term fault.Term) string {
		if term.Parameter == "" {
			return fault.CommandLine(term)
		}
		return "`evalgate dataset create --from FILE " + fault.CommandLine(term) + "`"
	})
}

// noteNewerDraft says when edits that were never published go untested.
func (a *app) noteNewerDraft(ctx context.Context, s *suiteFile, run eval.Run) {
	c, err := a.client()
	if a.endpoint != "" { // with --here, this machine has only a copy of the version
		c, err = a.remote()
	}
	if err != nil || run.Version == 0 || eval.IsPath(s.Dataset) {
		return
	}
	d, err := c.Dataset(ctx, run.Dataset)
	if err == nil && d.Digest != run.Digest { // a caller who may only start runs gets no note
		a.note("Note: the draft of %s has changes that version %d lacks; to test them, publish it or add --version draft", d.Name, run.Version)
	}
}
