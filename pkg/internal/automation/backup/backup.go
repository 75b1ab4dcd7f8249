// Package backup packs a dataset into its section of a backup, and makes a dataset of such a section.
//
// A section has the stored records and objects themselves, so whatever they hold comes back, with the same digests.
package backup

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/automation/backup/archive"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
)

// The entries of a section, in order after archive.SummaryName. An object follows all that it points to.
const (
	objectsFolder = "objects/"
	objectEnding  = ".zst"
	mediaFolder   = "media/"
	recordsName   = "records.jsonl"
	headName      = "draft.json"
)

// line is one of the records.
type line struct {
	Table store.Table     `json:"table"`
	Sort  string          `json:"sort"`
	Data  json.RawMessage `json:"data"`
}

// Service has the handlers of the jobs.
type Service struct {
	Store   store.Store
	Catalog *catalog.Catalog
	Jobs    *job.Service
	Runner  *runner.Runner
}

// packTries bounds the new starts after something was deleted between the reading of its record and its own.
const packTries = 4

// Pack writes a dataset's section to the job's files. Other writers wait only while its records are read.
func (s *Service) Pack(ctx context.Context, task *job.Task, _ struct{}) (archive.Packed, error) {
	for try := 1; ; try++ {
		out := newPartWriter(ctx, s.Jobs, task.Target)
		summary, err := s.pack(ctx, task, out)
		var parts archive.Parts
		if err == nil {
			parts, err = out.finish()
		}
		if err == nil {
			return archive.Packed{Dataset: summary, Parts: parts}, nil
		}
		if out.discard(); !errors.Is(err, store.ErrNotFound) || try == packTries {
			return archive.Packed{}, explainDamage(task.Target.Name, err)
		}
	}
}

func explainDamage(name string, err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok && known.Code == fault.Internal {
		return fault.New(fault.Conflict, "dataset %q is damaged, so no backup was made: %s.", name, known.Message).
			Advise("To back up the others, name them with %s", fault.Parameter("dataset"))
	}
	return err
}

// frozen is a dataset's records at one moment.
type frozen struct {
	summary dataset.BackedUp
	head    []byte
	records spool.File
	media   []string
}

func (s *Service) pack(ctx context.Context, task *job.Task, out io.Writer) (dataset.BackedUp, error) {
	var f frozen
	defer func() { f.records.Discard() }()
	task.Report("reading records", 0, 0)
	head, err := s.Catalog.Freeze(ctx, task.Target, func(d dataset.Dataset) error { return s.read(ctx, d, &f) })
	if err != nil {
		return f.summary, err
	}
	f.head = head
	return f.summary, s.write(ctx, task, &f, tar.NewWriter(out))
}

// read may run more than once.
func (s *Service) read(ctx context.Context, d dataset.Dataset, f *frozen) (err error) {
	f.records.Discard()
	*f = frozen{summary: dataset.BackedUp{Name: d.Name, UID: d.UID, Tags: d.Tags, Contents: d.Contents}}
	if f.records, err = spool.New(); err != nil {
		return err
	}
	out := bufio.NewWriter(f.records)
	keep := func(r store.Record) error {
		if catalog.IsVersion(r.Key) {
			f.summary.Versions++
		}
		_, err := out.Write(append(jsonval.Encode(line{r.Key.Table, r.Key.Sort, r.Data}), '\n'))
		return err
	}
	for _, table := range []store.Table{store.Drafts, store.Versions} {
		for record, err := range s.Store.Raw(ctx, store.Query{Table: table, Partition: d.UID}) {
			if err == nil && !record.Expiring {
				err = keep(record)
			}
			if err != nil {
				return err
			}
		}
	}
	if f.summary.Runs, f.summary.Unfinished, err = s.Runner.Lasting(ctx, d.UID, keep); err != nil {
		return err
	}
	if f.media, err = (media.Library{Blobs: s.Store.Blobs, UID: d.UID}).URLs(ctx); err != nil {
		return err
	}
	f.summary.Media = len(f.media)
	return out.Flush()
}

func (s *Service) write(ctx context.Context, task *job.Task, f *frozen, out *tar.Writer) error {
	folder := f.summary.Name + "/"
	if err := archive.PutBytes(out, folder+archive.SummaryName, jsonval.Encode(f.summary)); err != nil {
		return err
	}
	size, err := f.records.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var copied int64
	objects := store.Walker{Store: s.Store, UID: f.summary.UID, Visit: func(key string, content []byte) error {
		copied++
		task.Report("copying objects", copied, 0)
		return archive.PutBytes(out, folder+objectsFolder+key+objectEnding, store.Compress(content))
	}}
	if err := objects.Walk(ctx, f.head); err != nil {
		return err
	}
	if err := eachLine(io.NewSectionReader(f.records, 0, size), func(l line) error { return objects.Walk(ctx, l.Data) }); err != nil {
		return err
	}
	library := media.Library{Blobs: s.Store.Blobs, UID: f.summary.UID}
	for i, url := range f.media {
		task.Report("copying media", int64(i), int64(len(f.media)))
		if err := s.writeMedia(ctx, out, folder, library, url); err != nil {
			return err
		}
	}
	if err := archive.Put(out, folder+recordsName, io.NewSectionReader(f.records, 0, size), size); err != nil {
		return err
	}
	return archive.PutBytes(out, folder+headName, f.head)
}

func (s *Service) writeMedia(ctx context.Context, out *tar.Writer, folder string, library media.Library, url string) error {
	key, _ := library.Key(url) // it was listed
	body, size, err := s.Store.Blobs.Open(ctx, key)
	if err != nil {
		return err
	}
	defer body.Close()
	sum := newSum()
	name := strings.TrimPrefix(url, dataset.MediaScheme)
	if err = archive.Put(out, folder+mediaFolder+name, io.TeeReader(body, sum), size); err == nil && sum.String() != name {
		err = fault.New(fault.Internal, "the content of %s does not match its hash; add the file again", url)
	}
	return err
}

func eachLine(records io.Reader, visit func(line) error) error {
	lines := bufio.NewScanner(records)
	lines.Buffer(nil, 2*store.MaxRecordBytes)
	for lines.Scan() {
		var l line
		if err := json.Unmarshal(lines.Bytes(), &l); err != nil {
			return archive.Damaged("a record is not JSON")
		}
		if err := visit(l); err != nil {
			return err
		}
	}
	return lines.Err()
}
