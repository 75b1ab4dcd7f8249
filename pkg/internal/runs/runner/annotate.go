package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

const maxNoteBytes = 4 << 10

func (ref Ref) annotationPrefix() string { return "annotation#" + ref.Run + "#" }

func (ref Ref) annotationKey(attempt, score int) store.Key {
	return runsKey(ref.UID, fmt.Sprintf("%s%07d#%03d", ref.annotationPrefix(), attempt, score))
}

// Annotate overrules one score, replacing any earlier annotation of it. The run itself does not change.
// The evaluator may be left out when the attempt has only one.
func (r *Runner) Annotate(ctx context.Context, t catalog.Target, id string, a eval.Annotation) (eval.Annotation, error) {
	switch {
	case a.Outcome != eval.Pass && a.Outcome != eval.Fail:
		return a, fault.New(fault.Invalid, "a person's verdict is pass or fail, not %q", a.Outcome)
	case strings.TrimSpace(a.Note) == "" || len(a.Note) > maxNoteBytes:
		return a, fault.New(fault.Invalid, "say why you overrule the verdict, in a note of up to %d bytes", maxNoteBytes)
	}
	attempt, err := r.Attempt(ctx, t, id, a.Attempt)
	if err != nil {
		return a, err
	}
	names := []string{}
	for _, score := range attempt.Scores {
		names = append(names, score.Evaluator)
	}
	if a.Evaluator == "" && len(names) == 1 {
		a.Evaluator = names[0]
	}
	i := slices.Index(names, a.Evaluator)
	if i < 0 {
		return a, fault.New(fault.Invalid, "attempt %d has no score from %q; name one of its evaluators: %q", a.Attempt, a.Evaluator, names)
	}
	a.Original, a.Judged = attempt.Scores[i].Original(), attempt.Scores[i].Judged
	a.Author, a.CreatedAt = string(access.From(ctx)), r.Now().UTC()
	detail := fmt.Sprintf("%s attempt %d, %s: %s", id, a.Attempt, a.Evaluator, a.Outcome)
	return a, r.Catalog.Record(ctx, t, "overrule", detail, func(d dataset.Dataset) ([]store.Write, error) {
		return []store.Write{store.Put(Ref{d.UID, id}.annotationKey(a.Attempt, i), store.AnyTag, a)}, nil
	})
}

// WithdrawAnnotation removes the annotation of one score, and returns what it was. Child runs that have counted it keep it.
func (r *Runner) WithdrawAnnotation(ctx context.Context, t catalog.Target, id string, number int, evaluator string) (eval.Annotation, error) {
	attempt, err := r.Attempt(ctx, t, id, number)
	if err != nil {
		return eval.Annotation{}, err
	}
	i := slices.IndexFunc(attempt.Scores, func(s eval.Score) bool { return s.Evaluator == evaluator })
	withdrawn := eval.Annotation{Attempt: number, Evaluator: evaluator}
	detail := fmt.Sprintf("%s attempt %d, %s", id, number, evaluator)
	err = r.Catalog.Record(ctx, t, "withdraw overrule", detail, func(d dataset.Dataset) ([]store.Write, error) {
		key := Ref{d.UID, id}.annotationKey(number, i)
		stored, err := store.GetOrZero[eval.Annotation](ctx, r.Store, key)
		if err != nil {
			return nil, err
		}
		if stored.Tag == "" {
			return nil, fault.New(fault.NotFound, "nobody has overruled %q in attempt %d of this run", evaluator, number)
		}
		withdrawn = stored.Value
		return []store.Write{stored.Delete()}, nil
	})
	return withdrawn, err
}

// Annotations returns a page of what people said of a run's scores.
func (r *Runner) Annotations(ctx context.Context, t catalog.Target, id string, p store.Paging) (dataset.Page[eval.Annotation], error) {
	rec, err := r.find(ctx, t, id)
	if err != nil {
		return dataset.Page[eval.Annotation]{}, err
	}
	return store.List(ctx, r.Store, rec.ref().query(rec.ref().annotationPrefix()), p, func(a eval.Annotation) (eval.Annotation, bool) { return a, true })
}

func (r *Runner) annotations(ctx context.Context, ref Ref) (all []eval.Annotation, _ error) {
	for doc, err := range store.Scan[eval.Annotation](ctx, r.Store, ref.query(ref.annotationPrefix())) {
		if err != nil {
			return nil, err
		}
		all = append(all, doc.Value)
	}
	return all, nil
}
