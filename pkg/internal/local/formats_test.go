package local_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/local"
	lt "evalgate/pkg/internal/local/localtest"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/storetest"
)

var writeFormat = flag.String("write-format", "", "write this new folder of testdata with today's code")

const recordedSuite = "name: release\ndataset: sheet\nagent: {recorded: actual_output}\nevaluators: [{type: equals}]\n"

// fillHome stores something of every kind that lasts.
func fillHome(t *testing.T, l *local.Local) {
	ctx, c := access.With(t.Context(), "author"), l.Client("default")
	load := func(name, file string, how dataset.ImportOptions) {
		lt.Must(c.Import(ctx, name, strings.NewReader(file), int64(len(file)), how))(t)
	}
	lt.Must(c.CreateDataset(ctx, "chat", dataset.Spec{Title: "对话", Tags: map[string]string{"team": "cards"}}))(t)
	exact := dataset.Item{Data: json.RawMessage(`{"z":1.50,"scenario_id":"余额\t1","turns":[{"input":{"ledger":9007199254740993}}]}`)}
	lt.Must(c.WriteItems(ctx, "chat", dataset.Batch{Items: append(lt.Scenarios(150), exact)}))(t)
	lt.Must(c.Publish(ctx, "chat", dataset.Publication{Label: "1.0.0", Note: "First"}))(t)
	lt.Must(c.WriteItems(ctx, "chat", dataset.Batch{Mode: dataset.Edit, Items: []dataset.Item{lt.Scenario("c7", "edited")}, Delete: []string{"c9"}}))(t)

	load("sheet", "zip,input,reference_output,actual_output\n00420,Fee?,none,none\n90210,Rate?,4.35,4.5\n", dataset.ImportOptions{Create: &dataset.Spec{}, Key: "zip"})
	const gif = "GIF89a\x01\x00\x01\x00\x00\x00\x00;"
	url := lt.Must(c.AddMedia(ctx, "sheet", strings.NewReader(gif), int64(len(gif))))(t)
	load("sheet", `{"zip":"10115","input":"This?","reference_output":"a dot","actual_output":"a dot","picture":[{"type":"image_url","image_url":{"url":"`+url+`"}}]}`,
		dataset.ImportOptions{Types: map[string]dataset.Type{"picture": dataset.Multimodal}})
	lt.Must(c.Publish(ctx, "sheet", dataset.Publication{}))(t)
	lt.Must(c.PutSuite(ctx, "sheet", "release", recordedSuite))(t)
	run := lt.Must(c.WaitRun(ctx, lt.Must(c.StartRun(ctx, "sheet", eval.Request{Saved: "release"}))(t).ID, nil))(t)
	lt.Must(c.ApproveRun(ctx, run.ID))(t)
	lt.Must(c.Annotate(ctx, run.ID, eval.Annotation{Attempt: 1, Outcome: eval.Pass, Note: "Close enough"}))(t)
	lt.Must(c.WaitRun(ctx, lt.Must(c.RetryRun(ctx, run.ID))(t).ID, nil))(t)
}

// readHome returns all that a client can read, as JSON.
func readHome(t *testing.T, c *client.Client) json.RawMessage {
	ctx, seen := t.Context(), map[string]json.RawMessage{}
	for _, d := range lt.All(t, c.Datasets(ctx)) {
		versions := append(lt.All(t, c.Versions(ctx, d.Name)), lt.Must(c.Version(ctx, dataset.Ref{Name: d.Name}))(t))
		seen[d.Name], seen[d.Name+" versions"] = jsonval.Encode(d), jsonval.Encode(versions)
		seen[d.Name+" log"], seen[d.Name+" suites"] = jsonval.Encode(lt.All(t, c.Log(ctx, d.Name))), jsonval.Encode(lt.All(t, c.Suites(ctx, d.Name)))
		seen[d.Name+" baselines"], seen[d.Name+" verified"] = jsonval.Encode(lt.Must(c.Baselines(ctx, d.Name))(t)), jsonval.Encode(lt.Must(c.Verify(ctx, d.Name))(t))
		for _, v := range versions {
			// As text, so that it is compared byte for byte.
			seen[v.Ref().String()] = jsonval.Quote(string(jsonval.Encode(lt.All(t, c.Items(ctx, v.Ref())))))
		}
		for _, run := range lt.All(t, c.Runs(ctx, d.Name, "")) {
			seen[run.ID], seen[run.ID+" suite"] = jsonval.Encode(run), jsonval.Encode(lt.Must(c.RunSuite(ctx, run.ID))(t))
			seen[run.ID+" attempts"] = jsonval.Encode(lt.All(t, c.Attempts(ctx, run.ID, eval.AttemptQuery{Transcripts: true})))
			seen[run.ID+" annotations"] = jsonval.Encode(lt.Must(c.Annotations(ctx, run.ID))(t))
		}
	}
	return jsonval.Encode(seen)
}

// cloudFakes is DynamoDB and S3 in process, with a way to call DynamoDB without the adapter.
type cloudFakes struct {
	store.Store
	handler http.Handler
}

func newCloudFakes(t *testing.T) *cloudFakes {
	f := &cloudFakes{}
	f.Store = storetest.AWS(t, func(h http.Handler) http.Handler { f.handler = h; return h })
	return f
}

func (f *cloudFakes) use(c *app.Config) { c.Store = f.Store }

