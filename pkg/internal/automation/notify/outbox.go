// Package notify tells the world what happened: as an event, as metrics and as a message for people.
//
// A notice is committed with the change that it reports, and deleted once everyone has it, so it arrives at least once.
package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"evalgate/pkg/internal/store"
)

// Bus takes events.
type Bus interface {
	Put(ctx context.Context, detailType string, at time.Time, detail json.RawMessage) error
}

// Topic takes messages for people. Subscribers can filter on the attributes.
type Topic interface {
	Publish(ctx context.Context, subject, text string, attributes map[string]string) error
}

// Config says who is told.
type Config struct {
	// Deployment is the stack's name.
	Deployment string
	Bus        Bus
	// Topic may be nil.
	Topic Topic
	// Metrics is a log that CloudWatch reads.
	Metrics io.Writer
}

// Outbox implements catalog.Announcer, runner.Announcer and schedule.Announcer.
type Outbox struct {
	Config
	Store store.Store
	Now   func() time.Time
}

// notice is what is still to be sent about one happening. Each part is cleared once it has been.
type notice struct {
	Type    string          `json:"type"`
	Time    time.Time       `json:"time"`
	Queued  time.Time       `json:"queued"`
	Detail  json.RawMessage `json:"detail,omitempty"`
	Metrics json.RawMessage `json:"metrics,omitempty"`
	Message *message        `json:"message,omitempty"`
}

type message struct {
	Subject    string            `json:"subject"`
	Text       string            `json:"text"`
	Attributes map[string]string `json:"attributes"`
}

const (
	partition = "outbox"
	// sendTime bounds each send, since a request or a run's last step is waiting.
	sendTime = 5 * time.Second
	// grace leaves a notice to whoever last queued it.
	grace = time.Minute
	// passTime ends a pass in an outage, before the next begins.
	passTime = 4 * time.Minute
)

func (o *Outbox) record(n notice) store.Write {
	n.Time = o.Now().UTC()
	return o.queue(n)
}

// queue puts a notice behind all the others.
func (o *Outbox) queue(n notice) store.Write {
	n.Queued = o.Now().UTC()
	return store.Put(store.Key{Table: store.Runs, Partition: partition, Sort: n.Queued.Format("20060102150405.000#") + store.NewID()}, "", n)
}

// Deliver sends a notice that has been committed. What it cannot send is left for Redeliver.
func (o *Outbox) Deliver(ctx context.Context, committed store.Write) {
	doc, err := store.GetOrZero[notice](ctx, o.Store, committed.Key)
	if err == nil && doc.Tag != "" {
		err = o.send(ctx, doc)
	}
	if err != nil {
		slog.WarnContext(ctx, "left a notice for the next reconciliation", "notice", committed.Key.Sort, "error", err)
	}
}

// Redeliver sends what Deliver could not, and fails while any of that remains. A notice that fails goes to the
// back of the queue, so those that can never be sent do not hold up the rest.
func (o *Outbox) Redeliver(ctx context.Context) error {
	began, failed := o.Now(), 0
	var first error
	for doc, err := range store.Scan[notice](ctx, o.Store, store.Query{Table: store.Runs, Partition: partition}) {
		if err == nil {
			if began.Sub(doc.Value.Queued) < grace || o.Now().Sub(began) > passTime {
				break
			}
			err = o.send(ctx, doc)
		}
		if err != nil {
			first, failed = cmp.Or(first, err), failed+1
		}
	}
	if first != nil {
		return fmt.Errorf("could not deliver %d notice(s): %w", failed, first)
	}
	return nil
}

func (o *Outbox) send(ctx context.Context, doc store.Doc[notice]) error {
	var failures []error
	sent := func(send func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(ctx, sendTime)
		defer cancel()
		err := send(ctx)
		if err != nil {
			failures = append(failures, err)
		}
		return err == nil
	}
	n := &doc.Value
	if n.Metrics != nil && sent(func(context.Context) error { _, err := fmt.Fprintf(o.Metrics, "%s\n", n.Metrics); return err }) {
		n.Metrics = nil
	}
	if n.Detail != nil && sent(func(ctx context.Context) error { return o.Bus.Put(ctx, n.Type, n.Time, n.Detail) }) {
		n.Detail = nil
	}
	if m := n.Message; m != nil && o.Topic != nil && sent(func(ctx context.Context) error { return o.Topic.Publish(ctx, m.Subject, m.Text, m.Attributes) }) {
		n.Message = nil
	}
	writes := []store.Write{doc.Delete()}
	if failures != nil {
		writes = append(writes, o.queue(*n))
	}
	// After a conflict, the record is as another sender left it.
	if err := o.Store.Commit(ctx, writes...); !errors.Is(err, store.ErrConflict) {
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
