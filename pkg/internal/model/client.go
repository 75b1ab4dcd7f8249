package model

import (
	"context"
	"errors"
	"time"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/retry"
)

const callTimeout = 5 * time.Minute

var backoff = retry.Policy{First: 150 * time.Millisecond, Longest: 3 * time.Second, Growth: 2, Tries: 6}

// Client does what is the same for all providers. It is safe for concurrent use.
type Client struct {
	Provider Provider
	// Watch, if set before the first call, sees the text of every answer.
	Watch func(answer string)
}

// Converse calls the model, backing off for a few seconds from throttling and passing failures.
// An error is ctx's, or one of Provider's.
func (c *Client) Converse(ctx context.Context, request Request) (Reply, error) {
	var reply Reply
	err := backoff.Do(ctx, func() (again bool, err error) {
		bounded, cancel := context.WithTimeoutCause(ctx, callTimeout,
			fault.New(fault.Unavailable, "model %s gave no answer in %s", request.Model.Model, callTimeout))
		defer cancel()
		reply, err = c.Try(bounded, request)
		passing := errors.Is(err, ErrThrottled) || fault.CodeOf(err) == fault.Unavailable
		return passing && bounded.Err() == nil, err
	})
	return reply, err
}

// Try is Converse with one call and no backing off.
func (c *Client) Try(ctx context.Context, request Request) (Reply, error) {
	reply, err := c.Provider.Call(ctx, request)
	if !answered(err) && ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	if answered(err) && c.Watch != nil {
		c.Watch(reply.Text)
	}
	return reply, err
}

// Probe finds out, with one short call, whether the model can be used with these settings.
func (c *Client) Probe(ctx context.Context, model eval.Model) error {
	quiet := Client{Provider: c.Provider}
	_, err := quiet.Converse(ctx, Request{Model: model, Messages: []Message{User("Answer with the single word: ready")}})
	if answered(err) || errors.Is(err, ErrThrottled) {
		return nil
	}
	return err
}

// answered reports that a call reached the model, whatever it said.
func answered(err error) bool {
	_, unusable := errors.AsType[*Unusable](err)
	return err == nil || unusable
}
