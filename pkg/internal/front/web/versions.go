package web

import (
	"cmp"
	"strconv"

	"evalgate/pkg/dataset"
)

// mostChoices is how many entries a menu offers. To compare versions, it offers mostVersions and any that are on show.
const mostChoices, mostVersions = 200, 2000

func listVersions(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	all, _, err := take(v.client.Versions(v.ctx, v.Name), 0, max(mostVersions, v.offset()+pageSize+1))
	if err != nil {
		return err
	}
	shown, pages := pageOf(v, v.Base()+"/versions", all)
	pages.Total = 0
	return v.render("versions", "versions", "Versions", struct {
		Versions, All []dataset.Version
		Pager         pager
	}{shown, all, pages})
}

// difference is a page of the changes between two versions.
type difference struct {
	dataset.Diff
	From, To string
	Pager    pager
}

func (v *visit) difference(path, from, to string) (difference, error) {
	diff, err := v.client.Diff(v.ctx, dataset.Ref{Name: v.Name, Version: from}, dataset.Ref{Name: v.Name, Version: to}, v.once("diff"))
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
	p := dataset.Publication{Label: v.word("label"), Note: v.text("note")}
	err := cmp.Or(v.blame("label", dataset.Publication{Label: p.Label}.Validate()), v.blame("note", dataset.Publication{Note: p.Note}.Validate()))
	if err == nil {
		_, err = v.client.Publish(v.ctx, v.Name, p, v.unchanged(), v.once("publish"))
		err = v.blame("label", err)
	}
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

// previewRestore shows what a restore would undo. As for publishing, it reads the revision first.
func previewRestore(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	d, err := v.difference(v.Base()+"/restore", v.word("version"), dataset.Draft)
	if err != nil {
		return err
	}
	return v.render("restore", "versions", "Restore", d)
}

func restore(v *visit) error {
	_, err := v.client.Restore(v.ctx, v.ref(), v.unchanged(), v.once("restore"))
	return v.finish(err, link(v.Base(), "done", "restored"), previewRestore)
}
