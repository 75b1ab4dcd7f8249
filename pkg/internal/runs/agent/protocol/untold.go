package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"evalgate/pkg/internal/runs/agent/wire"
)

// overheardEvents is how far into a stream a protocol's marks are looked for.
const overheardEvents = 20

// listener is a transport that keeps the start of the reply to a turn.
type listener struct {
	wire.Transport
	heard [][]byte
	size  int
}

func (l *listener) Do(ctx context.Context, request wire.Request) (*wire.Response, error) {
	response, err := l.Transport.Do(ctx, request)
	if refused, ok := errors.AsType[*wire.StatusError](err); ok {
		l.heard = append(l.heard, refused.Body)
	}
	if err != nil {
		return nil, err
	}
	watch := response.Watch
	response.Watch = func(data []byte) {
		l.hear(data)
		if watch != nil {
			watch(data)
		}
	}
	return response, nil
}

func (l *listener) hear(data []byte) {
	if len(l.heard) < overheardEvents && l.size <= wire.MaxReplyBytes {
		l.heard, l.size = append(l.heard, bytes.Clone(data)), l.size+len(data)
	}
}

func (l *listener) first() []byte {
	if len(l.heard) == 0 {
		return nil
	}
	return l.heard[0]
}

func (l *listener) recognise() (Kind, bool) {
	for _, data := range l.heard {
		if kind, known := Recognise(data); known {
			return kind, true
		}
	}
	return Kind{}, false
}

// Untold wraps the reader for a suite that names no protocol, so that meeting a known one is an error that names it.
type Untold struct {
	wire.Protocol
	// HasPath reports that the suite says where the text is, so that a reply which could be read is as it should be.
	HasPath bool
	served  remembered[string]
}

// Send implements wire.Protocol.
func (u *Untold) Send(ctx context.Context, via wire.Transport, turn wire.Turn) (wire.Reply, error) {
	overheard := &listener{Transport: via}
	reply, err := u.Protocol.Send(ctx, overheard, turn)
	if err == nil && u.HasPath {
		return reply, nil
	}
	kind, known := overheard.recognise()
	name := kind.Name
	switch {
	case known && name == "strands" && !overheard.heardTypeScript():
		return reply, err // Python's events are read without the setting
	case known && err == nil:
		return wire.Reply{}, fmt.Errorf("the reply is in the %s protocol, and would be taken for plain text; set agent.protocol: %[1]s", name)
	case known || err == nil || !sendsOnlyPrompt(turn):
	case hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed):
		// A base address takes no turn itself, but the server may say what it is.
		name, _ = u.served.get(func() (string, error) {
			found, _, _ := find(ctx, via, true)
			return found.Name, ctx.Err()
		})
	case len(turn.Earlier) == 0 && hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError):
		if name = namedByRoute(via); name == "" {
			err = doubtRequest(err)
		}
	}
	if name != "" {
		err = fmt.Errorf("the agent speaks %s, so set agent.protocol: %[1]s (%w)", name, err)
	}
	return reply, err
}

// namedByRoute returns the protocol whose well-known route the agent's address ends in, or "".
func namedByRoute(via wire.Transport) string {
	address := via.Address()
	kind, _ := first(func(kind Kind) bool {
		return address != nil && kind.route != "" && strings.HasSuffix(address.Path, kind.route)
	})
	return kind.Name
}

// doubtRequest adds advice to a refusal of the default request: before a long one, since reports cut a reason short.
func doubtRequest(refusal error) error {
	const advice, long = `it was sent {"prompt": …}; if it takes another request, set agent.protocol or agent.request`, 300
	if len(refusal.Error()) > long {
		return fmt.Errorf("the agent failed (%s): %w", advice, refusal)
	}
	return fmt.Errorf("%w (%s)", refusal, advice)
}

// sendsOnlyPrompt reports that the suite has the default request, and so may not have been fitted to its agent yet.
func sendsOnlyPrompt(turn wire.Turn) bool {
	given := requested(turn)
	return turn.Request == nil || len(given) == 1 && given[0].Name == "prompt"
}

func (l *listener) heardTypeScript() bool {
	for _, data := range l.heard {
		if e, err := decode[struct{ Type string }](data); err == nil && typeScriptEvent.MatchString(e.Type) {
			return true
		}
	}
	return false
}

// find asks a server what it speaks, with calls that deliver no turn. An agent that answers on every path would take a
// POST for a turn, so those are made only if mayPost.
func find(ctx context.Context, via wire.Transport, mayPost bool) (Kind, Choices, bool) {
	for _, kind := range kinds {
		if kind.find == nil || via.Address() == nil || kind.findsByPost && !mayPost {
			continue
		}
		if choices, found := kind.find(ctx, via); found {
			return kind, choices, true
		}
	}
	return Kind{}, Choices{}, false
}
