package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/backup/archive"
)

// Backup streams the project's datasets to w, each with its versions, media, staging, suites, finished runs and
// baselines as they were at one moment. It needs the admin right, and leaves out what tag rules keep from the caller.
// After an error, what was written has no checksum, and no restore accepts it.
func (c *Client) Backup(ctx context.Context, w io.Writer, how dataset.BackupOptions, options ...CallOption) (dataset.Backup, error) {
	b := dataset.Backup{Project: c.project, CreatedAt: time.Now().UTC()}
	names, err := c.namesToBackUp(ctx, how.Datasets)
	if err != nil {
		return b, err
	}
	out, err := archive.NewWriter(w, b.Project, b.CreatedAt)
	if err != nil {
		return b, err
	}
	progress := OnProgress(applyOptions(options).progress)
	for _, name := range names {
		packed, err := runJob[archive.Packed](ctx, c, post("admin", name, "/backups", struct{}{}), progress)
		if fault.CodeOf(err) == fault.NotFound && len(how.Datasets) == 0 && c.isGone(ctx, name) {
			continue
		}
		if err == nil {
			err = c.downloadSection(ctx, name, packed.Parts, out, progress)
		}
		if err != nil {
			return b, err
		}
		b.Datasets = append(b.Datasets, packed.Dataset)
	}
	b.Checksum, b.Bytes, err = out.End()
	return b, err
}

func (c *Client) isGone(ctx context.Context, name string) bool {
	_, err := c.Dataset(ctx, name)
	return fault.CodeOf(err) == fault.NotFound
}

func (c *Client) namesToBackUp(ctx context.Context, picked []string) (names []string, _ error) {
	if len(picked) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(picked))), nil
	}
	for d, err := range c.Datasets(ctx) {
		if err != nil {
			return nil, err
		}
		names = append(names, d.Name)
	}
	if names == nil { // an empty backup would hide a wrong project or data folder
		return nil, fault.New(fault.NotFound, "project %q has no dataset to back up", c.project).Advise("check %s", fault.Parameter("project"))
	}
	return names, nil
}

func (c *Client) downloadSection(ctx context.Context, name string, parts archive.Parts, w io.Writer, progress CallOption) error {
	defer c.discard(ctx, name, parts.Files...)
	sum := sha256.New()
	for _, file := range parts.Files {
		if err := c.download(ctx, name, file, io.MultiWriter(w, sum), progress); err != nil {
			return err
		}
	}
	if hex.EncodeToString(sum.Sum(nil)) != parts.Sum {
		return fault.New(fault.Unavailable, "the backup of dataset %q did not arrive whole; try again", name)
	}
	return nil
}

// RestoreBackup makes a backup's datasets in the client's project, with the same digests, version numbers and run ids.
// It checks the whole file, and that every name is free, before it writes. It needs the admin right.
//
// Each dataset is restored wholly or not at all. After an interruption, the same call restores those that are left.
func (c *Client) RestoreBackup(ctx context.Context, content io.ReaderAt, size int64, how dataset.BackupOptions, options ...CallOption) (dataset.Backup, error) {
	file, err := archive.Open(content, size)
	if err == nil {
		err = pick(&file, how.Datasets)
	}
	if err == nil {
		err = c.checkRestorable(ctx, file)
	}
	if err != nil || how.DryRun {
		return file.Backup, err
	}
	var restored []string
	for i, d := range file.Datasets {
		if !d.AlreadyRestored {
			request := archive.Restoring{Dataset: d, Backup: file.Checksum}
			if file.Datasets[i], err = c.restoreSection(ctx, request, file.Sections[i], OnProgress(applyOptions(options).progress)); err != nil {
				return file.Backup, partlyRestored(err, restored)
			}
		}
		restored = append(restored, d.Name)
	}
	return file.Backup, nil
}

func pick(file *archive.File, names []string) error {
	if len(names) == 0 {
		return nil
	}
	all := *file
	file.Datasets, file.Sections = nil, nil
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(all.Datasets, func(d dataset.BackedUp) bool { return d.Name == name })
		if i < 0 {
			return fault.New(fault.NotFound, "the backup has no dataset %q", name).Advise("%s shows those it has", fault.Parameter("dry_run"))
		}
		file.Datasets, file.Sections = append(file.Datasets, all.Datasets[i]), append(file.Sections, all.Sections[i])
	}
	return nil
}

// checkRestorable marks the file's datasets that an earlier restore made. It refuses a file that has no others.
func (c *Client) checkRestorable(ctx context.Context, file archive.File) (err error) {
	var already []string
	for i, d := range file.Datasets {
		request := archive.Restoring{Dataset: d, Backup: file.Checksum}
		if file.Datasets[i], err = runJob[dataset.BackedUp](ctx, c, post("admin", d.Name, "/backup-restores", request)); err != nil {
			return err
		}
		if file.Datasets[i].AlreadyRestored {
			already = append(already, d.Name)
		}
	}
	if already != nil && len(already) == len(file.Datasets) {
		return fault.New(fault.Conflict, "each dataset of this backup already exists in project %q (%s), and a restore never overwrites", c.project, strings.Join(already, ", ")).
			Advise("restore into another %s, or delete them first", fault.Parameter("project"))
	}
	return nil
}

func (c *Client) restoreSection(ctx context.Context, request archive.Restoring, section *io.SectionReader, progress CallOption) (_ dataset.BackedUp, err error) {
	name := request.Dataset.Name
	defer func() { c.discard(ctx, name, request.Files...) }()
	if request.Sum, err = archive.Sum(section); err != nil {
		return request.Dataset, err
	}
	for offset := int64(0); offset < section.Size(); offset += archive.PartBytes {
		size := min(archive.PartBytes, section.Size()-offset)
		file, err := c.upload(ctx, name, io.NewSectionReader(section, offset, size), size, progress)
		if err != nil {
			return request.Dataset, err
		}
		request.Files = append(request.Files, file)
	}
	return runJob[dataset.BackedUp](ctx, c, post("admin", name, "/backup-restores", request), progress)
}

func partlyRestored(err error, restored []string) error {
	known, ok := errors.AsType[*fault.Error](err)
	if !ok || restored == nil {
		return err
	}
	partly := *known
	partly.Remedy = nil
	partly.Message += ". Before that, these datasets were restored whole: " + strings.Join(restored, ", ") + ". The same restore goes on with the rest"
	return &partly
}
