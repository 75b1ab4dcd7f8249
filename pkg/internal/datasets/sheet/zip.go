package sheet

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// IndexName is the file in a zip that has the rows.
const IndexName = "index.csv"

// maxDirectoryBytes bounds a zip's list of files, which is held in memory.
const maxDirectoryBytes = 32 << 20

var errDamagedZip = fault.New(fault.Invalid, "the zip or xlsx file is damaged or cut short; save or pack it again")

// Archive is the files of a zip. None is ever written to disk under its name.
type Archive struct {
	files map[string]*zip.File
	// folder is where the index is.
	folder string
}

// rationed lets so many bytes be read, or any number while left is negative.
type rationed struct {
	io.ReaderAt
	left int
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left >= 0 {
		if r.left = max(r.left-len(p), 0); r.left == 0 {
			return 0, errTooLong
		}
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func openArchive(content *io.SectionReader) (*Archive, error) {
	source := &rationed{content, maxDirectoryBytes}
	directory, err := zip.NewReader(source, content.Size())
	if errors.Is(err, errTooLong) {
		return nil, fault.New(fault.Invalid, "the zip's list of files is over the limit of 32 MB; split it and import the parts")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, errDamagedZip
	}
	source.left = -1
	a := &Archive{files: map[string]*zip.File{}}
	var unpacked uint64
	for _, file := range directory.File {
		name, inside := cleanPath(file.Name)
		// The library fails a file that outgrows its stated size, so those sizes can be trusted.
		unpacked += min(file.UncompressedSize64, dataset.MaxUnpackedBytes+1)
		switch {
		case !inside:
			return nil, fault.New(fault.Invalid, "the zip has the path %.200q, which is outside itself; pack it again with relative paths", file.Name)
		case unpacked > dataset.MaxUnpackedBytes:
			return nil, fault.New(fault.Invalid, "the file unpacks to more than the limit of 2 GB; split it and import the parts")
		case file.Flags&1 != 0:
			return nil, fault.New(fault.Invalid, "the zip is protected by a password; pack it again without one")
		case !file.Mode().IsRegular() || strings.HasPrefix(name, "__MACOSX/"):
		case a.files[name] != nil:
			return nil, fault.New(fault.Invalid, "the zip holds %.200q twice; pack it again", name)
		default:
			a.files[name] = file
		}
	}
	return a, nil
}

func cleanPath(name string) (clean string, inside bool) {
	clean = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	hasDrive := len(clean) > 1 && clean[1] == ':'
	return clean, !path.IsAbs(clean) && !hasDrive && clean != ".." && !strings.HasPrefix(clean, "../")
}

func isZip(in *input) (bool, error) {
	return in.startsWith("PK\x03\x04") || in.startsWith("PK\x05\x06"), nil
}

func (f *File) readZip(in *input) error {
	a, err := in.archive()
	switch {
	case err != nil:
		return err
	case a.files["mimetype"] != nil || a.files["Index/Document.iwa"] != nil:
		return fault.New(fault.Invalid, "the file is an OpenDocument or Numbers file; save it as .xlsx or .csv")
	}
	texts := endings(func(format Format) bool { return !format.Binary })
	var indexes, tables []string
	for name := range a.files {
		if strings.EqualFold(path.Base(name), IndexName) {
			indexes = append(indexes, name)
		} else if slices.Contains(texts, strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))) {
			tables = append(tables, name)
		}
	}
	if len(indexes) == 0 {
		indexes = tables
	}
	if len(indexes) != 1 {
		return fault.New(fault.Invalid, "the zip must hold one %s, or else one %s file, but it has %d; pack it again",
			IndexName, OneOf(texts), len(indexes))
	}
	a.folder = path.Dir(indexes[0])
	err = f.read(newTextInput(func() (io.ReadCloser, error) { return a.Open(indexes[0]) }, f.Reading))
	f.Format, f.Archive = dataset.FormatZip, a
	return err
}

// Find returns the full name and the size of the file at a path from the index's folder, or else from the root.
func (a *Archive) Find(relative string) (name string, size int64, found bool) {
	for _, folder := range []string{a.folder, "."} {
		if name, _ = cleanPath(folder + "/" + relative); a.files[name] != nil {
			return name, int64(a.files[name].UncompressedSize64), true
		}
	}
	return "", 0, false
}

// Names yields every file's full name, in no order.
func (a *Archive) Names() iter.Seq[string] { return maps.Keys(a.files) }

// Open streams a file by its full name.
func (a *Archive) Open(name string) (io.ReadCloser, error) { return openEntry(a.files[name]) }

func openEntry(file *zip.File) (io.ReadCloser, error) {
	if file == nil {
		return nil, errDamagedZip
	}
	body, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fault.New(fault.Invalid, "the zip uses a compression that is not read here; pack it again with Deflate")
	} else if err != nil {
		return nil, errDamagedZip
	}
	return entry{body}, nil
}

// entry reports damage as the user's to repair.
type entry struct{ io.ReadCloser }

func (e entry) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt ||
		errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamagedZip
	}
	return n, err
}
