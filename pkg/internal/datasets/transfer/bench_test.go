//go:build unix

package transfer_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"evalgate/pkg/internal/tests/testenv"
)

// writeCSV writes 100,000 rows of about rowBytes each, of random words.
func writeCSV(b *testing.B, path string, rowBytes int) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := make([]string, 5000)
	for i := range vocabulary {
		for range 2 + random.IntN(8) {
			vocabulary[i] += string(rune('a' + random.IntN(26)))
		}
	}
	text := func(size int) string {
		var out strings.Builder
		for out.Len() < size {
			out.WriteString(vocabulary[random.IntN(len(vocabulary))] + " ")
		}
		return out.String()[:size]
	}
	file, err := os.Create(path)
	must(b, err)
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "id,input,reference_output,score,urgent")
	for i := range 100_000 {
		fmt.Fprintf(out, "case-%06d,\"%s,\n\"\"now\"\"\",%s,%d.5,%t\n", i, text(rowBytes/2-20), text(rowBytes/2-16), i%100, i%2 == 0)
	}
	must(b, out.Flush())
	must(b, file.Close())
}

// BenchmarkImport times the whole process of `dataset create --from`, and reports its peak memory.
func BenchmarkImport(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "evalgate")
	if out, err := exec.Command("go", "build", "-o", binary, "evalgate/cmd/evalgate").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	evalgate := func(b *testing.B, home string, args ...string) *os.ProcessState {
		cmd := exec.Command(binary, append(args, "--home", home, "--endpoint=")...)
		cmd.Env = append(os.Environ(), testenv.AWS(testenv.Nowhere)...)
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		return cmd.ProcessState
	}
	for _, c := range []struct {
		format    string
		megabytes int
	}{{"csv", 100}, {"csv", 500}, {"jsonl", 100}, {"xlsx", 100}} {
		b.Run(fmt.Sprintf("%s-%dMB", c.format, c.megabytes), func(b *testing.B) {
			dir := b.TempDir()
			source, file := filepath.Join(dir, "rows.csv"), filepath.Join(dir, "rows."+c.format)
			if writeCSV(b, source, c.megabytes*10); file != source {
				evalgate(b, filepath.Join(dir, "home"), "dataset", "create", "d", "--from", source)
				evalgate(b, filepath.Join(dir, "home"), "dataset", "export", "d", "-o", file)
			}
			var peak, cpu float64
			for b.Loop() {
				state := evalgate(b, b.TempDir(), "dataset", "create", "d", "--from", file)
				peak = max(peak, float64(state.SysUsage().(*syscall.Rusage).Maxrss))
				cpu += (state.UserTime() + state.SystemTime()).Seconds()
			}
			if runtime.GOOS != "darwin" { // which counts bytes, where the others count kilobytes
				peak *= 1024
			}
			b.ReportMetric(peak/1e6, "peak-MB")
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
		})
	}
}
