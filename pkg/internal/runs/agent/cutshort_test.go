package agent_test

import (
	"strings"
	"testing"

	"evalgate/pkg/eval"
)

func TestAReplyThatSaysItIsNoWholeAnswerIsAnError(t *testing.T) {
	events := func(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }
	for _, c := range []struct{ response, contentType, body, want string }{
		{"$.choices[0].text", asJSON, `{"choices":[{"text":"It is","finish_reason":"length"}]}`, `"length"`},
		{"$.choices[0].text", asJSON, `{"choices":[{"text":"It is 5","finish_reason":"stop"}]}`, ""},
		{"$.candidates[0].text", asJSON, `{"candidates":[{"text":"It","finishReason":"MAX_TOKENS"}]}`, `"MAX_TOKENS"`},
		{"$.text", asJSON, `{"text":"","stopReason":"content_filtered"}`, `"content_filtered"`},
		{"$.text", asJSON, `{"text":"No.","stopReason":"guardrail_intervened"}`, ""},
		{"$.text", asStream, events(`{"text":"It"}`, `{"delta":{"stop_reason":"max_tokens"}}`, `{"usage":{}}`), `"max_tokens"`},
		{"$.text", asStream, events(`{"text":"It","finish_reason":"length"}`, `{"text":" is 5","finish_reason":"stop"}`), ""},
		{"$.text", asStream, events(`{"text":"It"}`, `{"type":"response.failed"}`), "reported an error"},
		{"", asJSON, `{"isError":true,"content":[]}`, "reported an error"},
		{"", asJSON, `{"isError":false,"content":["5"]}`, ""},
		{"", asJSON, `{"__type":"ThrottlingException","message":"Slow down"}`, "reported an error"},
		{"", asJSON, `{"__type":"Order","id":5}`, ""},
		{"", asJSON, `{"Error":{"Code":"Throttling"}}`, "reported an error"},
	} {
		_, err := send(t, eval.Agent{Response: c.response}, c.contentType, c.body, 1000)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestAFailedCallIsKnownByItsUsualMarks(t *testing.T) {
	for mark, failed := range map[string]bool{
		`"is_error":true`: true, `"isError":true`: true, `"error":"timed out"`: true, `"result":{"isError":true}`: true,
		`"is_error":false`: false, `"error":null`: false, `"error":""`: false, `"result":{"isError":false}`: false,
	} {
		body := `{"text":"ok","calls":[{"name":"a","parameters":{"x":1},` + mark + `}]}`
		reply, err := send(t, eval.Agent{Response: "$.text", Tools: "$.calls"}, asJSON, body, 1000)
		if err != nil || len(reply.Tools) != 1 || reply.Tools[0].Failed != failed || string(reply.Tools[0].Arguments) != `{"x":1}` {
			t.Errorf("%s: %+v, %v", mark, reply.Tools, err)
		}
	}
}
