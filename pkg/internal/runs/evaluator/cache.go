package evaluator

import (
	"context"
	"encoding/json"
)

// Cache keeps a judge's answers by the hash of their question. It is safe for concurrent use.
// Trouble with it is a miss, so that the judge is asked.
type Cache interface {
	Get(ctx context.Context, question string) (answer json.RawMessage, found bool)
	Put(ctx context.Context, question string, answer json.RawMessage)
}
