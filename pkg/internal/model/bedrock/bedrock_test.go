package bedrock_test

import (
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/model/bedrock"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

// What Bedrock shares with other providers is tested in package model.

// call returns what the model was sent, and the call's error.
func call(t *testing.T, settings eval.Sampling, answer attempttest.Answer, blocks ...model.Block) ([]attempttest.Prompt, error) {
	services := attempttest.Start(t)
	services.AddModel("m", attempttest.Script(answer))
	config, _ := services.Config(t.Context())
	request := model.Request{Model: eval.Model{Model: "m", Sampling: settings}, System: " ", Messages: []model.Message{{Blocks: blocks}}}
	_, err := bedrock.New(config).Call(t.Context(), request)
	return services.Prompts("m"), err
}

var yes = attempttest.Answer{Text: "yes"}

func TestARefusalNamesItsOwnRemedy(t *testing.T) {
	for answer, c := range map[attempttest.Answer]struct{ has, lacks string }{
		attempttest.DailyQuotaSpent: {"Service Quotas", "throttling"},
		attempttest.NotSubscribed:   {"no AWS Marketplace subscription to model m; to subscribe", "bedrock:InvokeModel"},
		{Status: 403}:               {"bedrock:InvokeModel", "Marketplace"},
	} {
		sent, err := call(t, eval.Sampling{}, answer, model.Text("?"))
		if !model.Hopeless(err) || len(sent) != 1 || !strings.Contains(err.Error(), c.has) || strings.Contains(err.Error(), c.lacks) {
			t.Errorf("%+v: %v, after %d calls", answer, err, len(sent))
		}
	}
}

func TestAModelsOwnFieldsArriveAsTheyWereWritten(t *testing.T) {
	const fields = `{"none":null,"seed":12345678901234567891,"stop":["true",true,0.5],"thinking":{"budget_tokens":2000,"type":"enabled"}}`
	sent, err := call(t, eval.Sampling{Fields: new(eval.JSON(fields))}, yes, model.Text("?"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(jsonval.Sorted(sent[0].AdditionalModelRequestFields)); got != fields {
		t.Errorf("got %s", got)
	}
	if sent, err = call(t, eval.Sampling{}, yes, model.Text("")); err != nil || sent[0].AdditionalModelRequestFields != nil {
		t.Errorf("without fields, and with blank texts: %v, %+v", err, sent)
	}
}

func TestMediaIsSentInAFormatThatConverseNames(t *testing.T) {
	file := func(kind model.Kind, name, content string) model.Block {
		return model.Block{File: &model.File{Kind: kind, Name: name, Content: []byte(content)}}
	}
	sent, err := call(t, eval.Sampling{}, yes,
		file(model.Image, "wrong.png", "GIF89a"), file(model.Audio, "", "RIFF0000WAVE"), file(model.Video, "a.3GP", "x"))
	if err != nil {
		t.Fatal(err)
	}
	content := sent[0].Messages[0].Content
	if got := content[0].Image.Format + " " + content[1].Audio.Format + " " + content[2].Video.Format; got != "gif wav three_gp" {
		t.Errorf("formats: %s", got)
	}
	sent, err = call(t, eval.Sampling{}, yes, file(model.Image, "a.png", "BM is a bitmap"))
	if fault.CodeOf(err) != fault.Invalid || len(sent) > 0 || !strings.Contains(err.Error(), "a.png") {
		t.Errorf("a bitmap: %v", err)
	}
}
