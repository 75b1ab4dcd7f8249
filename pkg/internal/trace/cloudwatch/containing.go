package cloudwatch

import (
	"context"
	"encoding/json"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/trace"
)

// Containing implements trace.Searcher. It makes one call at a time, at under half of the account's rates.
func (l *Logs) Containing(ctx context.Context, in trace.Window, fragments []string, each func(json.RawMessage)) error {
	return inQueries(fragments, func(patterns []string) error {
		s := search{text: matching("(" + alternatives(patterns) + ")"), field: "@message", limit: maxRows, pace: l.pace, whole: true}
		return l.inPieces(ctx, in, s, func(message string) { each(json.RawMessage(message)) })
	})
}

// inPieces cuts a window that has more records than a query returns into pieces that are about half full.
func (l *Logs) inPieces(ctx context.Context, in trace.Window, s search, each func(string)) error {
	matched, err := l.query(ctx, in, s, each)
	if err != nil || matched < maxRows {
		return err
	}
	// A query's end is the second after To, so the pieces overlap by that much.
	step := (in.To.Sub(in.From) / time.Duration(2*matched/maxRows)).Truncate(time.Second)
	if step == 0 {
		return fault.New(fault.Invalid, "the agent writes more spans in a second than a query returns; lower the suite's concurrency")
	}
	for from := in.From; from.Before(in.To); from = from.Add(step) {
		piece := trace.Window{LogGroups: in.LogGroups, From: from, To: from.Add(min(step, in.To.Sub(from)))}
		if err := l.inPieces(ctx, piece, s, each); err != nil {
			return err
		}
	}
	return nil
}
