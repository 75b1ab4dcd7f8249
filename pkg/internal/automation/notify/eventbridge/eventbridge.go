// Package eventbridge puts events on an EventBridge bus.
package eventbridge

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsarn "github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/retry"
)

const entryTries = 3

type api struct {
	PutEvents awscall.Operation[eventbridge.PutEventsInput, eventbridge.PutEventsOutput, eventbridge.Options]
}

// Bus implements notify.Bus.
type Bus struct {
	api  api
	name *string
}

// New takes the bus's ARN, or "" for the default bus. The bus may be in any Region.
func New(cfg aws.Config, arn string) *Bus {
	if bus, err := awsarn.Parse(arn); err == nil {
		cfg.Region = bus.Region
	}
	bus := &Bus{api: api{eventbridge.NewFromConfig(awscall.Persistent(cfg)).PutEvents}}
	if arn != "" {
		bus.name = &arn
	}
	return bus
}

// Put fails unless the entry itself was accepted: PutEvents reports a failed one in a successful answer.
func (b *Bus) Put(ctx context.Context, detailType string, at time.Time, detail json.RawMessage) error {
	in := &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
		EventBusName: b.name, Source: new(eval.EventSource), DetailType: &detailType, Time: &at, Detail: new(string(detail)),
	}}}
	return retry.Outage(entryTries).Do(ctx, func() (bool, error) {
		out, err := b.api.PutEvents(ctx, in)
		if err != nil {
			return false, fmt.Errorf("put event %q: %w", detailType, err)
		}
		if out.FailedEntryCount == 0 {
			return false, nil
		}
		var entry types.PutEventsResultEntry
		if len(out.Entries) > 0 {
			entry = out.Entries[0]
		}
		return true, fmt.Errorf("put event %q: %s: %s", detailType, aws.ToString(entry.ErrorCode), aws.ToString(entry.ErrorMessage))
	})
}
