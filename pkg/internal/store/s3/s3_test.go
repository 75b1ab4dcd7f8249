package s3_test

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/internal/store/s3"
	"evalgate/pkg/internal/store/storetest"
)

var size = flag.Int64("size", 64<<20, "bytes to upload")

type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	return len(p), nil
}

// The rest of the adapter's behaviour is in storetest's contract.
func TestALargeFileIsStreamedNotHeldInMemory(t *testing.T) {
	var received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
	}))
	defer server.Close()
	blobs := s3.New(storetest.Config(t, server.URL), "bucket")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := blobs.Put(t.Context(), "tmp/large", io.NewSectionReader(zeros{}, 0, *size))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || received.Load() != *size || allocated > 8<<20 {
		t.Errorf("sent %d bytes and allocated %d: %v", received.Load(), allocated, err)
	}
}

// Emulators check no signature. S3 refuses a client that lacks a signed header, or whose file is not the one of a signed checksum.
func TestALinkAsksNothingOfItsUserButTheUploadsSize(t *testing.T) {
	blobs := s3.New(storetest.Config(t, "https://127.0.0.1:1"), "bucket")
	upload, uploadErr := blobs.UploadURL(t.Context(), "tmp/file", 5)
	download, downloadErr := blobs.DownloadURL(t.Context(), "tmp/file")
	for link, want := range map[string]string{upload: "content-length;host", download: "host"} {
		parsed, err := url.Parse(link)
		if err = errors.Join(err, uploadErr, downloadErr); err != nil {
			t.Fatal(err)
		}
		if got := parsed.Query().Get("X-Amz-SignedHeaders"); got != want || strings.Contains(strings.ToLower(link), "crc") {
			t.Errorf("%s signs %q, want %q and no checksum", link, got, want)
		}
	}
}
