// Package suites keeps named suites under their dataset, with every revision.
package suites

import (
	"context"
	"fmt"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// Library is the saved suites of every dataset.
type Library struct {
	Store   store.Store
	Catalog *catalog.Catalog
	// Admit refuses a suite that calls what its project may not.
	Admit func(project string, suite eval.Suite) (eval.Suite, error)
}

// head is a name's newest revision. It outlives the suite, so that a run's revision number always means one text.
type head struct {
	Suite  eval.SavedSuite `json:"suite"`
	Exists bool            `json:"exists"`
}

const headPrefix = "suite#"

func revisionKey(uid, name string, revision int) store.Key {
	return store.Key{Table: store.Versions, Partition: uid, Sort: fmt.Sprintf("suite-revision#%s#%010d", name, revision)}
}

func (l *Library) head(ctx context.Context, d dataset.Dataset, name string) (store.Doc[head], error) {
	if err := dataset.CheckName("saved suite", name); err != nil {
		return store.Doc[head]{}, err
	}
	return store.GetOrZero[head](ctx, l.Store, store.Key{Table: store.Versions, Partition: d.UID, Sort: headPrefix + name})
}

func notFound(d dataset.Dataset, name string) error {
	return fault.New(fault.NotFound, "dataset %q has no saved suite %q", d.Name, name).
		Advise("%s shows those it has, and %s saves one", fault.Action("suite list", d.Name), fault.Action("suite put"))
}

// Current returns a suite's newest revision, for a dataset that the caller has been admitted to.
func (l *Library) Current(ctx context.Context, d dataset.Dataset, name string) (eval.SavedSuite, error) {
	doc, err := l.head(ctx, d, name)
	if err == nil && !doc.Value.Exists {
		return eval.SavedSuite{}, notFound(d, name)
	}
	return doc.Value.Suite, err
}

// Get returns a revision of a suite, even of a deleted one. Revision 0 is the current one.
func (l *Library) Get(ctx context.Context, t catalog.Target, name string, revision int) (eval.SavedSuite, error) {
	d, err := l.Catalog.Find(ctx, t)
	if err != nil {
		return eval.SavedSuite{}, err
	}
	if revision == 0 {
		return l.Current(ctx, d, name)
	}
	doc, err := store.GetOrZero[eval.SavedSuite](ctx, l.Store, revisionKey(d.UID, name, revision))
	if err == nil && doc.Tag == "" {
		err = fault.New(fault.NotFound, "saved suite %q has no revision %d", name, revision).
			Advise("%s shows the newest", fault.Action("suite list", d.Name))
	}
	return doc.Value, err
}

// List returns a dataset's suites by name.
func (l *Library) List(ctx context.Context, t catalog.Target, p store.Paging) (dataset.Page[eval.SavedSuite], error) {
	d, err := l.Catalog.Find(ctx, t)
	if err != nil {
		return dataset.Page[eval.SavedSuite]{}, err
	}
	q := store.Query{Table: store.Versions, Partition: d.UID, Prefix: headPrefix}
	return store.List(ctx, l.Store, q, p, func(h head) (eval.SavedSuite, bool) { return h.Suite, h.Exists })
}

// Put checks a suite and saves it as the name's next revision. The same text again changes nothing.
// seen, unless nil, is the only revision that it may replace.
func (l *Library) Put(ctx context.Context, t catalog.Target, name, text string, seen *int) (eval.SavedSuite, error) {
	d, err := l.Catalog.Find(ctx, t)
	if err != nil {
		return eval.SavedSuite{}, err
	}
	if err := l.check(d, name, text); err != nil {
		return eval.SavedSuite{}, err
	}
	if doc, err := l.head(ctx, d, name); err != nil || doc.Value.Exists && doc.Value.Suite.YAML == text {
		return doc.Value.Suite, err
	}
	detail := fmt.Sprintf("%s (sha256 %.12s)", name, store.Sum([]byte(text)))
	return l.change(ctx, t, d, name, "save suite", detail, func(d dataset.Dataset, h *head) ([]store.Write, error) {
		if seen != nil && h.Exists && h.Suite.Revision != *seen {
			return nil, fault.New(fault.Conflict, "%s saved revision %d of %q, which you have not seen, so yours was not saved; read theirs, then save again to replace it", h.Suite.Author, h.Suite.Revision, name)
		}
		*h = head{Exists: true, Suite: eval.SavedSuite{
			Dataset: d.Name, Name: name, Revision: h.Suite.Revision + 1, YAML: text, Author: string(access.From(ctx)), UpdatedAt: d.UpdatedAt,
		}}
		return []store.Write{store.Put(revisionKey(d.UID, name, h.Suite.Revision), "", h.Suite)}, nil
	})
}

func (l *Library) check(d dataset.Dataset, name, text string) error {
	suite, err := eval.ParseSavedSuite([]byte(text), name)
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
	if ref.Name != d.Name {
		return fault.New(fault.Invalid, "the suite is for dataset %q, not %q; save it under that dataset", ref.Name, d.Name)
	}
	_, err = l.Admit(d.Project, suite)
	return err
}

// Delete frees a name, and returns the suite that had it. Its revisions stay, as the record of what past runs tested.
func (l *Library) Delete(ctx context.Context, t catalog.Target, name string) (eval.SavedSuite, error) {
	d, err := l.Catalog.Find(ctx, t)
	if err != nil {
		return eval.SavedSuite{}, err
	}
	return l.change(ctx, t, d, name, "delete suite", name, func(d dataset.Dataset, h *head) ([]store.Write, error) {
		if !h.Exists {
			return nil, notFound(d, name)
		}
		h.Exists = false
		return nil, nil
	})
}

// change commits an edit of a name's head with an entry in the dataset's log.
func (l *Library) change(ctx context.Context, t catalog.Target, d dataset.Dataset, name, action, detail string,
	edit func(dataset.Dataset, *head) ([]store.Write, error),
) (eval.SavedSuite, error) {
	var doc store.Doc[head]
	err := l.Catalog.Record(ctx, t, action, detail, func(d dataset.Dataset) (writes []store.Write, err error) {
		if doc, err = l.head(ctx, d, name); err != nil {
			return nil, err
		}
		writes, err = edit(d, &doc.Value)
		return append(writes, doc.Put()), err
	})
	if err == nil && doc.Value.Suite.Revision == 0 { // a repeat of a request that has been carried out
		doc, err = l.head(ctx, d, name)
	}
	return doc.Value.Suite, err
}
