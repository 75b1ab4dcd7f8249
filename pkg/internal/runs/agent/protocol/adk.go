package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// adk speaks to the API server of Google's Agent Development Kit.
type adk struct {
	app remembered[string]
}

func newADK() wire.Protocol { return &adk{} }

func marksADK(members jsonval.Object) bool {
	return members.Get("invocationId") != nil && members.Get("author") != nil
}

func findADK(ctx context.Context, via wire.Transport) (Choices, bool) {
	apps, err := listApps(ctx, via)
	return apps, err == nil && len(apps.Names) > 0
}

func listApps(ctx context.Context, via wire.Transport) (Choices, error) {
	names, err := lookUp[[]string](ctx, via, below(via.Address(), "list-apps"), nil)
	if err != nil {
		return Choices{}, fmt.Errorf("list the ADK server's apps (agent.url is its base, without /run): %w", err)
	}
	return Choices{"app_name", names}, nil
}

type adkPart struct {
	Text             *string           `json:"text,omitempty"`
	InlineData       map[string]string `json:"inlineData,omitempty"`
	FileData         map[string]string `json:"fileData,omitempty"`
	Thought          bool              `json:"thought,omitempty"`
	FunctionCall     *adkFunction      `json:"functionCall,omitempty"`
	FunctionResponse *adkFunction      `json:"functionResponse,omitempty"`
	// These are what the model's provider ran itself.
	ExecutableCode      json.RawMessage `json:"executableCode,omitempty"`
	CodeExecutionResult json.RawMessage `json:"codeExecutionResult,omitempty"`
	ToolCall            json.RawMessage `json:"toolCall,omitempty"`
}

type adkFunction struct {
	ID, Name       string
	Args, Response json.RawMessage
}

type adkContent struct {
	Role  string    `json:"role"`
	Parts []adkPart `json:"parts"`
}

func writeADKPart(p part) adkPart {
	switch {
	case p.isText():
		return adkPart{Text: &p.text}
	case p.base64 != "":
		return adkPart{InlineData: map[string]string{"mimeType": p.mediaType, "data": p.base64}}
	}
	return adkPart{FileData: map[string]string{"mimeType": p.mediaType, "fileUri": p.url}}
}

func (a *adk) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	given := requested(turn)
	own := struct {
		App     string     `json:"app_name"`
		User    string     `json:"user_id"`
		Session string     `json:"session_id"`
		Message adkContent `json:"new_message"`
	}{
		App:     deltaText(wire.First(given, "app_name", "appName")),
		User:    cmp.Or(deltaText(wire.First(given, "user_id", "userId")), turn.UserID),
		Session: cmp.Or(deltaText(wire.First(given, "session_id", "sessionId")), turn.SessionID),
		Message: adkContent{"user", listOf(turn.Input, writeADKPart)},
	}
	if own.App == "" {
		var err error
		if own.App, err = a.app.get(onlyOf(ctx, via, listApps, "app")); err != nil {
			return wire.Reply{}, err
		}
	}
	if len(turn.Earlier) == 0 {
		sessions := below(via.Address(), "apps", own.App, "users", own.User, "sessions")
		session := jsonval.Object{{Name: "session_id", Value: jsonval.Quote(own.Session)}}.JSON()
		// The session is there already if the server was busy when this turn was first offered.
		if _, err := lookUp[struct{}](ctx, via, sessions, session); err != nil && !hasStatus(err, http.StatusConflict) {
			return wire.Reply{}, fmt.Errorf("create the ADK session: %w", err)
		}
	}
	route := "run"
	if string(given.Get("streaming")) == "true" {
		route = "run_sse"
	}
	sent := body(own, turn).Without("appName").Without("userId").Without("sessionId") // the server refuses both spellings at once
	return exchange(ctx, via, wire.Request{URL: below(via.Address(), route), Body: sent.JSON()}, &adkReader{unnamed: map[string][]string{}})
}

type adkEvent struct {
	Author, FinishReason, ErrorCode, ErrorMessage string
	Content                                       adkContent
	Partial                                       bool
	Output                                        json.RawMessage
	Actions                                       struct{ SkipSummarization bool }
	LongRunningToolIDs                            []string
	UsageMetadata                                 struct{ PromptTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64 }
}

