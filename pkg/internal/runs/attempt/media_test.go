package attempt_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

func TestMediaReachesAgentAndJudgeAndLinksAreNeverFetched(t *testing.T) {
	d, linked := newDesk(t), newAgent(t)
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	layout := dataset.Layout{Columns: []dataset.Column{{Name: "input", Type: dataset.Multimodal}}}
	if _, err := d.client().CreateDataset(t.Context(), "set", dataset.Spec{Layout: layout}); err != nil {
		t.Fatal(err)
	}
	store := func(name, content string) string {
		return strings.TrimSpace(d.Must("media", "add", "set", d.File(name, content)))
	}
	row := func(kind, url string) string {
		return `{"input":[{"type":"text","text":"What is this?"},{"type":"` + kind + `","` + kind + `":{"url":"` + url + `"}}]}`
	}
	d.Must("item", "add", "set", strings.Join([]string{
		row("image_url", store("scan.png", picture.String())),
		row("audio_url", store("call.mp3", "ID3\x03\x00 and then the sound")),
		row("image_url", linked.url+"/scan.png"),
	}, "\n"))
	d.Must("dataset", "publish", "set")
	d.agent.always(`"a receipt"`)
	sees := func(p attempttest.Prompt) answer {
		for _, block := range p.Messages[0].Content {
			if block.Audio != nil {
				return answer{Status: http.StatusBadRequest, Text: "this model does not support audio"}
			}
		}
		return approving(p)
	}
	d.AddModel("judge", sees)
	r := d.eval(3, urlAgent, withJudge, "evaluators: [{type: helpfulness}]", "concurrency: 1")

	sent := d.agent.requests()
	contains(t, sent[0].body, `"url":"data:image/png;base64,`+base64.StdEncoding.EncodeToString(picture.Bytes())+`"`)
	contains(t, sent[1].body, "data:audio/mpeg;base64,")
	contains(t, sent[2].body, linked.url+"/scan.png")
	shown := d.Prompts("judge")[0].Messages[0].Content[1].Image
	if shown == nil || shown.Format != "png" || !bytes.Equal(shown.Source.Bytes, picture.Bytes()) {
		t.Errorf("the judge was shown %+v", shown)
	}
	equal(t, "tally", r.Tally, eval.Tally{Passed: 1, Errors: 2})
	contains(t, r.attempts[1].Reason, "media", "does not support audio")
	contains(t, r.attempts[2].Reason, "links are never fetched")
	contains(t, string(r.attempts[0].Transcript.Turns[0].Input), dataset.MediaScheme)

	d.AddModel("plain", sees)
	r = d.eval(3, "agent: {model: plain}", "evaluators: [{type: contains, value: ready}]", "concurrency: 1")
	equal(t, "a plain model's tally", r.Tally, eval.Tally{Passed: 1, Errors: 2})
	equal(t, "it got the image", d.Prompts("plain")[0].Messages[0].Content[1].Image != nil, true)
	equal(t, "requests for the link", len(linked.requests()), 0)

	code, stdout, _ := d.cli("doctor", d.suite(urlAgent, withJudge, "evaluators: [{type: helpfulness}]"))
	equal(t, stdout, code, 0)
}
