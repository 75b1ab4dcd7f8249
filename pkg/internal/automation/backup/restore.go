package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/backup/archive"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// maxEntryBytes bounds an entry that is read into memory.
const maxEntryBytes = 256 << 20

// Restore makes a dataset of a section, wholly or not at all. It stores everything under a new UID, where nothing
// can see it or be overwritten, and then commits the one record that gives it its name.
func (s *Service) Restore(ctx context.Context, task *job.Task, in archive.Restoring) (dataset.BackedUp, error) {
	summary := in.Dataset
	if summary.Name != task.Target.Name || !store.IsID(summary.UID) {
		return summary, fault.New(fault.Invalid, "this is not a backup of dataset %q; a dataset keeps its name", task.Target.Name)
	}
	var err error
	if summary.AlreadyRestored, err = s.Catalog.CheckRestorable(ctx, task.Target, summary.Tags, in.Backup); err != nil || summary.AlreadyRestored || len(in.Files) == 0 {
		return summary, err
	}
	r := &restorer{Service: s, task: task, mover: newMover(summary.UID)}
	if err := s.Catalog.Reserve(ctx, r.uid); err != nil {
		return summary, err
	}
	uncertain := false
	if err = r.unpack(ctx, in.Parts); err == nil {
		task.Report("verifying", 0, 0)
		err = s.Catalog.Install(ctx, task.Target, r.uid, r.head, in.Backup)
		uncertain = !store.Refused(err)
	}
	if err != nil && !uncertain {
		r.abandon(context.WithoutCancel(ctx))
	}
	summary.UID = r.uid
	return summary, err
}

// restorer is one restore.
type restorer struct {
	*Service
	*mover
	task *job.Task
	puts errgroup.Group
	head []byte
}

func (r *restorer) unpack(ctx context.Context, parts archive.Parts) error {
	source := &partReader{files: files{ctx, r.Jobs, r.task.Target, parts.Files}}
	defer source.close()
	sum := newSum()
	entries := tar.NewReader(io.TeeReader(bufio.NewReaderSize(source, 1<<16), sum))
	r.puts.SetLimit(8)
	var err error
	for done := int64(0); err == nil; done++ {
		var entry *tar.Header
		if entry, err = entries.Next(); err == nil {
			r.task.Report("restoring", done, 0)
			err = cmp.Or(r.take(ctx, entry, entries), ctx.Err())
		}
	}
	switch stored := r.puts.Wait(); {
	case stored != nil || source.err != nil:
		return cmp.Or(stored, source.err)
	case errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF):
		return archive.Damaged("%v", err)
	case !errors.Is(err, io.EOF):
		return err
	case sum.String() != parts.Sum || r.head == nil:
		return archive.Damaged("dataset %q did not arrive whole", r.task.Target.Name)
	}
	return nil
}

func (r *restorer) take(ctx context.Context, entry *tar.Header, content io.Reader) error {
	name, ours := strings.CutPrefix(entry.Name, r.task.Target.Name+"/")
	switch {
	case !ours || entry.Typeflag != tar.TypeReg:
		return archive.Damaged("%.100q is out of place", entry.Name)
	case name == archive.SummaryName:
		return nil
	case name == recordsName:
		return r.takeRecords(ctx, content)
	case strings.HasPrefix(name, mediaFolder):
		url, err := media.Library{Blobs: r.Store.Blobs, UID: r.uid}.Put(ctx, content)
		if err == nil && url != dataset.MediaScheme+strings.TrimPrefix(name, mediaFolder) {
			err = archive.Damaged("%.100q does not match its hash", entry.Name)
		}
		return err
	case entry.Size > maxEntryBytes:
		return archive.Damaged("%.100q is too large", entry.Name)
	}
	data := make([]byte, entry.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	if key, isObject := strings.CutPrefix(name, objectsFolder); isObject {
		return r.takeObject(ctx, strings.TrimSuffix(key, objectEnding), data)
	}
	if name != headName {
		return fault.New(fault.Unsupported, "the backup has %.100q, which this evalgate does not know; upgrade evalgate", entry.Name)
	}
	var err error
	r.head, err = r.move("", data)
	return err
}

func (r *restorer) takeObject(ctx context.Context, key string, compressed []byte) error {
	content, err := store.Decompress(compressed)
	if err != nil {
		return archive.Damaged("object %.100q cannot be read", key)
	}
	key, content, err = r.moveObject(key, content)
	if err == nil {
		r.puts.Go(func() error { return r.Store.PutAt(ctx, key, content) })
	}
	return err
}

func (r *restorer) takeRecords(ctx context.Context, records io.Reader) error {
	var writes []store.Write
	size := 0
	flush := func() (err error) {
		if len(writes) > 0 {
			err = r.Store.Commit(ctx, writes...)
		}
		writes, size = nil, 0
		return err
	}
	err := eachLine(records, func(l line) error {
		w, err := r.recordOf(l)
		if err == nil && (len(writes) == store.MaxWrites || size+len(w.Data) > store.MaxCommitBytes) {
			err = flush()
		}
		writes, size = append(writes, w), size+len(w.Data)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

func (r *restorer) recordOf(l line) (w store.Write, err error) {
	if !slices.Contains(store.Tables, l.Table) || l.Sort == "" {
		return w, archive.Damaged("record %.100q has no place", l.Sort)
	}
	w = store.Write{Key: store.Key{Table: l.Table, Partition: r.uid, Sort: l.Sort}, Expect: store.AnyTag, Tag: store.NewID()}
	if _, err := store.Decode[skipped](l.Data); err != nil { // as for a newer format
		return w, err
	}
	if w.Data, err = r.move("", l.Data); err == nil {
		w.Data, err = runner.Rehome(r.task.Target, w.Key, w.Data)
	}
	return w, err
}

// skipped decodes any value, and keeps none of it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// abandon removes what was stored. The reservation has the sweep remove what this cannot.
func (r *restorer) abandon(ctx context.Context) {
	for _, kind := range append(slices.Clone(objectKinds), "media") {
		_, _ = r.Store.DeleteFolder(ctx, kind+"/"+r.uid+"/")
	}
	for _, table := range store.Tables {
		_ = r.Store.DeletePartition(ctx, table, r.uid, "")
	}
}
