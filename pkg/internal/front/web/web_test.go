package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/front/web"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/testenv"
)

const (
	root = "/ui/p/default"
	base = root + "/datasets/cases"
)

// console is the pages over a fresh local folder, and a client for what a second person does.
type console struct {
	t testing.TB
	http.Handler
	*client.Client
}

func openLocal(t testing.TB, adjust ...func(*app.Config)) *local.Local {
	testenv.SealAWS(t, testenv.Nowhere)
	t.Setenv("EVALGATE_AUTHOR", "tester")
	l := must(local.Open(t.TempDir(), adjust...))(t)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func newConsole(t testing.TB, adjust ...func(*app.Config)) console {
	l := openLocal(t, adjust...)
	return console{t, web.New(l.Client, "default"), l.Client("default")}
}

func (c console) open(address string) page {
	c.t.Helper()
	return send(c.t, c, httptest.NewRequest("GET", address, nil))
}

// create makes the dataset "cases": a table keyed by its first column, or without columns one of scenarios.
func (c console) create(columns []dataset.Column, items ...string) console {
	c.t.Helper()
	spec := dataset.Spec{Layout: dataset.Layout{Columns: columns}}
	if columns != nil {
		spec.Key = columns[0].Name
	}
	must(c.CreateDataset(c.t.Context(), "cases", spec))(c.t)
	c.put(items...)
	return c
}

func (c console) put(items ...string) {
	c.t.Helper()
	batch := dataset.Batch{Mode: dataset.Upsert}
	for _, data := range items {
		batch.Items = append(batch.Items, dataset.Item{Data: []byte(data)})
	}
	if len(items) > 0 {
		must(c.WriteItems(c.t.Context(), "cases", batch))(c.t)
	}
}

func (c console) stores(id, want string) {
	c.t.Helper()
	if got := must(c.Item(c.t.Context(), dataset.Ref{Name: "cases"}, id))(c.t).Data; string(got) != want {
		c.t.Fatalf("stored %s\nwant   %s", got, want)
	}
}

func scenario(id, input string) string {
	return fmt.Sprintf(`{"scenario_id":%s,"turns":[{"input":%s}]}`, jsonval.Quote(id), jsonval.Quote(input))
}

func example(t testing.TB, name string) string {
	return string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "market-trends", name)))(t))
}

// exampleSuite returns the example's suite for a dataset, aimed at an agent that lives as long as the test.
func exampleSuite(t testing.TB, name string, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.NewReplacer("http://127.0.0.1:8080", server.URL, "dataset: market_trends", "dataset: "+name).Replace(example(t, "suite.yaml"))
}

// publishExample makes a dataset of the example's scenarios, with one version.
func (c console) publishExample(name string) console {
	file := strings.NewReader(example(c.t, "scenarios.jsonl"))
	must(c.Import(c.t.Context(), name, file, file.Size(), dataset.ImportOptions{Create: &dataset.Spec{}}))(c.t)
	must(c.Publish(c.t.Context(), name, dataset.Publication{}))(c.t)
	return c
}

func (c console) runExample(name string, faulty bool) eval.Run {
	run := must(c.StartRun(c.t.Context(), name, eval.Request{Suite: exampleSuite(c.t, name, agent.New(faulty))}))(c.t)
	return must(c.WaitRun(c.t.Context(), run.ID, nil))(c.t)
}

func TestDatasetsAreCreatedFoundAndDeleted(t *testing.T) {
	c := newConsole(t)
	form := c.open("/ui/").shows(200, "No datasets yet").follow("New dataset")
	form.fill("name", "9 lives").fill("title", "Refunds").press("Create").shows(400, "is not valid").holds("title", "Refunds").
		fill("name", "cases").fill("start", "scenarios").press("Create").shows(200, "Refunds", "was created", "No items yet").
		follow("Settings").fill("tags", " team = pay \n\nnightly").press("Save").shows(200, "Saved").holds("tags", "nightly\nteam=pay")
	c.open(root+"/new").fill("name", "answers").fill("start", "ideal-output").press("Create").
		follow("Columns").shows(200, "input", "reference_output")

	c.open(root+"/").shows(200, "answers", "cases").follow("team=pay").shows(200, "cases").lacks("answers")
	c.open(root+"/?q=REFUND").shows(200, "cases").lacks("answers")
	c.open("/ui/?project=other").shows(200, "No datasets yet")

	c.open(base+"/settings").fill("confirm", "case").press("Delete cases").shows(400, "Nothing was deleted").
		fill("confirm", "cases").press("Delete cases").shows(200, "Deleted").lacks("cases")
}

func TestSettingsChangedMeanwhileAreNotOverwritten(t *testing.T) {
	c := newConsole(t).create(nil)
	form := c.open(base + "/settings")
	must(c.UpdateDataset(t.Context(), "cases", dataset.Update{Title: new("Theirs")}))(t)
	form.fill("title", "Mine").press("Save").shows(409, "Their title: Theirs").holds("title", "Mine").press("Save").shows(200, "Mine", "Saved")
}

func TestItemsArePagedSearchedAndDeleted(t *testing.T) {
	var items []string
	for i := range 120 {
		items = append(items, scenario(fmt.Sprintf("s%03d", i), []string{"Even", "Odd"}[i%2]))
	}
	c := newConsole(t).create(nil, append(items, scenario("a/b?c\n#d", "Awkward"))...)
	c.open(base).shows(200, "s049", "1 to 50 of 121").lacks("s050").follow("Next").follow("Next").shows(200, "s100", "101 to 121").
		follow("a/b?c\n#d").shows(200, "Awkward").follow("Edit").press("Save").shows(200, "Saved")
	c.open(base+"?q=odd").shows(200, "s001", "s099").lacks("s002").follow("Next").shows(200, "s101", "s119").lacks("s099")
	c.open(base+"?page=9").shows(200, "past the end")

	c.open(base).press("Delete").shows(400, "No item is selected")
	stale := c.open(base).tick("Select s000")
	c.open(base+"?page=3").tick("Select s100").tick("Select a/b?c\n#d").press("Delete").shows(200, "119 items", "Deleted")
	stale.press("Delete").shows(412, "119 items", "nothing was done", "s000")
}

