package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// body returns the protocol's own request, with the members of agent.request added or put in place of its own.
func body[T any](own T, turn wire.Turn) jsonval.Object {
	members, _ := jsonval.Members(jsonval.Encode(own))
	for _, member := range requested(turn) {
		members = members.Set(member.Name, member.Value)
	}
	return members
}

// requested returns the members of agent.request.
func requested(turn wire.Turn) jsonval.Object {
	members, _ := jsonval.Members(turn.Request)
	return members
}

// idOf returns the UUID of something in a session, which is the same whenever it is asked for. Turns count from 0.
func idOf(turn wire.Turn, thing string, number int) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%s/%d", turn.SessionID, thing, number)).String()
}

// messageID returns the id of the message that the turn sends.
func messageID(turn wire.Turn) string { return idOf(turn, "message", len(turn.Earlier)) }

// below returns the address of a route under the agent's own, whose query it keeps.
func below(base *url.URL, segments ...string) *url.URL {
	escaped := []string{"/"}
	for _, segment := range segments {
		escaped = append(escaped, url.PathEscape(segment))
	}
	address := base.JoinPath(escaped...)
	if !strings.HasPrefix(address.Path, "/") { // JoinPath keeps an empty path relative
		address, _ = url.Parse(address.String()) // it was an address already
	}
	return address
}

// lookUp makes a call that delivers no turn, and decodes its answer. Without a body it is a GET.
func lookUp[T any](ctx context.Context, via wire.Transport, address *url.URL, body []byte) (found T, _ error) {
	request := wire.Request{URL: address, Body: body, Preparatory: true}
	if body == nil {
		request.Method = http.MethodGet
	}
	response, err := via.Do(ctx, request)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	document, err := response.Document()
	if err != nil {
		return found, err
	}
	return decode[T](document)
}

// remembered is something that is looked up until that succeeds, and then not again.
type remembered[T any] struct{ value atomic.Pointer[T] }

func (r *remembered[T]) get(look func() (T, error)) (T, error) {
	if known := r.value.Load(); known != nil {
		return *known, nil
	}
	value, err := look()
	if err == nil {
		r.value.Store(&value)
	}
	return value, err
}

// onlyOf returns a look-up of the server's one app or assistant. With any other number it gives a fault that stops the run.
func onlyOf(ctx context.Context, via wire.Transport, list lister, what string) func() (string, error) {
	return func() (string, error) {
		offered, err := list(ctx, via)
		switch {
		case err != nil:
			return "", err
		case len(offered.Names) == 0:
			return "", fault.New(fault.NotFound, "the server lists no %s; check agent.url", what)
		case len(offered.Names) > 1:
			return "", fault.New(fault.NotFound, "the server has more than one %s (%s); name one, as in agent.request: {%s: %.100s}",
				what, wire.Excerpt([]byte(strings.Join(offered.Names, ", "))), offered.Key, offered.Names[0])
		}
		return offered.Names[0], nil
	}
}

type lister func(context.Context, wire.Transport) (Choices, error)

func hasStatus(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*wire.StatusError](err)
	return ok && slices.Contains(statuses, refused.Status)
}

// part is a piece of what the user says.
type part struct {
	// kind is text, image, audio or video.
	kind, text string
	// url is a link or a data: URL, and base64 is the content of the latter.
	url, mediaType, base64 string
}

func (p part) isText() bool { return p.kind == "text" }

// partsOf splits a multimodal input. Any other input is one text.
func partsOf(input json.RawMessage) []part {
	var given []dataset.Part
	foreign := func(p dataset.Part) bool { return p.Type != "text" && p.Media() == nil }
	if json.Unmarshal(input, &given) != nil || len(given) == 0 || slices.ContainsFunc(given, foreign) {
		return []part{{kind: "text", text: jsonval.Text(input)}}
	}
	parts := make([]part, len(given))
	for i, p := range given {
		parts[i] = part{kind: strings.TrimSuffix(p.Type, "_url"), text: p.Text}
		if media := p.Media(); media != nil {
			parts[i].setMedia(media.URL)
		}
	}
	return parts
}

func (p *part) setMedia(address string) {
	p.url, p.mediaType = address, p.kind+"/*"
	if inline, isData := strings.CutPrefix(address, "data:"); isData {
		p.mediaType, p.base64, _ = strings.Cut(inline, ";base64,")
	} else if link, err := url.Parse(address); err == nil {
		if known := mime.TypeByExtension(path.Ext(link.Path)); known != "" {
			p.mediaType = known
		}
	}
}

// listOf writes each part of an input in a protocol's form.
func listOf[T any](input json.RawMessage, write func(part) T) []T {
	var list []T
	for _, p := range partsOf(input) {
		list = append(list, write(p))
	}
	return list
}

// contentOf writes an input as a string if it is one text, and otherwise as listOf does.
func contentOf[T any](input json.RawMessage, write func(part) T) json.RawMessage {
	if parts := partsOf(input); len(parts) == 1 && parts[0].isText() {
		return jsonval.Quote(parts[0].text)
	}
	return jsonval.Encode(listOf(input, write))
}

// roleMessage is a message as most protocols write it.
type roleMessage struct {
	ID      string          `json:"id,omitempty"`
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

// dialogue returns what the user and the agent have said so far, and then the new message.
func dialogue[T any](turn wire.Turn, write func(part) T) []roleMessage {
	var messages []roleMessage
	for _, earlier := range turn.Earlier {
		messages = append(messages,
			roleMessage{Role: "user", Content: contentOf(earlier.Input, write)},
			roleMessage{Role: "assistant", Content: jsonval.Quote(earlier.Output)})
	}
	return append(messages, roleMessage{Role: "user", Content: contentOf(turn.Input, write)})
}