func (f *cloudFakes) dynamo(t *testing.T, operation string, table store.Table, item json.RawMessage) []json.RawMessage {
	body := jsonval.Object{{Name: "TableName", Value: jsonval.Quote(string(table))}}
	if item != nil {
		body = body.Set("Item", item)
	}
	request, response := httptest.NewRequest("POST", "/", bytes.NewReader(body.JSON())), httptest.NewRecorder()
	request.Header.Set("X-Amz-Target", "DynamoDB_20120810."+operation)
	f.handler.ServeHTTP(response, request)
	var answer struct{ Items []json.RawMessage }
	if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil || response.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", operation, response.Code, response.Body)
	}
	return answer.Items
}

func save(t *testing.T, path string, content []byte) {
	lt.Must(0, os.MkdirAll(filepath.Dir(path), 0o777))(t)
	lt.Must(0, os.WriteFile(path, content, 0o666))(t)
}

func writeFixture(t *testing.T, dir string) {
	lt.Must(0, os.Mkdir(dir, 0o777))(t) // a released folder is never written again
	fakes := newCloudFakes(t)
	for name, adjust := range map[string]func(*app.Config){"local": func(*app.Config) {}, "aws": fakes.use} {
		home := t.TempDir()
		h := lt.OpenAt(t, home, adjust)
		fillHome(t, h.Local)
		save(t, filepath.Join(dir, name+".json"), readHome(t, h.Client))
		for _, folder := range []string{"data/", "media/", "runs/"} {
			for _, blob := range lt.All(t, h.Config.Store.Blobs.List(t.Context(), folder)) {
				body, _, err := h.Config.Store.Blobs.Open(t.Context(), blob.Key)
				save(t, filepath.Join(dir, name, "blobs", blob.Key), lt.Must(io.ReadAll(lt.Must(body, err)(t)))(t))
			}
		}
		if lt.Must(0, h.Close())(t); name == "local" {
			save(t, filepath.Join(dir, name, "records.db"), lt.Must(os.ReadFile(filepath.Join(home, "records.db")))(t))
		}
	}
	dump := map[store.Table][]json.RawMessage{}
	for _, table := range store.Tables {
		dump[table] = fakes.dynamo(t, "Scan", table, nil)
	}
	save(t, filepath.Join(dir, "aws", "tables.json"), jsonval.Encode(dump))
}

func openDump(t *testing.T, dir string) *lt.Home {
	fakes := newCloudFakes(t)
	var dump map[store.Table][]json.RawMessage
	lt.Must(0, json.Unmarshal(lt.Must(os.ReadFile(filepath.Join(dir, "tables.json")))(t), &dump))(t)
	for table, items := range dump {
		for _, item := range items {
			fakes.dynamo(t, "PutItem", table, item)
		}
	}
	blobs := os.DirFS(filepath.Join(dir, "blobs"))
	lt.Must(0, fs.WalkDir(blobs, ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return fakes.Blobs.Put(context.Background(), key, bytes.NewReader(lt.Must(fs.ReadFile(blobs, key))(t)))
	}))(t)
	return lt.Open(t, fakes.use)
}

func openFolder(t *testing.T, dir string) *lt.Home {
	home := t.TempDir()
	lt.Must(0, os.CopyFS(home, os.DirFS(dir)))(t)
	return lt.OpenAt(t, home)
}

func TestDataOfEveryFormatStillOpens(t *testing.T) {
	if *writeFormat != "" {
		writeFixture(t, filepath.Join("testdata", *writeFormat))
	}
	formats := lt.Must(filepath.Glob("testdata/format*"))(t)
	if len(formats) < store.Format {
		t.Fatalf("there is data of %v, and today's format is %d; add it with -write-format", formats, store.Format)
	}
	wirings := map[string]func(*testing.T, string) *lt.Home{"local": openFolder, "aws": openDump}
	for _, format := range formats {
		for _, name := range slices.Sorted(maps.Keys(wirings)) {
			t.Run(filepath.Base(format)+"/"+name, func(t *testing.T) {
				h, ctx := wirings[name](t, filepath.Join(format, name)), t.Context()
				for _, change := range dataset.DiffFields(lt.Must(os.ReadFile(filepath.Join(format, name+".json")))(t), readHome(t, h.Client)) {
					// A later release may add a field, but not an entry of a list, and may not change or drop anything.
					if change.From != nil || strings.HasSuffix(change.Path, "]") {
						t.Errorf("%s was %.300s and is %.300s", change.Path, change.From, change.To)
					}
				}
				// It can also be built on: the digest and the pairing of scenarios come out as they did.
				edit := lt.Must(h.Client.WriteItems(ctx, "chat", dataset.Batch{Mode: dataset.Replace, Items: lt.All(t, h.Client.Items(ctx, dataset.Ref{Name: "chat", Version: "1.0.0"}))}))(t)
				run := h.Wait(h.Client.StartRun(ctx, "sheet", eval.Request{Saved: "release", Baseline: eval.Approved}))(t)
				if first := lt.Must(h.Client.Version(ctx, dataset.Ref{Name: "chat", Version: "1"}))(t); edit.Digest != first.Digest || run.Comparison.Paired != 3 {
					t.Errorf("the digest is %s and was %s; %d scenarios pair", edit.Digest, first.Digest, run.Comparison.Paired)
				}
			})
		}
	}
}
