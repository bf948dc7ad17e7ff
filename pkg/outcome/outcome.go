// Package outcome names the ways in which a reconciliation can end.
//
// An Outcome travels as an error, so a helper deep in a reconciler can end the
// pass with one, and wrapping keeps its meaning. The driver turns it into
// conditions, an event and a requeue.
package outcome

import (
	"errors"
	"fmt"
	"time"

	"github.com/rackyard/rackyard/apis/meta"
)

// Kind is the class of an Outcome.
type Kind int

// The kinds of Outcome.
const (
	KindDone Kind = iota + 1
	KindWait
	KindStall
	KindRetry
)

// Outcome is how one reconciliation ended.
type Outcome struct {
	Kind Kind
	// Reason is the CamelCase reason of the conditions.
	Reason string
	// Message names the cause, the object and the remedy.
	Message string
	// RequeueAfter is when to look again. At zero only a watch wakes the object,
	// or the back-off after a Retry.
	RequeueAfter time.Duration

	cause error
}

// Done reports that the outside world matches the spec.
func Done(reason, format string, args ...any) *Outcome {
	return newOutcome(KindDone, reason, fmt.Errorf(format, args...))
}

// Wait reports progress, or something missing that is expected to arrive.
func Wait(reason, format string, args ...any) *Outcome {
	return newOutcome(KindWait, reason, fmt.Errorf(format, args...))
}

// Stall reports that nothing will change until a person acts.
func Stall(reason, format string, args ...any) *Outcome {
	return newOutcome(KindStall, reason, fmt.Errorf(format, args...))
}

// Retry reports a failure that is repeated with back-off, like a plain error,
// but under a reason of its own.
func Retry(reason, format string, args ...any) *Outcome {
	return newOutcome(KindRetry, reason, fmt.Errorf(format, args...))
}

func newOutcome(kind Kind, reason string, cause error) *Outcome {
	return &Outcome{Kind: kind, Reason: reason, Message: cause.Error(), cause: cause}
}

// After returns a copy that is reconciled again after d at the latest.
func (o *Outcome) After(d time.Duration) *Outcome {
	later := *o
	later.RequeueAfter = d
	return &later
}

// Error returns the message.
func (o *Outcome) Error() string { return o.Message }

// Unwrap exposes the errors that were formatted with %w.
func (o *Outcome) Unwrap() error { return o.cause }

// Of classifies what a reconciler returned: nil is done, and an error that
// holds no Outcome is a retry.
func Of(err error) Outcome {
	if err == nil {
		return Outcome{Kind: KindDone, Reason: meta.ReasonSucceeded, Message: "Up to date"}
	}
	found, ok := errors.AsType[*Outcome](err)
	if !ok {
		return *newOutcome(KindRetry, meta.ReasonRetrying, err)
	}
	whole := *found
	whole.Message = err.Error()
	return whole
}
