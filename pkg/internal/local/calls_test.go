package local_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/runs/report"
)

// BenchmarkStoreCalls counts each step's blob calls and commits. Record reads are left out: most are a client's polling.
// Counts need no repeating, so it does not loop.
func BenchmarkStoreCalls(b *testing.B) {
	agent := lt.NewAgent(b, func(http.ResponseWriter, *http.Request, lt.Turn) string { return "ok" })
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			h, ctx := lt.Open(b), b.Context()
			c, first := h.Client, dataset.Ref{Name: "d", Version: "1"}
			count := func(step string, f func()) {
				calls := 0
				for _, call := range h.Calls(f) {
					if call.Op != "get" && call.Op != "list" {
						calls++
					}
				}
				b.ReportMetric(float64(calls), step)
			}
			var file []byte
			for _, item := range lt.Scenarios(n) {
				file = append(append(file, item.Data...), '\n')
			}
			load := func(how dataset.ImportOptions) {
				lt.Must(c.Import(ctx, "d", bytes.NewReader(file), int64(len(file)), how))(b)
			}
			var run eval.Run
			b.ReportMetric(0, "ns/op")
			count("import", func() { load(dataset.ImportOptions{Create: &dataset.Spec{}}) })
			count("publish", func() { lt.Must(c.Publish(ctx, "d", dataset.Publication{}))(b) })
			count("export", func() { lt.Must(c.Export(ctx, first, dataset.ExportOptions{}, io.Discard))(b) })
			file = bytes.ReplaceAll(file, []byte(`0"}]`), []byte(`0?"}]`))
			load(dataset.ImportOptions{Mode: dataset.Replace})
			count("diff", func() { lt.Must(c.Diff(ctx, first, dataset.Ref{Name: "d"}))(b) })
			count("run", func() { run = h.Wait(c.StartRun(ctx, "d", agent.Suite("concurrency: 64")))(b) })
			count("compare", func() { lt.Must(c.CompareRuns(ctx, []string{run.ID, run.ID}, 0.05))(b) })
			count("report", func() { lt.Must(0, report.JUnit(ctx, io.Discard, c, run))(b) })
		})
	}
}

// BenchmarkOneEdit edits one item of a full draft, and reports what that writes and what a diff then reads.
func BenchmarkOneEdit(b *testing.B) {
	h, ctx := lt.Open(b), b.Context()
	h.Publish(b, "d", lt.Scenarios(dataset.MaxItems))
	edit := dataset.Batch{Mode: dataset.Upsert, Items: []dataset.Item{lt.Scenario("c50000", "edited")}}
	var written, opened int64
	for _, call := range h.Calls(func() { lt.Must(h.Client.WriteItems(ctx, "d", edit))(b) }) {
		if call.Op == "put" || call.Op == "commit" {
			written += call.Bytes
		}
	}
	for _, call := range h.Calls(func() { lt.Must(h.Client.Diff(ctx, dataset.Ref{Name: "d", Version: "1"}, dataset.Ref{Name: "d"}))(b) }) {
		if call.Op == "open" {
			opened++
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(written)/float64(lt.Must(h.Client.Dataset(ctx, "d"))(b).Bytes), "%written")
	b.ReportMetric(float64(opened), "diff-reads")
	b.ReportMetric(float64(len(lt.All(b, h.Config.Store.Blobs.List(ctx, "data/")))), "objects")
}
