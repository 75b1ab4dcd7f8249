package local_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/tests/clitest"
)

func backUp(t *testing.T, c *client.Client) []byte {
	t.Helper()
	var file bytes.Buffer
	lt.Must(c.Backup(t.Context(), &file, dataset.BackupOptions{}))(t)
	return file.Bytes()
}

func restore(t *testing.T, c *client.Client, file []byte) error {
	return second(c.RestoreBackup(t.Context(), bytes.NewReader(file), int64(len(file)), dataset.BackupOptions{}))
}

// expectRestored allows for what a restore does change: the UID, the project, and its own entry in the log.
func expectRestored(t *testing.T, original, restored *client.Client) {
	t.Helper()
	for _, change := range dataset.DiffFields(readAll(t, original), readAll(t, restored)) {
		if !slices.ContainsFunc([]string{".uid", ".arn", ".project", " log["}, func(part string) bool { return strings.Contains(change.Path, part) }) {
			t.Errorf("%s was %.200s and is %.200s", change.Path, change.From, change.To)
		}
	}
	for _, d := range lt.All(t, original.Datasets(t.Context())) {
		was, is := lt.All(t, original.Log(t.Context(), d.Name)), lt.All(t, restored.Log(t.Context(), d.Name))
		if is[0].Action != "restore backup" || !slices.Equal(was, is[len(is)-len(was):]) {
			t.Errorf("the log of %s was %v and is %v", d.Name, was, is)
		}
	}
}

func blobsOf(t *testing.T, h *lt.Home, folders ...string) (keys []string) {
	for _, folder := range folders {
		keys = append(keys, lt.Must(h.Config.Store.Keys(t.Context(), folder))(t)...)
	}
	slices.Sort(keys)
	return keys
}

func TestAProjectGoesToDynamoDBAndS3AndComesBackTheSame(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	fillHome(t, s.Local)
	lt.Must(s.Client.Erase(ctx, "d", dataset.ErasureRequest{IDs: []string{"c2"}, Reason: "asked"}))(t)
	lt.Must(s.Client.DeleteVersion(ctx, dataset.Ref{Name: "d", Version: "2"}))(t)
	stack := lt.Open(t, newCloudFakes(t).use)
	lt.Must(0, restore(t, stack.Client, backUp(t, s.Client)))(t)
	file := backUp(t, stack.Client)

	// Into another project of the very folder that it came from, whose own datasets then go.
	back := s.Local.Client("back")
	lt.Must(0, restore(t, back, file))(t)
	expectRestored(t, s.Client, back)
	if left := blobsOf(t, s.Home, "tmp/default/d/files/", "tmp/back/d/files/"); left != nil {
		t.Errorf("the parts %v are left", left)
	}
	for _, name := range []string{"d", "chat", "sheet"} {
		lt.Must(s.Client.DeleteDataset(ctx, name))(t)
	}
	for range 3 {
		lt.Must(s.Sweeper.Sweep(ctx))(t)
		s.Advance(25 * time.Hour)
	}
	readAll(t, back)
	lt.Must(back.Media(ctx, "d", s.own))(t)
	retry := lt.Must(back.WaitRun(ctx, lt.Must(back.RetryRun(ctx, s.first.ID))(t).ID, nil))(t)
	next := lt.Must(back.Publish(ctx, "d", dataset.Publication{}))(t)
	run := lt.Must(back.WaitRun(ctx, lt.Must(back.StartRun(ctx, "d", eval.Request{Saved: "release"}))(t).ID, nil))(t)
	if retry.Errors > 0 || next.Number != 3 || run.Project != "back" || run.Comparison.Baseline != s.first.ID || run.Comparison.Paired != 4 {
		t.Errorf("afterwards: retry %+v, version %d, run %+v", retry, next.Number, run)
	}
}

func TestDataOfTheFirstFormatCanBeBackedUp(t *testing.T) {
	for name, open := range map[string]func(*testing.T, string) *lt.Home{"local": openFolder, "aws": openDump} {
		t.Run(name, func(t *testing.T) {
			old, fresh := open(t, "testdata/format1/"+name), lt.Open(t)
			lt.Must(0, restore(t, fresh.Client, backUp(t, old.Client)))(t)
			expectRestored(t, old.Client, fresh.Client)
		})
	}
}

