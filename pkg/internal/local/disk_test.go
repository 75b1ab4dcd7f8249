//go:build linux

package local_test

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"evalgate/pkg/cli"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/local"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/tests/clitest"
)

// noise is text that does not compress to less than n bytes.
func noise(seed byte, n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // which cannot fail
	return hex.EncodeToString(data)
}

func zipOf(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range files {
		lt.Must(lt.Must(w.Create(name))(t).Write([]byte(content)))(t)
	}
	lt.Must(0, w.Close())(t)
	return out.String()
}

// everyWrite fills c's data folder, and returns a command line for each kind of write to it.
func everyWrite(t *testing.T, c *clitest.CLI) map[string][]string {
	c.Must("dataset", "create", "sheet", "--key", "zip", "--type", "zip=string", "--from", c.File("sheet.csv", "zip,input,reference_output,actual_output\n1,Fee?,none,none\n2,Rate?,4,5\n"))
	c.Must("dataset", "publish", "sheet")
	backup, suite := filepath.Join(c.Dir, "backup"), c.File("suite.yaml", recordedSuite)
	c.Must("backup", "-o", backup)
	run := clitest.JSON[eval.Run](c, 1, "eval", suite).ID
	c.Must("capture", "sheet", "--run", run, "--again")
	c.Must("item", "delete", "sheet", "1")
	rows := c.File("rows.csv", "zip,input\n3,"+noise(1, 20_000)+"\n")
	album := c.File("album.zip", zipOf(t, map[string]string{"index.csv": "zip,picture\n4,<ref_image_path:a.gif>\n", "a.gif": "GIF89a" + noise(2, 20_000)}))
	return map[string][]string{
		"create":   {"dataset", "create", "new", "--from", rows},
		"import":   {"dataset", "import", "sheet", rows},
		"media":    {"dataset", "import", "sheet", album},
		"item":     {"item", "add", "sheet", `{"zip":"5","input":"` + noise(3, 20_000) + `"}`},
		"column":   {"column", "drop", "sheet", "input"},
		"tag":      {"dataset", "tag", "sheet", "team=cards"},
		"publish":  {"dataset", "publish", "sheet"},
		"revert":   {"dataset", "restore", "sheet@1"},
		"delete":   {"dataset", "delete", "sheet", "--yes"},
		"suite":    {"suite", "put", suite},
		"capture":  {"capture", "sheet", "--run", run, "--attempt", "0", "--again"},
		"accept":   {"staged", "accept", "sheet", "--all"},
		"eval":     {"eval", c.File("passing.yaml", recordedSuite+"gate: {min_pass_rate: 0.5}\n")},
		"approve":  {"run", "approve", run},
		"overrule": {"run", "overrule", run, "1", "pass", "--note", "near"},
		"labels":   {"run", "labels", run, c.File("labels.csv", "id,verdict\n1,pass\n")},
		"unrun":    {"run", "delete", run, "--yes"},
		"erase":    {"dataset", "erase", "sheet", "--id", "2", "--reason", "asked", "--yes"},
		"restore":  {"restore", backup, "--project", "other"},
	}
}

func stateOf(t *testing.T, home string) string {
	l := lt.Must(local.Open(home))(t)
	defer func() { _ = l.Close() }() // it was only read
	media, _ := filepath.Glob(filepath.Join(home, "blobs", "media", "*", "*"))
	return fmt.Sprint(string(readAll(t, l.Client("default"))), string(readAll(t, l.Client("other"))), len(media))
}

// Each write is tried on a small disk of the test's own, with more and more room, until it fits.
func TestOnAFullDiskEachWriteSaysWhereAndWhetherItHappened(t *testing.T) {
	small := t.TempDir()
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=2m"); err != nil {
		t.Skipf("this test mounts a small tmpfs, which is not allowed here: %v", err)
	}
	t.Cleanup(func() { lt.Must(0, syscall.Unmount(small, 0))(t) })
	c := clitest.New(t)
	writes, original := everyWrite(t, c), c.Home
	before := stateOf(t, original)
	c.Home = filepath.Join(small, "home")
	for _, kind := range slices.Sorted(maps.Keys(writes)) {
		t.Run(kind, func(t *testing.T) {
			for room := int64(0); ; room += max(8<<10, room/5) {
				lt.Must(0, errors.Join(os.RemoveAll(c.Home), os.CopyFS(c.Home, os.DirFS(original))))(t)
				var space syscall.Statfs_t
				lt.Must(0, syscall.Statfs(small, &space))(t)
				filler := filepath.Join(small, "filler")
				lt.Must(0, os.WriteFile(filler, make([]byte, int64(space.Bavail)*space.Bsize-room), 0o600))(t)
				r := c.Run(writes[kind]...)
				lt.Must(0, os.Remove(filler))(t)
				changed := stateOf(t, c.Home) != before
				if r.Code == 0 && changed && room > 0 {
					return
				}
				saysNothingHappened := strings.Contains(r.Stderr, "did not happen") || strings.Contains(r.Stderr, "nothing was written")
				if r.Code != 3 || !strings.Contains(r.Stdout+r.Stderr, "the disk that holds "+c.Home+" is full") || saysNothingHappened && changed || !saysNothingHappened && kind != "erase" && !changed {
					t.Fatalf("with %d KB free: exit %d, changed %v\n%s%s", room>>10, r.Code, changed, r.Stdout, r.Stderr)
				}
			}
		})
	}
}

