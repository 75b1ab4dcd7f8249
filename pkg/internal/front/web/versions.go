package web

import (
	"cmp"
	"strconv"

	"evalgate/pkg/dataset"
)

// mostChoices is how many versions or suites a menu offers.
const mostChoices = 200

func listVersions(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	versions, more, err := take(v.client.Versions(v.ctx, v.Name), v.offset(), pageSize)
	if err != nil {
		return err
	}
	return v.render("versions", "versions", "Versions", struct {
		Versions []dataset.Version
		Pager    pager
	}{versions, v.pager(v.Base()+"/versions", len(versions), 0, more)})
}

// difference is a page of the changes between two versions.
type difference struct {
	dataset.Diff
	From, To string
	Pager    pager
}

func (v *visit) difference(path, from, to string) (difference, error) {
	diff, err := v.client.Diff(v.ctx, dataset.Ref{Name: v.Name, Version: from}, dataset.Ref{Name: v.Name, Version: to})
	d := difference{Diff: diff, From: from, To: to}
	d.Changes, d.Pager = pageOf(v, path, diff.Changes)
	return d, err
}

// previewPublication reads the revision before the changes, so what is published is never newer than what was shown.
func previewPublication(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	var d difference
	if latest := v.Dataset.LatestVersion; latest > 0 {
		var err error
		if d, err = v.difference(v.Base()+"/publish", strconv.Itoa(latest), dataset.Draft); err != nil {
			return err
		}
	}
	return v.render("publish", "versions", "Publish", d)
}

func publish(v *visit) error {
	_, err := v.client.Publish(v.ctx, v.Name, dataset.Publication{Label: v.word("label"), Note: v.text("note")}, v.unchanged())
	return v.finish(err, link(v.Base()+"/versions", "done", "published"), previewPublication)
}

func showDiff(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	d, err := v.difference(v.Base()+"/diff", cmp.Or(v.word("from"), dataset.Latest), cmp.Or(v.word("to"), dataset.Draft))
	if err != nil {
		return err
	}
	return v.render("diff", "versions", "Changes", d)
}

func restore(v *visit) error {
	_, err := v.client.Restore(v.ctx, v.ref(), v.unchanged())
	return v.finish(err, link(v.Base(), "done", "restored"), listVersions)
}