func TestASearchWithManyMatchesCountsAheadAndReachesTheLast(t *testing.T) {
	c := newConsole(t).create(nil)
	for batch := range 3 {
		var items []string
		for i := range 800 {
			items = append(items, scenario(fmt.Sprintf("s%04d", 800*batch+i), []string{"Even", "Odd"}[i%2]))
		}
		c.put(items...)
	}
	c.open(base+"?q=odd").shows(200, "1,200 of 2,400").lacks("At least")
	for i := range 5 {
		c.put(scenario(fmt.Sprint("long", i), strings.Repeat("x", 900_000)))
	}
	c.open(base+"?q=odd").shows(200, "At least 200 of 2,405", "s0099").follow("Next").shows(200, "At least 250 of 2,405", "s0101")
	c.open(base+"?q=odd&page=24").shows(200, "1,200 of 2,405", "s2301", "s2399").lacks("At least").lacks("s2299")
}

func TestVersionsArePublishedComparedAndRestored(t *testing.T) {
	c := newConsole(t).create(nil, scenario("kept", "Before"), scenario("dropped", "Hi"))
	c.open(base+"/publish").shows(200, "The first version").fill("label", "1.0.0").press("Publish").shows(200, "was published", "1.0.0")
	c.open(base).tick("Select dropped").press("Delete")
	c.put(scenario("kept", "After"))
	form := c.open(base+"/publish").shows(200, "0 added 1 changed 1 removed", "turns[0].input", "Before", "After")

	c.put(scenario("unseen", "Hi"))
	form.fill("note", "Why").press("Publish").shows(412, "1 added", "unseen").holds("note", "Why").press("Publish").shows(200, "Why")
	c.open(base+"/versions").fill("from", "2").fill("to", "1").press("Compare").shows(200, "After", "Before").follow("dropped").shows(200, "v1")
	c.open(base+"?version=1").shows(200, "Before").lacks("Edit")

	c.put(scenario("kept", "A mistake"))
	c.open(base+"/versions").press("Restore").shows(200, "now equals", "After").lacks("A mistake")
}

func TestColumnsAreAddedChangedAndDropped(t *testing.T) {
	c := newConsole(t)
	form := c.open(root+"/new").fill("name", "cases").fill("start", "table").press("Create").follow("add a column")
	form.fill("name", "size").fill("schema", "{oops").press("Add").shows(400, "not valid JSON").holds("schema", "{oops").
		fill("schema", "").press("Add").shows(200, "Saved", "size string")
	stale := c.open(base + "/columns")
	c.open(base+"/edit").fill("size", "12").press("Save").shows(200, "Saved")

	stale.fill("name", "count").fill("type", "int").press("Save").shows(412, "nothing was done").holds("name", "count").press("Save").shows(200, "count int")
	c.open(base).shows(200, "count", "12").follow("Edit").press("Edit as JSON").holds("Item", "{\n  \"count\": 12\n}")
	c.open(base+"/columns").press("Drop the column").shows(200, "Saved").lacks("count")
}

func TestWrongAddressesGetAPageThatSaysSo(t *testing.T) {
	c := newConsole(t).create(nil)
	for address, status := range map[string]int{
		"/ui/nothing": 404, root + "/datasets/absent": 404, base + "/item?id=x": 404, base + "?version=7": 404, "/ui/p/no%20way/": 400,
		root + "/runs/nonsense": 400, root + "/runs/cases-20240101000000-abcdefgh": 404, root + "/compare": 400, base + "/media/12": 400,
	} {
		c.open(address).shows(status, "Back to the datasets")
	}
}

func BenchmarkPagesOfALargeDataset(b *testing.B) {
	c := newConsole(b)
	var lines strings.Builder
	for i := range dataset.MaxItems {
		fmt.Fprintf(&lines, `{"scenario_id":"s%06d","turns":[{"input":"Where is order %d, which I placed last week?","expected_response":"It left the depot on day %d."}],`+
			`"assertions":["Names the carrier"],"expected_trajectory":["find_order"],"metadata":{"category":"c%d"}}`+"\n", i, i*7919, i%365, i%20)
	}
	file := strings.NewReader(lines.String())
	must(c.Import(b.Context(), "cases", file, file.Size(), dataset.ImportOptions{Create: &dataset.Spec{}}))(b)
	must(c.Publish(b.Context(), "cases", dataset.Publication{}))(b)
	c.put(scenario("s050000", "Changed"))
	for _, p := range [][2]string{
		{"first", ""}, {"middle", "?page=1000"}, {"last", "?page=2000"}, {"item", "/item?id=s077777"}, {"edit", "/edit?id=s077777"},
		{"publish", "/publish"}, {"search_common", "?q=depot"}, {"search_absent", "?q=nowhere"},
	} {
		b.Run(p[0], func(b *testing.B) {
			for b.Loop() {
				w := httptest.NewRecorder()
				if c.ServeHTTP(w, httptest.NewRequest("GET", base+p[1], nil)); w.Code != 200 {
					b.Fatal(w.Code, w.Body)
				}
			}
		})
	}
}
