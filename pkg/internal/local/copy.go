package local

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/runs/verdict"
)

// CopyVersion makes a deployed stack's version, or its draft, available here under the same name and number,
// unless it already is. It returns the reference that always means the copy.
func (l *Local) CopyVersion(ctx context.Context, from *client.Client, ref dataset.Ref) (dataset.Ref, error) {
	original, err := from.Version(ctx, ref)
	if err != nil {
		return ref, err
	}
	ref = original.Ref()
	ctx, t := access.With(ctx, User()), catalog.Target{Project: from.Project(), Name: ref.Name}
	if have, _, err := l.Catalog.Resolve(ctx, t, ref.Version); err == nil && have.Number > 0 && have.Digest == original.Digest {
		return ref, nil
	}
	merge := catalog.Merge{Mode: dataset.Replace, Action: "copy"}
	existing, err := l.Catalog.Find(ctx, t)
	if merge.Base = existing.Layout; fault.CodeOf(err) == fault.NotFound {
		merge.Create = &dataset.Spec{}
	} else if err != nil {
		return ref, err
	}
	stage, err := catalog.NewStage(original.Layout)
	if err != nil {
		return ref, err
	}
	defer stage.Close()
	media, err := stageItems(ctx, from, ref, stage)
	if err == nil {
		_, err = l.Catalog.Apply(ctx, t, stage, merge)
	}
	for i := 0; err == nil && i < len(media); i++ {
		err = l.copyMedia(ctx, from, ref.Name, media[i])
	}
	if err == nil && original.Number > 0 {
		err = l.Catalog.Adopt(ctx, t, original)
	}
	return ref, err
}

// stageItems also returns the stored media that the items name.
func stageItems(ctx context.Context, from *client.Client, ref dataset.Ref, stage *catalog.Stage) (media []string, _ error) {
	mediaURL := regexp.MustCompile(dataset.MediaScheme + "[0-9a-f]{64}")
	for item, err := range from.Items(ctx, ref) {
		var problems []fault.Problem
		if err == nil {
			problems, err = stage.Add(catalog.Row{Item: item})
		}
		if len(problems) > 0 {
			err = fault.New(fault.Invalid, "this evalgate cannot read %s; use the release that the stack runs", ref).With(problems...)
		}
		if err != nil {
			return nil, err
		}
		for _, url := range mediaURL.FindAll(item.Data, -1) {
			media = append(media, string(url))
		}
	}
	slices.Sort(media)
	return slices.Compact(media), nil
}

func (l *Local) copyMedia(ctx context.Context, from *client.Client, name, url string) error {
	content, err := from.Media(ctx, name, url)
	if fault.CodeOf(err) == fault.NotFound { // only text that looks like media
		return nil
	}
	if err == nil {
		_, err = l.Client(from.Project()).AddMedia(ctx, name, bytes.NewReader(content), int64(len(content)))
	}
	return err
}

// CopyBaseline copies the results of a deployed stack's run, given by id or as eval.Approved, and returns its id.
// If the stack has no such run it returns baseline as it is, which then means one made here.
func (l *Local) CopyBaseline(ctx context.Context, from *client.Client, name, suite, baseline string) (string, error) {
	if baseline == eval.Approved {
		approvals, err := from.Baselines(ctx, name)
		i := slices.IndexFunc(approvals, func(a eval.Approval) bool { return a.Suite == suite })
		if i < 0 {
			return baseline, err
		}
		baseline = approvals[i].Run
	}
	run, err := from.Run(ctx, baseline)
	if fault.CodeOf(err) == fault.NotFound {
		return baseline, nil
	} else if err != nil {
		return "", err
	}
	side := verdict.Side{Run: run}
	for scenario, err := range from.Scenarios(ctx, baseline) {
		if err != nil {
			return "", err
		}
		side.Scenarios = append(side.Scenarios, scenario)
	}
	return baseline, l.Runner.AdoptBaseline(ctx, catalog.Target{Project: from.Project(), Name: name}, side)
}