// adkPauses are the calls by which ADK asks its client for something.
var adkPauses = []string{"adk_request_confirmation", "adk_request_credential", "adk_request_input"}

type adkReader struct {
	gathered
	// unnamed holds, by tool, the ids made up for open calls that came without one.
	unnamed map[string][]string
	// output is a workflow's result, which is the answer when no agent gave one.
	output json.RawMessage
	// partial reports text that has not come whole yet, and final that the last content was an answer.
	whole, seen, partial, final bool
}

func (r *adkReader) read(e event) error {
	events := []json.RawMessage{e.data}
	if r.whole = e.whole; e.whole {
		var isList bool
		if events, isList = jsonval.Elements(e.data); !isList {
			return notUnderstood(e.data)
		}
	}
	for _, data := range events {
		if err := r.readEvent(data); err != nil {
			return err
		}
	}
	return nil
}

func (r *adkReader) readEvent(data json.RawMessage) error {
	members, _ := jsonval.Members(data)
	if err := wire.ReportedError(members); err != nil {
		return err
	}
	e, err := decode[adkEvent](data)
	switch {
	case err != nil || e.Author == "" && e.Content.Parts == nil && e.ErrorCode == "":
		return notUnderstood(data)
	case e.ErrorCode != "" || e.ErrorMessage != "":
		return reported(e.ErrorCode + " " + e.ErrorMessage)
	case e.FinishReason != "" && e.FinishReason != "STOP":
		return stoppedBy(e.FinishReason)
	case e.Author == "user":
		return nil
	case e.Partial:
		r.partial = true
		for _, p := range e.Content.Parts {
			if p.Text != nil {
				r.preview.WriteString(*p.Text)
			}
		}
		return nil
	}
	r.seen, r.output = true, present(e.Output, r.output)
	usage := e.UsageMetadata
	r.count(usage.PromptTokenCount, usage.CandidatesTokenCount+usage.ThoughtsTokenCount)
	if len(e.Content.Parts) == 0 {
		return nil
	}
	r.text.close()
	r.aside.close()
	r.partial, r.final = false, true
	for _, p := range e.Content.Parts {
		if err := r.readPart(p); err != nil {
			return err
		}
	}
	r.final = r.final || e.Actions.SkipSummarization || len(e.LongRunningToolIDs) > 0
	return nil
}

func (r *adkReader) readPart(p adkPart) error {
	switch {
	case p.FunctionCall != nil:
		made := *p.FunctionCall
		if slices.Contains(adkPauses, made.Name) {
			return paused(made.Args)
		}
		if made.ID == "" {
			made.ID = fmt.Sprint("#", len(r.calls))
			r.unnamed[made.Name] = append(r.unnamed[made.Name], made.ID)
		}
		r.setArguments(r.newCall(made.ID, made.Name), made.Args)
		r.final = false
	case p.FunctionResponse != nil:
		answered := *p.FunctionResponse
		if open := r.unnamed[answered.Name]; answered.ID == "" && len(open) > 0 {
			answered.ID, r.unnamed[answered.Name] = open[0], open[1:]
		}
		members, _ := jsonval.Members(answered.Response)
		r.answer(answered.ID, answered.Response, wire.ReportedError(members) != nil)
		r.final = false
	case p.ExecutableCode != nil:
		r.setArguments(r.newCall("code_execution", "code_execution"), p.ExecutableCode)
	case p.CodeExecutionResult != nil:
		r.answer("code_execution", p.CodeExecutionResult, false)
	case p.ToolCall != nil:
		r.unread(p.ToolCall)
	case p.Text != nil && p.Thought:
		r.aside.add("", *p.Text)
	case p.Text != nil:
		r.text.add("", *p.Text)
	}
	return nil
}

// end takes a whole list of events as complete. A stream has no end mark, so it must end on an answer.
func (r *adkReader) end() (wire.Reply, error) {
	if !r.seen || r.partial || !r.whole && !r.final && r.output == nil {
		return wire.Reply{}, unfinished("a final response")
	}
	if r.text.Len() == 0 {
		r.text.addWhole(deltaText(r.output))
	}
	return r.reply(), nil
}