// The disk fills up before each of an import's writes in turn, and stays full. This needs no right to mount.
func TestAJobOnAFullDiskStillTellsHowItEnded(t *testing.T) {
	file := zipOf(t, map[string]string{"index.csv": "n,picture\n1,<ref_image_path:a.gif>\n2,<ref_image_path:b.gif>\n", "a.gif": "GIF89a"})
	for at, done := int64(1), 0; done < 3; at++ {
		h := lt.Open(t)
		var writes atomic.Int64
		h.Intercept(func(call lt.Call, do func() error) error {
			if (call.Op == "put" || call.Op == "commit") && writes.Add(1) >= at {
				return disk.Full(h.Dir)
			}
			return do()
		})
		_, err := h.Client.Import(t.Context(), "d", strings.NewReader(file), int64(len(file)), dataset.ImportOptions{Create: &dataset.Spec{}, SkipInvalid: true})
		exists, left := lt.All(t, h.Client.Datasets(t.Context())) != nil, blobsOf(t, h, "data/", "media/", "tmp/default/d/files/")
		switch {
		case err == nil && exists:
			done++
		case !errors.Is(err, disk.ErrFull) || exists || left != nil:
			t.Fatalf("full from write %d: %v; the dataset exists: %v; left: %v", at, err, exists, left)
		}
	}
}

func TestOutputThatFindsNoRoomIsToldFromAFailedWrite(t *testing.T) {
	c := clitest.New(t)
	c.Publish("d", string(lt.Scenario("c1", "hello").Data))
	full := lt.Must(os.OpenFile("/dev/full", os.O_WRONLY, 0))(t)
	defer func() { _ = full.Close() }()
	var stderr bytes.Buffer
	code := cli.Main(t.Context(), []string{"--home", c.Home, "--endpoint=", "dataset", "publish", "d"}, nil, full, &stderr)
	if code != 3 || !strings.Contains(stderr.String(), "has been made") || len(clitest.JSON[[]json.RawMessage](c, 0, "dataset", "versions", "d")) != 2 {
		t.Fatalf("exit %d: %s", code, &stderr)
	}
	for _, args := range [][]string{{"dataset", "export", "d"}, {"backup"}} {
		c.Exits(3, append(args, "-o", "/dev/full"), "the disk that holds /dev")
	}
}

func TestARefusedWriteLeavesNothingThatItStored(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	load := func(name, file string, how dataset.ImportOptions) error {
		return second(h.Client.Import(ctx, name, strings.NewReader(file), int64(len(file)), how))
	}
	var rows string
	for i := range 600 {
		rows += fmt.Sprintf("k%d,%d,\n", i, i)
	}
	const header = "key,n,picture\n"
	first := zipOf(t, map[string]string{"index.csv": header + rows + "last,x,<ref_image_path:old.gif>\n", "old.gif": "GIF89a old"})
	lt.Must(0, load("d", first, dataset.ImportOptions{Create: &dataset.Spec{}, Key: "key"}))(t)
	folders := []string{"data/", "media/", "tmp/default/d/files/"}
	before := blobsOf(t, h, folders...)
	// Its last row is refused only by the merge, after the new chunks and the media have been stored.
	clashing := zipOf(t, map[string]string{
		"index.csv": header + strings.ReplaceAll(rows, "k", "new") + "more,1,<ref_image_path:new.gif>\nlast,1,<ref_image_path:old.gif>\n",
		"new.gif":   "GIF89a new", "old.gif": "GIF89a old",
	})
	for what, err := range map[string]error{
		"a clash":      load("d", clashing, dataset.ImportOptions{}),
		"a taken name": load("d", clashing, dataset.ImportOptions{Create: &dataset.Spec{}}),
		"a bad file":   load("d", "PK\x03\x04 not a zip", dataset.ImportOptions{}),
		"a batch":      second(h.Client.WriteItems(ctx, "d", dataset.Batch{Delete: []string{"k1", "absent"}})),
		"a column":     second(h.Client.ChangeColumn(ctx, "d", dataset.ColumnChange{Action: dataset.UpdateColumn, Name: "n", Type: dataset.Int})),
	} {
		if code := fault.CodeOf(err); code == "" || code == fault.Internal {
			t.Errorf("%s: %v", what, err)
		}
	}
	lt.Must(0, load("d", first, dataset.ImportOptions{Mode: dataset.Upsert, DryRun: true}))(t)
	if after := blobsOf(t, h, folders...); !slices.Equal(before, after) {
		t.Fatalf("there were %d blobs, and are %v", len(before), after)
	}
	expectSound(t, h, "d")
}
