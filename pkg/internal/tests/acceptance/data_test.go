//go:build linux

package acceptance_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
)

// A limit on the size of files needs no right to mount a small disk. It stops a blob, or else SQLite's log.
func TestALimitOnFileSizeIsReportedAsAFullDisk(t *testing.T) {
	s := newShell(t)
	s.must("dataset", "create", "d")
	s.writeWords("big.jsonl", 1, 60_000)
	limited := func(kilobytes int, args string) string {
		out, err := s.program("bash", "-c", fmt.Sprintf("ulimit -f %d; evalgate %s", kilobytes, args)).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "is full") {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	limited(36, "item add d - < big.jsonl")
	limited(36, "dataset import d big.jsonl")
	if out := limited(4, "dataset publish d"); !strings.Contains(out, ".evalgate is full") {
		t.Errorf("it does not say where: %s", out)
	}
	if d := decode[dataset.Dataset](s, "dataset", "show", "d"); d.Items != 0 || d.LatestVersion != 0 {
		t.Fatalf("something was written: %+v", d)
	}
}

func TestAnErasureThatIsKilledCanBeRunAgain(t *testing.T) {
	s := newShell(t)
	s.must("dataset", "create", "d", "--from", s.write("d.jsonl", scenarios(300, "question")))
	for range 20 {
		s.must("dataset", "publish", "d")
	}
	erase := []string{"dataset", "erase", "d", "--id", "c123", "--reason", "asked", "--yes"}
	home := filepath.Join(s.dir, ".evalgate")
	cmd := s.evalgate(erase...)
	lt.Must(0, cmd.Start())(t)
	for log, start := filepath.Join(home, "records.db-wal"), time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if content, _ := os.ReadFile(log); strings.Contains(string(content), "erase from version") {
			break
		}
	}
	_ = cmd.Process.Kill() // on a fast machine it may have finished, and running it again must do no harm either
	_ = cmd.Wait()
	s.must("dataset", "verify", "d")
	s.must(erase...)
	if files := lt.FilesWith(t, home, "question 123"); files != nil {
		t.Fatalf("the text is still in %v", files)
	}
	s.must("dataset", "verify", "d")
	for _, v := range decode[[]dataset.Version](s, "dataset", "versions", "d") {
		if v.Items != 299 || len(v.Erasures) != 1 {
			t.Fatalf("got %+v", v)
		}
	}
}

// writeWords writes n scenarios whose inputs have size random letters, which compress by only about two fifths.
func (s shell) writeWords(name string, n, size int) string {
	file := lt.Must(os.Create(filepath.Join(s.dir, name)))(s)
	out, random, input := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)), make([]byte, size)
	for i := range n {
		for j := range input {
			input[j] = "abcdefghijklmnopqrstuvwxyz "[random.IntN(27)]
		}
		fmt.Fprintf(out, `{"scenario_id":"c%d","turns":[{"input":"%s"}]}`+"\n", i, input)
	}
	lt.Must(0, out.Flush())(s)
	lt.Must(0, file.Close())(s)
	return name
}

// BenchmarkBackup takes 100,000 items of 2 KB in two versions, with a run of all of them.
func BenchmarkBackup(b *testing.B) {
	const limitMB = 300
	s := newShell(b)
	url, _ := benchAgent(b, func(int) time.Duration { return 0 })
	s.must("dataset", "create", "d", "--from", s.writeWords("d.jsonl", 100_000, 2000))
	s.must("dataset", "publish", "d")
	decode[eval.Run](s, "eval", s.write("s.yaml", fmt.Appendf(nil, "dataset: d\nagent: {url: %s, response: $.output}\nconcurrency: 64\nevaluators: [{type: contains, value: ok}]\n", url)))
	s.must("item", "delete", "d", "c0")
	s.must("dataset", "publish", "d")
	count := 0
	for _, step := range []struct {
		name string
		args func() []string
	}{
		{"backup", func() []string { return []string{"backup", "-o", "backup"} }},
		{"restore", func() []string { return []string{"restore", "backup", "--home", "restored"} }},
		{"erase", func() []string {
			count++
			return []string{"dataset", "erase", "d", "--id", fmt.Sprint("c", count*1000), "--reason", "asked", "--yes"}
		}},
	} {
		b.Run(step.name, func(b *testing.B) {
			var m samples
			for b.Loop() {
				lt.Must(0, os.RemoveAll(filepath.Join(s.dir, "restored")))(b)
				m.measure(shell{b, s.dir}, s.evalgate(step.args()...))
			}
			m.report(b, "")
			b.ReportMetric(float64(lt.Must(os.Stat(filepath.Join(s.dir, "backup")))(b).Size())/(1<<20), "file-MB")
			if peak := median(m.megabytes); peak > limitMB {
				b.Errorf("%.0f MiB is over the %d that the manual promises", peak, limitMB)
			}
		})
	}
}
