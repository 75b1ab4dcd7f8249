package transfer_test

import (
	"archive/zip"
	"bytes"
	"image"
	"image/png"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/storetest"
	"evalgate/pkg/internal/tests/clitest"
)

const (
	picture = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	sound   = "RIFF\x00\x00\x00\x00WAVEfmt "
)

func urlOf(content string) string { return dataset.MediaScheme + store.Sum([]byte(content)) }

func TestMediaIsStoredByHashAndTravelsInAZip(t *testing.T) {
	linked := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a link was fetched") }))
	defer linked.Close()
	u := newUser(t)
	got := u.create("d", zipOf(t, map[string]string{
		"set/index.csv":      "id,input\na,\"What is this?<ref_image_path:images/cat.png>\n<ref_audio_url:./a.wav>\"\nb,<ref_video_url:" + linked.URL + "/v>\nc,Only text\n",
		"set/images/cat.png": picture, "set/a.wav": sound,
	}), "--key", "id")
	u.wantRows("d",
		`{"id":"a","input":[{"type":"text","text":"What is this?"},{"type":"image_url","image_url":{"url":"`+urlOf(picture)+`","name":"cat.png"}},{"type":"audio_url","audio_url":{"url":"`+urlOf(sound)+`","name":"a.wav"}}]}`,
		`{"id":"b","input":[{"type":"video_url","video_url":{"url":"`+linked.URL+`/v"}}]}`,
		`{"id":"c","input":[{"type":"text","text":"Only text"}]}`)
	if types(got.Layout) != "id:string input:multimodal" {
		t.Errorf("types are %s", types(got.Layout))
	}
	uploaded := strings.TrimSpace(u.Must("media", "add", "d", u.File("more.png", picture+"more")))
	u.Must("item", "add", "d", `{"id":"e","input":[{"type":"image_url","image_url":{"url":"`+uploaded+`","name":"../x"}}]}`)

	copied := u.create("copy", u.export("d", "zip"))
	if !reflect.DeepEqual(u.items("copy"), u.items("d")) || !reflect.DeepEqual(copied.Layout, got.Layout) {
		t.Errorf("the copy has %+v and %q", copied.Layout, u.rows("copy"))
	}
	for _, content := range []string{picture, sound, picture + "more"} {
		path := filepath.Join(u.Dir, "fetched")
		if u.Must("media", "get", "copy", urlOf(content), "-o", path); readFile(t, path) != content {
			t.Errorf("fetched %q, want %q", readFile(t, path), content)
		}
	}
	wantCounts(t, u.imports(0, "d", u.export("d", "xlsx"), "--mode", "replace"), dataset.Counts{Unchanged: 4})
	u.Exits(2, words("dataset create bare --from", u.File("in", u.export("d", "jsonl"))), "export that as zip")
}

func TestFilesAndMediaGoThroughS3Links(t *testing.T) {
	l, err := local.Open(t.TempDir(), func(c *app.Config) { c.Store = storetest.AWS(t, nil) })
	must(t, err)
	defer func() { must(t, l.Close()) }()
	api := httptest.NewServer(l.Handler)
	defer api.Close()
	c, err := client.New(api.URL)
	must(t, err)
	ctx := t.Context()
	file := zipOf(t, map[string]string{"index.csv": "input\n<ref_image_path:a.png>\n", "a.png": picture})
	first, err := c.Import(ctx, "d", strings.NewReader(file), int64(len(file)), dataset.ImportOptions{Create: &dataset.Spec{}})
	must(t, err)
	var exported strings.Builder
	_, err = c.Export(ctx, dataset.Ref{Name: "d"}, dataset.ExportOptions{Format: dataset.FormatZip}, &exported)
	must(t, err)
	second, err := c.Import(ctx, "copy", strings.NewReader(exported.String()), int64(exported.Len()), dataset.ImportOptions{Create: &dataset.Spec{}})
	must(t, err)
	if content, err := c.Media(ctx, "copy", urlOf(picture)); string(content) != picture || first.Digest != second.Digest {
		t.Errorf("the copy has the digest %s, want %s, and the media %q (%v)", second.Digest, first.Digest, content, err)
	}
	if _, err := c.Media(ctx, "copy", urlOf(sound)); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("missing media gave %v", err)
	}
}

