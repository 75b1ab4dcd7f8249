package agent

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/kit/text"
)

const (
	// renewAhead is how long before it expires a token is replaced, unless that is over half its life.
	renewAhead   = time.Minute
	tokenTimeout = 30 * time.Second
)

// credentials is the token that an agent is sent: a secret's value, or one from an OAuth server. It is safe for concurrent use.
type credentials struct {
	// fetch returns a token, and when it expires, or zero.
	fetch func(context.Context) (string, time.Time, error)
	mask  *secret.Mask

	mu               sync.Mutex
	token            string
	renewAt, expires time.Time
}

// newCredentials gets a first token, so that a run which cannot sign in does not start. It is empty for an agent that needs none.
func newCredentials(ctx context.Context, spec eval.Agent, options Options) (*credentials, error) {
	c := &credentials{mask: options.Mask, fetch: func(ctx context.Context) (string, time.Time, error) {
		value, err := secret.Read(ctx, "agent.secret", spec.Secret, options.AWS)
		return value, time.Time{}, err
	}}
	if spec.OAuth != nil {
		c.fetch = (&oauthClient{OAuth: *spec.OAuth, options: options}).token
	}
	return c, c.renew(ctx)
}

// current returns a token that is not about to expire.
func (c *credentials) current(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.renewAt.IsZero() && time.Now().After(c.renewAt) {
		if err := c.renew(ctx); err != nil && time.Now().After(c.expires) {
			return "", err
		}
	}
	return c.token, nil
}

// after returns the token to use in place of one that was refused. Conversations that were refused together share one renewal.
func (c *credentials) after(ctx context.Context, refused string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != refused {
		return c.token, nil
	}
	err := c.renew(ctx)
	return c.token, err
}

func (c *credentials) renew(ctx context.Context) error {
	token, expires, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	c.mask.Add("", token)
	c.token, c.expires, c.renewAt = token, expires, time.Time{}
	if !expires.IsZero() {
		c.renewAt = expires.Add(-min(renewAhead, time.Until(expires)/2))
	}
	return nil
}

// oauthClient gets tokens by the client credentials grant.
type oauthClient struct {
	eval.OAuth
	options Options
	// config is kept because it remembers where the server wants the client's secret.
	config clientcredentials.Config
}

func (o *oauthClient) token(ctx context.Context) (string, time.Time, error) {
	clientSecret, err := secret.Read(ctx, "agent.oauth.secret", o.Secret, o.options.AWS)
	if err != nil {
		return "", time.Time{}, err
	}
	o.options.Mask.Add("oauth", clientSecret)
	o.config.TokenURL, o.config.ClientID, o.config.ClientSecret, o.config.Scopes = o.TokenURL, o.ClientID, clientSecret, strings.Fields(o.Scope)
	if o.Audience != "" {
		o.config.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	client := newHTTPClient(http.DefaultTransport.(*http.Transport).Clone())
	client.Timeout = tokenTimeout
	var token *oauth2.Token
	err = retry.Outage(4).Do(ctx, func() (again bool, err error) {
		token, err = o.config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		return err != nil && !refusesClient(err), err
	})
	if err == nil {
		return token.AccessToken, token.Expiry, nil
	}
	detail := text.Clip(o.options.Mask.HideInMessage(err.Error()), 500)
	if refusesClient(err) {
		return "", time.Time{}, fault.New(fault.Forbidden, "%s gave the client %s no token; check agent.oauth (%s)", o.TokenURL, o.ClientID, detail)
	}
	return "", time.Time{}, fault.New(fault.Unavailable, "get a token from %s: %s", o.TokenURL, detail)
}

// refusesClient reports an answer that another try would get too.
func refusesClient(err error) bool {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && refused.Response.StatusCode < http.StatusInternalServerError && refused.Response.StatusCode != http.StatusTooManyRequests
}

// LearnSecrets tells options.Mask of the agent's secret and of the keys in its address, without calling the agent or an OAuth server.
func LearnSecrets(ctx context.Context, spec eval.Agent, options Options) error {
	options.Mask.AddAddress(spec.URL)
	value, err := secret.Read(ctx, "agent.secret", spec.Secret, options.AWS)
	options.Mask.Add("", value)
	return err
}
