package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"

	"evalgate/pkg/internal/automation/backup/archive"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/spool"
	"evalgate/pkg/internal/store"
)

// sum is a SHA-256 in the making.
type sum struct{ hash.Hash }

func newSum() sum { return sum{sha256.New()} }

func (s sum) String() string { return hex.EncodeToString(s.Sum(nil)) }

// files is the files of one dataset's jobs.
type files struct {
	ctx    context.Context
	jobs   *job.Service
	target catalog.Target
	ids    []string
}

// partWriter cuts a stream into files, so that neither memory nor one file's limit bounds it.
type partWriter struct {
	files
	sum  sum
	part spool.File
	size int64
}

func newPartWriter(ctx context.Context, jobs *job.Service, t catalog.Target) *partWriter {
	return &partWriter{files: files{ctx: ctx, jobs: jobs, target: t}, sum: newSum()}
}

func (w *partWriter) Write(p []byte) (written int, err error) {
	w.sum.Write(p)
	for err == nil && written < len(p) {
		if w.part.File == nil {
			if w.part, err = spool.New(); err != nil {
				break
			}
		}
		var n int
		n, err = w.part.Write(p[written:min(len(p), written+int(archive.PartBytes-w.size))])
		written, w.size = written+n, w.size+int64(n)
		if err == nil && w.size == archive.PartBytes {
			err = w.store()
		}
	}
	return written, err
}

func (w *partWriter) store() error {
	defer w.part.Discard()
	id, content := store.NewID(), io.NewSectionReader(w.part.File, 0, w.size)
	w.ids, w.part, w.size = append(w.ids, id), spool.File{}, 0
	return w.jobs.Put(w.ctx, w.target, id, content)
}

func (w *partWriter) finish() (_ archive.Parts, err error) {
	if w.size > 0 {
		err = w.store()
	}
	return archive.Parts{Files: w.ids, Sum: w.sum.String()}, err
}

// discard removes what was written. What it cannot remove is swept.
func (w *partWriter) discard() {
	w.part.Discard()
	for _, id := range w.ids {
		_ = w.jobs.Discard(context.WithoutCancel(w.ctx), w.target, id)
	}
}

// partReader reads files end to end.
type partReader struct {
	files
	open io.ReadCloser
	// err is the store's, which a reader of the stream could mistake for damage.
	err error
}

func (r *partReader) Read(p []byte) (n int, _ error) {
	for n == 0 && len(p) > 0 && r.err == nil {
		if r.open == nil && len(r.ids) == 0 {
			return 0, io.EOF
		}
		if r.open == nil {
			r.open, _, r.err = r.jobs.Read(r.ctx, r.target, r.ids[0])
			r.ids = r.ids[1:]
			continue
		}
		if n, r.err = r.open.Read(p); errors.Is(r.err, io.EOF) {
			r.close()
			r.err = nil
		}
	}
	return n, r.err
}

func (r *partReader) close() {
	if r.open != nil {
		r.open.Close()
		r.open = nil
	}
}
