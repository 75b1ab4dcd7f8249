package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/agent/wire"
)

// Discovery is what one message showed about an agent.
type Discovery struct {
	// Protocol is empty if the agent speaks none that is known. Unknown is then its reply, if one came.
	Protocol string
	Unknown  Kept
	// Request is the agent.request that such an agent needs, if {prompt} is not enough.
	Request jsonval.Object
	// Choices, if they have a Key, are for agent.request to name. The first was tried.
	Choices Choices
	Reply   wire.Reply
}

// Discover delivers one turn to an agent of unknown protocol, and reads the reply. With an error, it still returns
// the protocol if that was recognised.
//
// It first asks the server what it is. Failing that, it sends a request that fits every protocol of one address, and
// knows the protocol by the reply. It sends another only after a refusal that shows that no agent saw the first.
func Discover(ctx context.Context, via wire.Transport, turn wire.Turn) (Discovery, error) {
	kind, choices, found := find(ctx, via, false)
	if found {
		return speak(ctx, via, turn, kind, choices)
	}
	discovery, err := ask(ctx, via, turn, anyRequest(turn))
	if discovery.Protocol == "" && hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity) {
		// A strict agent refuses keys that it does not know.
		discovery, err = ask(ctx, via, turn, jsonval.Object{{Name: "prompt", Value: turn.Input}}.JSON())
	}
	if template, filled := demandedRequest(err, turn); template != nil && discovery.Protocol == "" {
		discovery, err = ask(ctx, via, turn, filled.JSON())
		discovery.Request = template
	}
	if !turnedAway(err) {
		return discovery, err
	}
	if kind, known := Named(discovery.Protocol); known {
		return speak(ctx, via, turn, kind, Choices{})
	}
	if hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed) {
		if kind, choices, found = find(ctx, via, true); found {
			return speak(ctx, via, turn, kind, choices)
		}
	}
	for _, kind := range kinds {
		if kind.NeedsURL || kind.Name == "strands" {
			continue // the first would have said so, and the second's request has been refused
		}
		overheard := &listener{Transport: via}
		tried, tryErr := speak(ctx, overheard, turn, kind, Choices{})
		if heard, known := overheard.recognise(); tryErr == nil || known && heard.Name == kind.Name {
			return tried, tryErr
		} else if !turnedAway(tryErr) && !errors.Is(tryErr, errCard) {
			return Discovery{}, tryErr
		}
	}
	return Discovery{}, err
}

// errNotRPC stands for a JSON-RPC server's refusal of a request that is not JSON-RPC, which comes with status 200.
var errNotRPC = errors.New("the agent takes only JSON-RPC")

// turnedAway reports that a request was refused for its address or its form.
func turnedAway(err error) bool {
	return errors.Is(err, errNotRPC) || hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity)
}

func speak(ctx context.Context, via wire.Transport, turn wire.Turn, kind Kind, choices Choices) (Discovery, error) {
	if len(choices.Names) > 0 {
		turn.Request = jsonval.Object{{Name: choices.Key, Value: jsonval.Quote(choices.Names[0])}}.JSON()
	}
	reply, err := kind.New().Send(ctx, via, turn)
	return Discovery{Protocol: kind.Name, Choices: choices, Reply: reply}, err
}

// ask sends a request, and reads the reply in the protocol that it turns out to be in.
func ask(ctx context.Context, via wire.Transport, turn wire.Turn, body []byte) (Discovery, error) {
	overheard := &listener{Transport: via}
	kept, err := keep(ctx, overheard, wire.Request{Body: body})
	if err == nil {
		kept.listen(overheard)
	}
	kind, known := overheard.recognise()
	discovery := Discovery{Protocol: kind.Name}
	switch {
	case err != nil:
	case !known:
		discovery.Unknown = kept
	case kind.Name == "a2a":
		err = errNotRPC
	default:
		discovery.Reply, err = kind.New().Send(ctx, kept, turn)
	}
	return discovery, err
}

// anyRequest fits every protocol of one address.
func anyRequest(turn wire.Turn) []byte {
	type message struct {
		roleMessage
		Parts []vercelPart `json:"parts"`
	}
	return jsonval.Encode(struct {
		Prompt          json.RawMessage `json:"prompt"`
		Messages        []message       `json:"messages"`
		ID              string          `json:"id"`
		Trigger         string          `json:"trigger"`
		LangGraphThread string          `json:"thread_id"`
		aguiRun
	}{
		turn.Input, []message{{roleMessage{messageID(turn), "user", turn.Input}, listOf(turn.Input, writeVercelPart)}},
		turn.SessionID, vercelTrigger, turn.SessionID, newAGUIRun(turn, json.RawMessage("{}")),
	})
}

// Kept is a transport that gives a reply which has already come, and calls nobody.
type Kept struct {
	contentType string
	Body        []byte
}

func keep(ctx context.Context, via wire.Transport, request wire.Request) (Kept, error) {
	response, err := via.Do(ctx, request)
	if err != nil {
		return Kept{}, err
	}
	defer response.Body.Close()
	body, err := response.Bytes()
	if stream, mislabelled := response.Mislabelled(body); mislabelled {
		response = stream
	}
	return Kept{response.ContentType, body}, err
}

func (k Kept) response() *wire.Response {
	return &wire.Response{ContentType: k.contentType, Body: io.NopCloser(bytes.NewReader(k.Body))}
}

// listen has l hear the events of a stream, since it has heard only the body as a whole.
func (k Kept) listen(l *listener) {
	if response := k.response(); response.Streams() {
		for sent := range response.Events() { // whoever reads the reply will report a stream that is broken
			l.hear(sent.Data)
		}
	}
}

// Address implements wire.Transport.
func (Kept) Address() *url.URL { return nil }

// Do implements wire.Transport.
func (k Kept) Do(context.Context, wire.Request) (*wire.Response, error) { return k.response(), nil }
