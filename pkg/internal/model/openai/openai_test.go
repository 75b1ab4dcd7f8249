package openai_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/model/openai"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

// What these servers share with other providers is tested in package model.

var yes = attempttest.Script(attempttest.Answer{Text: "yes"})

func open(t *testing.T, m eval.Model, key string) *openai.Provider {
	t.Helper()
	provider, err := openai.New(m, key)
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

func question(blocks ...model.Block) model.Request {
	return model.Request{Model: eval.Model{Model: "m"}, Messages: []model.Message{{Blocks: append(blocks, model.Text("Is it so?"))}}}
}

func structured() model.Request {
	request := question()
	request.Schema = model.Object(model.Field{Name: "why", Schema: model.String}, model.Field{Name: "score", Schema: model.Number})
	return request
}

func TestTheRequestHoldsOnlyWhatWasChosen(t *testing.T) {
	const start = `{"model":"m","messages":[{"role":"user","content":"Is it so?"}],"max_tokens":4096`
	tuned, loose := structured(), question()
	tuned.Model.Sampling = eval.Sampling{Temperature: new(float32), Fields: new(eval.JSON(`{"response_format":null,"seed":12345678901234567891}`))}
	loose.Schema = model.AnyObject
	for want, request := range map[string]model.Request{
		`}`: question(),
		`,"temperature":0,"seed":12345678901234567891}`: tuned,
		`,"response_format":{"type":"json_schema","json_schema":{"name":"answer","strict":false,"schema":{"type":"object"}}}}`: loose,
		`,"response_format":{"type":"json_schema","json_schema":{"name":"answer","strict":true,"schema":{"type":"object","properties":` +
			`{"why":{"type":"string"},"score":{"type":"number"}},"required":["why","score"],"additionalProperties":false}}}}`: structured(),
	} {
		chat := (&attempttest.Chat{Model: yes}).Start(t)
		if _, err := open(t, eval.Model{URL: chat.URL + "/"}, "").Call(t.Context(), request); err != nil || chat.Bodies()[0] != start+want {
			t.Errorf("%v, for %s", err, chat.Bodies())
		}
	}
}

func TestAServersDialectIsFoundOnce(t *testing.T) {
	for _, c := range []struct {
		chat       *attempttest.Chat
		refused    int
		has, lacks string
	}{
		{&attempttest.Chat{}, 0, `"json_schema"`, "max_completion_tokens"},
		{&attempttest.Chat{Reasoning: true}, 1, `"max_completion_tokens":4096,"response_format":{"type":"json_schema"`, `"max_tokens"`},
		{&attempttest.Chat{Lacks: []string{"json_schema"}}, 1, `"json_object"`, "json_schema"},
		{&attempttest.Chat{Reasoning: true, Lacks: []string{"json_schema", "json_object"}}, 3, "max_completion_tokens", "response_format"},
	} {
		c.chat.Model = yes
		provider := open(t, eval.Model{URL: c.chat.Start(t).URL}, "")
		for range 2 {
			if _, err := provider.Call(t.Context(), structured()); err != nil {
				t.Fatal(err)
			}
		}
		bodies := c.chat.Bodies()
		if last := bodies[len(bodies)-1]; len(bodies) != 2+c.refused || !strings.Contains(last, c.has) || strings.Contains(last, c.lacks) {
			t.Errorf("%d requests, and the last is %s", len(bodies), last)
		}
	}
}

func TestOneBadRequestDoesNotCostLaterOnesTheirSchema(t *testing.T) {
	long := attempttest.Answer{Status: http.StatusBadRequest, Text: "the context is too long"}
	chat := (&attempttest.Chat{Model: attempttest.Script(long, long, long, attempttest.Answer{Text: "yes"})}).Start(t)
	provider := open(t, eval.Model{URL: chat.URL}, "")
	if _, err := provider.Call(t.Context(), structured()); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), "too long") {
		t.Fatal(err)
	}
	if _, err := provider.Call(t.Context(), structured()); err != nil || !strings.Contains(chat.Bodies()[3], "json_schema") {
		t.Errorf("%v, for %s", err, chat.Bodies())
	}
}

