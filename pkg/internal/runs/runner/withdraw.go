package runner

import (
	"context"
	"errors"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/store"
)

// Withdraw cancels a run on the service's own account, for a reason. A run that has ended or is gone is left as it is.
func (r *Runner) Withdraw(ctx context.Context, ref Ref, reason string) error {
	if err := r.halt(ctx, ref, eval.Cancelled, reason); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}
