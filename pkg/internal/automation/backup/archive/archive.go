// Package archive is the outside of a backup's file: a tar archive with a section for each dataset, and after it one
// line with the checksum. The client writes and checks this. The service writes and reads the sections.
package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// Format is the version of the file's layout.
const Format = 1

// PartBytes is the most that one file in or out of a job holds of a section.
const PartBytes = 128 << 20

const (
	headerName = "evalgate-backup.json"
	// SummaryName is the first entry in a dataset's folder. It holds a dataset.BackedUp.
	SummaryName = "dataset.json"

	blockBytes   = 512
	maxJSONBytes = 4 << 20
	trailerMark  = "sha256 "
	trailerBytes = len(trailerMark) + 2*sha256.Size + 1
)

type header struct {
	Format    int       `json:"format"`
	Project   string    `json:"project"`
	CreatedAt time.Time `json:"created_at"`
}

// Parts is a section that is stored as a dataset's files.
type Parts struct {
	Files []string `json:"files" doc:"Their contents, end to end, are the dataset's entries of the tar archive"`
	Sum   string   `json:"sha256" doc:"Of those contents"`
}

// Packed is the result of backing up one dataset.
type Packed struct {
	Dataset dataset.BackedUp `json:"dataset"`
	Parts
}

// Restoring asks for one dataset to be restored. Without files it only asks whether that would be refused.
type Restoring struct {
	Dataset dataset.BackedUp `json:"dataset"`
	Backup  string           `json:"backup" doc:"The whole file's checksum"`
	Parts
}

// Put writes one entry.
func Put(w *tar.Writer, name string, content io.Reader, size int64) error {
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	if _, err := io.Copy(w, content); err != nil {
		return err
	}
	return w.Flush()
}

// PutBytes is Put for content in memory.
func PutBytes(w *tar.Writer, name string, content []byte) error {
	return Put(w, name, bytes.NewReader(content), int64(len(content)))
}

// Writer writes a file. What is written to it must be whole sections.
type Writer struct {
	out   io.Writer
	hash  hash.Hash
	bytes int64
}

// NewWriter writes the file's beginning.
func NewWriter(out io.Writer, project string, createdAt time.Time) (*Writer, error) {
	w := &Writer{out: out, hash: sha256.New()}
	return w, PutBytes(tar.NewWriter(w), headerName, jsonval.Encode(header{Format, project, createdAt}))
}

func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.hash.Write(p[:n])
	w.bytes += int64(n)
	return n, err
}

// End writes the file's end, and returns its checksum and its size.
func (w *Writer) End() (checksum string, size int64, _ error) {
	if err := tar.NewWriter(w).Close(); err != nil {
		return "", 0, err
	}
	checksum = hex.EncodeToString(w.hash.Sum(nil))
	_, err := fmt.Fprintf(w, "%s%s\n", trailerMark, checksum)
	return checksum, w.bytes, err
}

// File is one that has been checked.
type File struct {
	dataset.Backup
	// Sections has an entry for each of the datasets.
	Sections []*io.SectionReader
}

// Damaged refuses a file, or a part of one.
func Damaged(format string, args ...any) error {
	return fault.New(fault.Invalid, "the backup is damaged: %s; use another copy of it", fmt.Sprintf(format, args...))
}

// Open checks every byte of a file against its checksum, and finds its sections.
func Open(content io.ReaderAt, size int64) (File, error) {
	body := io.NewSectionReader(content, 0, max(size-int64(trailerBytes), 0))
	entries := tar.NewReader(body)
	var h header
	if first, err := entries.Next(); err != nil || first.Name != headerName || Decode(entries, &h) != nil {
		return File{}, fault.New(fault.Invalid, "the file is not a backup, or its beginning is damaged").
			Advise("restore one that %s wrote", fault.Action("backup"))
	}
	checksum, err := Sum(body)
	trailer := make([]byte, trailerBytes)
	if err == nil {
		_, err = io.ReadFull(io.NewSectionReader(content, body.Size(), int64(trailerBytes)), trailer)
	}
	switch {
	case err != nil:
		return File{}, fault.New(fault.Unavailable, "could not read the backup: %w", err)
	case !bytes.HasPrefix(trailer, []byte(trailerMark)):
		return File{}, Damaged("it does not end with its checksum, so it was cut short or added to")
	case string(trailer) != trailerMark+checksum+"\n":
		return File{}, Damaged("it does not match its checksum")
	case h.Format > Format:
		return File{}, fault.New(fault.Unsupported, "the backup has format %d and this evalgate reads up to %d; upgrade evalgate", h.Format, Format)
	}
	f := File{Backup: dataset.Backup{Project: h.Project, CreatedAt: h.CreatedAt, Bytes: size, Checksum: checksum, Datasets: []dataset.BackedUp{}}}
	if err := f.index(body, entries); err != nil {
		return File{}, Damaged("%v", err)
	}
	return f, nil
}

// index goes on from the first entry, which has been read.
func (f *File) index(body *io.SectionReader, entries *tar.Reader) error {
	padded := func(offset int64) int64 { return (offset + blockBytes - 1) / blockBytes * blockBytes }
	offset, _ := body.Seek(0, io.SeekCurrent) // which cannot fail
	start, end := padded(offset), padded(offset)
	names := map[string]bool{}
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		offset, _ = body.Seek(0, io.SeekCurrent)
		name, rest, _ := strings.Cut(entry.Name, "/")
		if rest == SummaryName && !names[name] {
			var d dataset.BackedUp
			if err := Decode(entries, &d); err != nil {
				return err
			}
			f.Datasets, f.Sections, start = append(f.Datasets, d), append(f.Sections, nil), end
			names[name] = true
		}
		last := len(f.Datasets) - 1
		if last < 0 || f.Datasets[last].Name != name {
			return fmt.Errorf("%.100q is out of place", entry.Name)
		}
		end = padded(offset + entry.Size)
		f.Sections[last] = io.NewSectionReader(body, start, end-start)
	}
}

// Decode reads a small entry of JSON.
func Decode[T any](entry io.Reader, into *T) error {
	content, err := io.ReadAll(io.LimitReader(entry, maxJSONBytes))
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}

// Sum returns the SHA-256 of all of a section, whose position it leaves alone.
func Sum(section *io.SectionReader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(section, 0, section.Size()))
	return hex.EncodeToString(sum.Sum(nil)), err
}