func TestTheKeyIsSentAndNeverShown(t *testing.T) {
	chat := (&attempttest.Chat{Model: yes, Key: "right-key"}).Start(t)
	for _, m := range []eval.Model{{URL: chat.URL}, {URL: chat.URL + "?api-version=2024-10-21", SecretHeader: "api-key"}} {
		if _, err := open(t, m, "right-key").Call(t.Context(), question()); err != nil {
			t.Errorf("%+v: %v", m, err)
		}
	}
	_, err := open(t, eval.Model{URL: chat.URL}, "wrong-key").Call(t.Context(), question())
	if !model.Hopeless(err) || !strings.Contains(err.Error(), "Incorrect API key") || strings.Contains(err.Error(), "wrong-key") {
		t.Errorf("a wrong key: %v", err)
	}
	moved := httptest.NewServer(http.RedirectHandler(chat.URL+"/chat/completions", http.StatusTemporaryRedirect))
	defer moved.Close()
	if _, err = open(t, eval.Model{URL: moved.URL}, "right-key").Call(t.Context(), question()); !model.Hopeless(err) || len(chat.Bodies()) != 3 {
		t.Errorf("a redirect: %v", err)
	}
}

func TestMediaIsSentInline(t *testing.T) {
	file := func(kind model.Kind, name, content string) model.Block {
		return model.Block{File: &model.File{Kind: kind, Name: name, Content: []byte(content)}}
	}
	chat := (&attempttest.Chat{Model: yes}).Start(t)
	provider := open(t, eval.Model{URL: chat.URL}, "")
	_, err := provider.Call(t.Context(), question(file(model.Image, "", "GIF89a"), file(model.Audio, "", "ID3"), file(model.Video, "a.mp4", "abc")))
	const want = `[{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}},` +
		`{"type":"input_audio","input_audio":{"data":"SUQz","format":"mp3"}},` +
		`{"type":"video_url","video_url":{"url":"data:video/mp4;base64,YWJj"}},{"type":"text","text":"Is it so?"}]`
	if err != nil || !strings.Contains(chat.Bodies()[0], want) {
		t.Errorf("%v, for %s", err, chat.Bodies())
	}
	if _, err = provider.Call(t.Context(), question(file(model.Audio, "a.flac", "fLaC"))); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("FLAC: %v", err)
	}
}

func TestEachServersWayOfAnsweringIsRead(t *testing.T) {
	choice := func(message, finish string) string {
		return `{"choices":[{"message":` + message + `,"finish_reason":` + finish + `}]}`
	}
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, choice(`{"content":"yes","reasoning":"hm"}`, `"stop"`), "{yes hm {3 2}}  <nil>"}, // with no usage, tokens are guessed
		{200, choice(`{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"yes"}]}`, `"stop"`), "{yes  {3 1}}  <nil>"},
		{200, choice(`{"content":null,"refusal":"I cannot"}`, `"stop"`), "{I cannot  {3 0}}  <nil>"},
		{200, choice(`{"content":"yes"}`, `null`), "ended early (no finish_reason)"},
		{200, choice(`{"content":null,"tool_calls":[]}`, `"tool_calls"`), "ended early (tool_calls)"},
		{200, `{"choices":[]}`, "not one chat completion"},
		{200, `<html>Welcome</html>`, "not one chat completion"},
		{200, `{"error":{"code":429,"message":"busy"}}`, "throttling"},
		{200, `{"error":{"message":"upstream failed"}}`, "unavailable call model m"},
		{429, `{"error":{"code":"insufficient_quota","message":"see billing"}}`, "forbidden the credit or quota"},
		{400, `{"error":{"code":"content_filter","param":"prompt"}}`, "was filtered"},
		{400, `{"object":"error","message":"too long","code":400}`, "invalid model m refused the request (HTTP 400: too long)"},
		{404, `{"error":"pull it first"}`, "ends in /v1 (HTTP 404: pull it first)"},
		{502, "Bad\ngateway", "HTTP 502: Bad gateway"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		reply, err := open(t, eval.Model{URL: server.URL}, "").Call(t.Context(), question())
		server.Close()
		if got := fmt.Sprintf("%v %s %v", reply, fault.CodeOf(err), err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", c.body, got)
		}
	}
}
