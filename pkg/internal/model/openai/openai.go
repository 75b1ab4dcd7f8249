// Package openai is the model.Provider for any server with OpenAI's chat completions: OpenAI, Azure, vLLM, Ollama, llama.cpp.
//
// It posts the one request itself: the official client would add 18 MB to every function.
package openai

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
)

const (
	maxReplyBytes = 16 << 20
	// idleTimeout is under the five seconds after which vLLM and llama.cpp close an idle connection.
	idleTimeout = 4 * time.Second
)

// client follows no redirect, which could take the key to a host that the suite or the stack did not name.
var client = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: idleTimeout,
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Provider implements model.Provider for one model on one server.
type Provider struct {
	address *url.URL
	header  http.Header
	key     string

	mutex sync.Mutex
	// known is what the server has been found to take.
	known dialect
}

// dialect is what servers differ in and do not announce. The zero value suits most, and a refusal moves on from it.
type dialect struct {
	// completionLimit names the limit max_completion_tokens. OpenAI's reasoning models need that, and Ollama ignores it.
	completionLimit bool
	structure       structure
}

// structure is how a server is asked for JSON, from the strongest way to the weakest.
type structure int

const (
	bySchema structure = iota
	byJSONMode
	byPromptAlone
)

// New returns the provider at m.URL. key is the value of m.Secret, or empty.
func New(m eval.Model, key string) (*Provider, error) {
	base, err := url.Parse(m.URL)
	if err != nil {
		return nil, fault.New(fault.Invalid, "the url of model %s is not a web address", m.Model)
	}
	p := &Provider{address: base.JoinPath("chat/completions"), key: key, header: http.Header{"Content-Type": {"application/json"}}}
	switch {
	case key != "" && m.SecretHeader != "":
		p.header.Set(m.SecretHeader, key)
	case key != "":
		p.header.Set("Authorization", "Bearer "+key)
	}
	return p, nil
}

// Mode implements model.Provider.
func (*Provider) Mode() string { return "response_format" }

// Call implements model.Provider. A request that is refused for its dialect costs nothing, and is put again in the next.
func (p *Provider) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	p.mutex.Lock()
	d := p.known
	p.mutex.Unlock()
	for {
		body, err := bodyOf(request, d)
		if err != nil {
			return model.Reply{}, err
		}
		answer, err := p.post(ctx, body)
		refused, _ := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			p.learn(d)
			return read(request, answer)
		case refused == nil:
			return model.Reply{}, fault.New(fault.Unavailable, "call model %s at %s: %w", request.Model.Model, p.address, err)
		case refused.isOfRequest() && refused.Param == "max_tokens" && !d.completionLimit:
			d.completionLimit = true
		case refused.mayBeOfStructure() && request.Schema.JSON != nil && d.structure < byPromptAlone:
			d.structure++
		default:
			return model.Reply{}, refused.classify(request.Model.Model, p.address)
		}
	}
}

func (p *Provider) learn(d dialect) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.known = dialect{p.known.completionLimit || d.completionLimit, max(p.known.structure, d.structure)}
}

// post returns the body of a success. Anything else that the server answered is a *refusal.
func (p *Provider) post(ctx context.Context, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = p.header.Clone()
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // without the address, which the caller gives
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if err != nil {
		return nil, err
	}
	if refused := refusalIn(response.StatusCode, answer); refused != nil {
		return nil, refused.without(p.key)
	}
	return answer, nil
}
