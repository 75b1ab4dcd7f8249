package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonpath"
	"evalgate/pkg/internal/runs/agent/wire"
)

// carrier takes requests to one kind of address. It knows nothing of what they say.
type carrier interface {
	// address is nil unless the agent has a URL of its own.
	address() *url.URL
	// carry returns the headers and body of a successful response.
	carry(ctx context.Context, call *Call, request wire.Request) (http.Header, io.ReadCloser, error)
}

func validateExchange(spec eval.Agent) error {
	if _, err := contextPath(spec); err != nil {
		return err
	}
	_, err := protocolOf(spec)
	return err
}

// remote is an agent that exchanges requests and replies: a protocol over a carrier.
type remote struct {
	spec eval.Agent
	Options
	protocol wire.Protocol
	carrier  carrier
	// context is nil unless the passages are in the reply.
	context  *jsonpath.Path
	template requestTemplate
}

// over makes a kind's constructor from its carrier's.
func over(open func(context.Context, eval.Agent, Options) (carrier, error)) func(context.Context, eval.Agent, Options) (Agent, error) {
	return func(ctx context.Context, spec eval.Agent, options Options) (Agent, error) {
		protocol, err := protocolOf(spec)
		if err != nil {
			return nil, err
		}
		carrier, err := open(ctx, spec, options)
		if err != nil {
			return nil, err
		}
		passages, err := contextPath(spec)
		return &remote{spec, options, protocol, carrier, passages, newRequestTemplate(spec)}, err
	}
}

func (r *remote) Send(ctx context.Context, call *Call) (Reply, error) {
	body, header, err := r.template.fill(call)
	if err != nil {
		return Reply{}, err
	}
	turn := wire.Turn{SessionID: call.SessionID, UserID: call.UserID, Earlier: call.Earlier, Request: body, Memory: call.Memory}
	turn.Input, turn.Multimodal = call.input(len(call.Earlier))
	if r.spec.Protocol != "" {
		if err := r.inlineInputs(ctx, &turn); err != nil {
			return Reply{}, err
		}
	}
	via := &transport{r, call, header, passageReader{path: r.context}}
	reply, err := r.protocol.Send(ctx, via, turn)
	if r.context != nil {
		reply.Context = via.passages.passages
	}
	return reply, cmp.Or(err, via.passages.err)
}

func (r *remote) inlineInputs(ctx context.Context, turn *wire.Turn) (err error) {
	turn.Earlier = slices.Clone(turn.Earlier)
	for i := range turn.Earlier {
		if turn.Earlier[i].Input, err = r.inlineMedia(ctx, turn.Earlier[i].Input); err != nil {
			return err
		}
	}
	turn.Input, err = r.inlineMedia(ctx, turn.Input)
	return err
}

func (r *remote) StopSession(ctx context.Context, sessionID string) error {
	if stopper, ok := r.carrier.(SessionStopper); ok {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		return stopper.StopSession(ctx, sessionID)
	}
	return nil
}

// transport implements wire.Transport for one turn.
type transport struct {
	*remote
	call *Call
	// header holds the suite's headers.
	header   http.Header
	passages passageReader
}

func (t *transport) Address() *url.URL { return t.carrier.address() }

func (t *transport) Do(ctx context.Context, request wire.Request) (*wire.Response, error) {
	if err := checkDestination(t.Address(), request); err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {jsonType}, "Accept": {acceptedType}}
	setTrace(header, t.call.TraceID)
	maps.Copy(header, request.Header)
	maps.Copy(header, t.header)
	request.Header = header
	if t.Requests != nil && !request.Preparatory {
		fmt.Fprintf(t.Requests, "%s", request.Body)
	}
	var err error
	if request.Body, err = t.inlineMedia(ctx, request.Body); err != nil {
		return nil, err
	}
	header, body, err := t.carrier.carry(ctx, t.call, request)
	if refused, ok := errors.AsType[*wire.StatusError](err); ok {
		refused.Preparatory = request.Preparatory
	}
	if err != nil {
		return nil, err
	}
	response, err := wire.NewResponse(header, body)
	if err != nil || request.Preparatory {
		return response, err
	}
	if t.context != nil {
		response.Watch = t.passages.read
	}
	response.Echo = t.Replies
	return response, nil
}

// checkDestination keeps the credentials to the origin that the suite, or the stack's settings, gave.
func checkDestination(own *url.URL, request wire.Request) error {
	switch to := request.URL; {
	case own == nil && (to != nil || request.Method != "" && request.Method != http.MethodPost):
		return errors.New("the protocol needs several addresses, and this agent has one; give it by url")
	case to != nil && (to.Scheme != own.Scheme || to.Host != own.Host):
		return fmt.Errorf("%s://%s is not the origin of agent.url, so nothing is sent there", to.Scheme, to.Host)
	}
	return nil
}