func TestMediaThatIsMissingOrNotItsKindIsRefused(t *testing.T) {
	u := newUser(t)
	u.Exits(2, words("dataset create d --from", u.File("in", zipOf(t, map[string]string{
		"index.csv": "input\n<ref_image_path:gone.png>\n<ref_image_path:page.png>\n<ref_image_path:../../etc/hosts>\n<ref_image_url:file:///etc/hosts>\n", "page.png": "<html>",
	}))), `line 2, input: refers to "gone.png", which is not in the zip`, "line 3, input", "text/html", "line 4, input", "line 5, input: part 1 has the address")
	u.Exits(2, words("dataset create d --from", u.File("in", "input\n<ref_image_path:a.png>\n")), "into a zip")
}

func TestDamagedMediaIsNoticed(t *testing.T) {
	u := newUser(t)
	u.create("d", zipOf(t, map[string]string{"index.csv": "input\n<ref_image_path:a.png>\n", "a.png": picture}))
	u.Must(words("dataset verify d")...)
	blobs, err := filepath.Glob(filepath.Join(u.Home, "*", "media", "*", "*"))
	if err != nil || len(blobs) != 1 {
		t.Fatalf("stored media: %q, %v", blobs, err)
	}
	must(t, os.WriteFile(blobs[0], []byte("other"), 0o600))
	for _, command := range []string{"dataset verify d", "dataset export d --format zip"} {
		if got := u.Run(words(command)...); got.Code == 0 || !strings.Contains(got.Stdout+got.Stderr, "does not match its hash") {
			t.Errorf("%s gave %+v", command, got)
		}
	}
}

func TestNoWriteLeavesAReferenceToMissingMedia(t *testing.T) {
	u := newUser(t)
	parts := `[{"type":"image_url","image_url":{"url":"` + urlOf(picture) + `"}}]`
	rows := []string{`{"id":"a","input":[{"type":"text","text":"Hi"}],"tag":"<ref_image_url:` + urlOf(picture) + `>"}`}
	u.create("d", rows[0], "--key", "id")
	u.create("other", zipOf(t, map[string]string{"index.csv": "input,reference_output\n<ref_image_path:a.png>,cat\n", "a.png": picture}))
	u.Must(words("column add other actual_output --default dog")...)
	u.Must(words("dataset publish other")...)
	run := clitest.JSON[eval.Run](u.CLI, 1, "eval", u.File("suite.yaml", "dataset: other\nagent: {recorded: actual_output}\nevaluators: [{type: equals}]\n"))
	u.Must("capture", "d", "--run", run.ID)
	writes := [][]string{
		words("item add d", `{"id":"b","input":`+parts+`}`),
		words("item add d", `{"id":"c","input":`+strings.Replace(parts, "evalgate", `\u0065valgate`, 1)+`}`),
		words("item edit d a --set-json", "input="+parts),
		words("column add d scan --type multimodal --default", parts),
		words("column retype d tag multimodal"),
		words("staged accept d --all"),
	}
	for _, write := range writes {
		u.Exits(2, write, "does not hold "+urlOf(picture), "evalgate media add")
	}
	u.wantRows("d", rows...)
	u.Must("media", "add", "d", u.File("a.png", picture))
	for _, write := range writes {
		u.Must(write...)
	}
	u.Must(words("dataset verify d")...)
}

func TestPicturesInAWorkbookAreNeverLostInSilence(t *testing.T) {
	u := newUser(t)
	plain := workbookOf(t, map[string]any{"A1": "input", "B1": "scan", "A2": "What is this?"})
	var scan bytes.Buffer
	must(t, png.Encode(&scan, image.NewGray(image.Rect(0, 0, 1, 1))))
	floating := inExcelize(t, plain, func(book *excelize.File) {
		must(t, book.AddPictureFromBytes("Sheet1", "B2", &excelize.Picture{Extension: ".png", File: scan.Bytes()}))
	})
	if notes := u.create("plain", plain).Notes; len(notes) != 0 {
		t.Errorf("a workbook without pictures has the notes %q", notes)
	}
	u.Exits(0, words("dataset create floating --from", u.File("in", floating)), "has pictures, which are not read", "<ref_image_path:")

	for _, cell := range []string{
		`<c r="B2" t="e" vm="1"><v>#VALUE!</v></c>`,
		`<c r="B2" t="str"><f>_xlfn.DISPIMG("ID_1",1)</f><v>=DISPIMG("ID_1",1)</v></c>`,
	} {
		archive, err := zip.NewReader(strings.NewReader(plain), int64(len(plain)))
		must(t, err)
		parts := map[string]string{}
		for _, file := range archive.File {
			content, err := fs.ReadFile(archive, file.Name)
			must(t, err)
			parts[file.Name] = strings.Replace(string(content), "</row></sheetData>", cell+"</row></sheetData>", 1)
		}
		u.Exits(2, words("dataset create inside --from", u.File("in", zipOf(t, parts))), "row 2, scan: holds a picture")
	}
}
