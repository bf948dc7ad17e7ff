package bmc

import (
	"context"

	"github.com/rackyard/rackyard/apis/meta"
)

// Turn lets one caller at a time talk to a BMC. BMCs cope badly with more, and
// callers side by side would each spend a login on a password that has changed.
type Turn chan struct{}

// NewTurn returns a Turn that nobody has.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return Refused(meta.ReasonUnreachable, "the BMC has not answered an earlier request: %w", ctx.Err())
	}
}

// Release passes the turn on.
func (t Turn) Release() { <-t }