// testdata/backup1 was made from testdata/format1/local, and is never written again.
func TestABackupOfTheFirstFormatStillRestores(t *testing.T) {
	h := lt.Open(t)
	lt.Must(0, restore(t, h.Client, lt.Must(os.ReadFile("testdata/backup1"))(t)))(t)
	expectRestored(t, openFolder(t, "testdata/format1/local").Client, h.Client)
}

// Each round adds item n and then publishes version n, so a consistent copy has as many versions as items, or one fewer.
func TestABackupIsConsistentWhileOthersWriteAndRun(t *testing.T) {
	h, ctx := lt.Open(t), t.Context()
	h.Publish(t, "d", lt.Scenarios(1))
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	other := lt.OpenAt(t, h.Dir)
	var stop atomic.Bool
	var rounds atomic.Int64
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop.Store(true)
	keepOn := func(step func(n int) error) {
		writers.Go(func() {
			for n := 2; !stop.Load(); n++ {
				if err := step(n); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	keepOn(func(n int) error {
		defer rounds.Add(1)
		_, err := other.Client.WriteItems(ctx, "d", dataset.Batch{Items: []dataset.Item{lt.Scenario(fmt.Sprint("c", n), "hello")}})
		return errors.Join(err, second(other.Client.Publish(ctx, "d", dataset.Publication{Label: fmt.Sprint("v", n)})))
	})
	keepOn(func(int) error {
		request := agent.Suite("gate: {baseline: approved}")
		request.Version = "1"
		run, err := other.Client.StartRun(ctx, "d", request)
		if err != nil {
			return err
		}
		return errors.Join(second(other.Client.WaitRun(ctx, run.ID, nil)), second(other.Client.ApproveRun(ctx, run.ID)))
	})
	// Slow reads leave room for writes between any two of them.
	h.Intercept(func(call lt.Call, do func() error) error {
		if call.Op == "list" {
			time.Sleep(15 * time.Millisecond)
		}
		return do()
	})
	var files [][]byte
	for len(files) < 4 && !t.Failed() {
		for before := rounds.Load(); rounds.Load() < before+2 && !t.Failed(); {
			time.Sleep(time.Millisecond)
		}
		files = append(files, backUp(t, h.Client))
	}
	stop.Store(true)
	writers.Wait()
	for _, file := range files {
		fresh := lt.Open(t)
		lt.Must(0, restore(t, fresh.Client, file))(t)
		readAll(t, fresh.Client)
		expectSound(t, fresh, "d")
		d, versions := lt.Must(fresh.Client.Dataset(ctx, "d"))(t), lt.All(t, fresh.Client.Versions(ctx, "d"))
		if len(versions) != d.LatestVersion || d.Items-len(versions) > 1 || d.Items < len(versions) || d.Modified != (d.Items > len(versions)) {
			t.Fatalf("%d versions, and %+v", len(versions), d)
		}
		for _, approval := range lt.Must(fresh.Client.Baselines(ctx, "d"))(t) {
			lt.Must(fresh.Client.Run(ctx, approval.Run))(t)
		}
		lt.Must(fresh.Client.Publish(ctx, "d", dataset.Publication{Label: fmt.Sprint("v", len(versions)+1)}))(t)
	}
}

func TestABackupLeavesOutAnUnfinishedRunAndSaysSo(t *testing.T) {
	h, ctx, release := lt.Open(t), t.Context(), make(chan struct{})
	defer close(release)
	h.Publish(t, "d", lt.Scenarios(1))
	agent := lt.NewAgent(t, func(http.ResponseWriter, *http.Request, lt.Turn) string { <-release; return "ok" })
	run := lt.Must(h.Client.StartRun(ctx, "d", agent.Suite("")))(t)
	if d := lt.Must(h.Client.Backup(ctx, io.Discard, dataset.BackupOptions{}))(t).Datasets[0]; d.Runs != 0 || !slices.Equal(d.Unfinished, []string{run.ID}) {
		t.Fatalf("got %+v", d)
	}
}

func TestABackupStartsOverWhenARunIsDeletedUnderIt(t *testing.T) {
	s := newShop(t)
	var once atomic.Bool
	s.Intercept(func(call lt.Call, do func() error) error {
		if call.Op == "open" && strings.HasPrefix(call.Key, "data/") && once.CompareAndSwap(false, true) {
			if _, err := s.Client.DeleteRun(t.Context(), s.later.ID); err != nil {
				t.Error(err)
			}
		}
		return do()
	})
	fresh := lt.Open(t)
	lt.Must(0, restore(t, fresh.Client, backUp(t, s.Client)))(t)
	expectRestored(t, s.Client, fresh.Client)
}

// repack writes a backup again with a right checksum. edit returns an entry's new content, or nil to drop it.
func repack(t *testing.T, file []byte, edit func(name string, content []byte) []byte) []byte {
	var out bytes.Buffer
	entries, w := tar.NewReader(bytes.NewReader(file)), tar.NewWriter(&out)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if content := edit(lt.Must(entry, err)(t).Name, lt.Must(io.ReadAll(entries))(t)); content != nil {
			entry.Size = int64(len(content))
			lt.Must(0, w.WriteHeader(entry))(t)
			lt.Must(w.Write(content))(t)
		}
	}
	lt.Must(0, w.Close())(t)
	return fmt.Appendf(out.Bytes(), "sha256 %x\n", sha256.Sum256(out.Bytes()))
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	file, h := backUp(t, newShop(t).Client), lt.Open(t)
	if again := repack(t, file, func(_ string, content []byte) []byte { return content }); !bytes.Equal(again, file) {
		t.Fatal("the file is not a tar archive and its checksum")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, at := range append(random.Perm(len(file))[:100], 0, len(file)-1, len(file)-80) {
		flipped := slices.Clone(file)
		flipped[at] ^= 1
		expectRefusal(t, restore(t, h.Client, flipped), fault.Invalid, "damaged")
		expectRefusal(t, restore(t, h.Client, file[:at]), fault.Invalid, "damaged")
	}
	expectRefusal(t, restore(t, h.Client, append(slices.Clone(file), '\n')), fault.Invalid, "added to")

	replace := func(entry, from, to string) func(string, []byte) []byte {
		return func(name string, content []byte) []byte {
			if !strings.Contains(name, entry) {
				return content
			}
			if plain, err := store.Decompress(content); err == nil {
				return store.Compress(bytes.ReplaceAll(plain, []byte(from), []byte(to)))
			}
			return bytes.ReplaceAll(content, []byte(from), []byte(to))
		}
	}
	drop := func(entry string) func(string, []byte) []byte {
		return func(name string, content []byte) []byte {
			return map[bool][]byte{false: content}[strings.Contains(name, entry)]
		}
	}
	for what, edit := range map[string]func(string, []byte) []byte{
		"an item": replace("objects/data/", secret, "Someone"), "a transcript": replace("objects/runs/", secret, "Someone"),
		"media": replace("media/", secret, "Someone"), "a digest": replace("records.jsonl", `"sha256:`, `"sha256:0`),
		"a run's id": replace("records.jsonl", `"id":"d-`, `"id":"e-`), "the log": replace("draft.json", `"log_entries":`, `"log_entries":1`),
		"the runs' objects": drop("objects/runs/"), "the draft": drop("draft.json"),
	} {
		if err := restore(t, h.Client, repack(t, file, edit)); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%s: %v", what, err)
		}
	}
	expectRefusal(t, restore(t, h.Client, repack(t, file, replace("evalgate-backup.json", `"format":1`, `"format":2`))), fault.Unsupported, "upgrade")
	if left := blobsOf(t, h, "data/", "media/", "runs/", "staged/", "tmp/default/d/files/"); left != nil || lt.All(t, h.Client.Datasets(t.Context())) != nil {
		t.Fatalf("the refusals left %v", left)
	}
}

func TestARestoreNeverOverwritesAndGoesOnAfterAnInterruption(t *testing.T) {
	source, h, ctx := lt.Open(t), lt.Open(t), t.Context()
	fillHome(t, source.Local)
	file := backUp(t, source.Client)
	h.Publish(t, "sheet", lt.Scenarios(1))
	lt.Must(h.Client.Publish(ctx, "sheet", dataset.Publication{}))(t)
	before := readAll(t, h.Client)
	expectRefusal(t, restore(t, h.Client, file), fault.Conflict, `"sheet" already exists`)
	if !bytes.Equal(before, readAll(t, h.Client)) {
		t.Fatal("the refused restore wrote something")
	}

	lt.Must(h.Client.DeleteDataset(ctx, "sheet"))(t)
	h.Intercept(func(call lt.Call, do func() error) error {
		if call.Op == "delete" || call.Op == "put" && strings.HasPrefix(call.Key, "runs/") {
			return errInjected
		}
		return do()
	})
	expectRefusal(t, restore(t, h.Client, file), fault.Internal, "restored whole: chat")
	expectRefusal(t, second(h.Client.Dataset(ctx, "sheet")), fault.NotFound)
	h.Intercept(nil)
	lt.Must(0, restore(t, h.Client, file))(t)
	expectRefusal(t, restore(t, h.Client, file), fault.Conflict, "never overwrites")
	for range 3 {
		lt.Must(h.Sweeper.Sweep(ctx))(t)
		h.Advance(25 * time.Hour)
	}
	expectRestored(t, source.Client, h.Client)
	if media := blobsOf(t, h, "media/"); len(media) != 1 {
		t.Errorf("the sweep left %v", media)
	}
	if v := lt.Must(h.Client.Publish(ctx, "sheet", dataset.Publication{}))(t); v.Number != 3 {
		t.Errorf("the name's next version is %d, though it has had a version 2", v.Number)
	}
}

func TestTagRulesHoldForBackupsRestoresAndErasures(t *testing.T) {
	ruled := func(c *app.Config) {
		c.Rules = access.Rules{{Key: "classification", Value: "pii", Roles: []access.Caller{"privacy"}}}
	}
	h, outsider, privacy := lt.Open(t, ruled), access.With(t.Context(), "admin"), access.With(t.Context(), "privacy")
	h.Publish(t, "open", lt.Scenarios(1))
	h.Publish(t, "patients", lt.Scenarios(1))
	lt.Must(h.Client.UpdateDataset(privacy, "patients", dataset.Update{SetTags: map[string]string{"classification": "pii"}}))(t)
	var some, all bytes.Buffer
	lt.Must(h.Client.Backup(outsider, &some, dataset.BackupOptions{}))(t)
	lt.Must(h.Client.Backup(privacy, &all, dataset.BackupOptions{}))(t)
	if bytes.Contains(some.Bytes(), []byte("patients")) || !bytes.Contains(all.Bytes(), []byte("patients")) {
		t.Fatal("the backups do not go by the rule")
	}
	expectRefusal(t, second(h.Client.Backup(outsider, io.Discard, dataset.BackupOptions{Datasets: []string{"patients"}})), fault.Forbidden)
	expectRefusal(t, second(h.Client.Erase(outsider, "patients", dataset.ErasureRequest{IDs: []string{"c1"}, DryRun: true})), fault.Forbidden)

	c, whole := h.Local.Client("other"), bytes.NewReader(all.Bytes())
	expectRefusal(t, second(c.RestoreBackup(outsider, whole, whole.Size(), dataset.BackupOptions{})), fault.Forbidden, "classification")
	if restored := lt.All(t, c.Datasets(privacy)); restored != nil {
		t.Fatalf("the refused restore made %v", restored)
	}
	lt.Must(c.RestoreBackup(privacy, whole, whole.Size(), dataset.BackupOptions{}))(t)
	expectRefusal(t, second(c.Dataset(outsider, "patients")), fault.Forbidden)
}

func TestTheCommandsBackUpAndRestore(t *testing.T) {
	from, to := clitest.New(t), clitest.New(t)
	file := from.File("project.backup", "an older backup")
	from.Exits(2, []string{"backup", "-o", file}, "no dataset")
	from.Exits(2, []string{"backup"}, "output")
	to.Exits(2, []string{"restore", file}, "not a backup")
	for _, name := range []string{"a", "b"} {
		from.Publish(name, string(lt.Scenario("c1", name).Data))
	}
	written := clitest.JSON[dataset.Backup](from, 0, "backup", "-o", file)
	if checked := clitest.JSON[dataset.Backup](to, 0, "restore", file, "--dry-run"); checked.Checksum != written.Checksum || checked.Bytes != written.Bytes {
		t.Fatalf("wrote %+v, and read %+v", written, checked)
	}
	to.Exits(2, []string{"restore", file, "--dataset", "c"}, `no dataset "c"`)
	to.Exits(0, []string{"restore", file, "--dataset", "b"}, "Restored 1 dataset")
	to.Stdin = from.Must("backup", "-o", "-", "--dataset", "a")
	to.Must("restore", "-")
	to.Exits(2, []string{"restore", file}, "never overwrites")
	if got, want := to.Must("dataset", "versions", "a"), from.Must("dataset", "versions", "a"); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}

	chunk := lt.FilesWith(t, from.Home, "evalgate chunk")[0]
	lt.Must(0, os.WriteFile(from.Home+"/"+chunk, []byte("rot"), 0o600))(t)
	from.Exits(2, []string{"backup", "-o", file}, "is damaged", "--dataset")
	clitest.New(t).Must("restore", file) // the good one is still there
}
