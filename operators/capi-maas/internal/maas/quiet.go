package maas

import (
	"sync"
	"time"
)

// quiet holds back every caller while MAAS asks for that or is silent. Otherwise one silent MAAS
// would hold every worker, and so stop the others' clusters.
type quiet struct {
	mu    sync.Mutex
	until time.Time
	cause *Error
	// silent lasts until MAAS answers again. One call at a time, the probe, finds that out.
	silent, probing bool
}

// admit returns why no call may be made now, or else a function that takes the call's result.
func (q *quiet) admit() (done func(*Error), refusal *Error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if left := time.Until(q.until); left > 0 || q.probing {
		return nil, &Error{Kind: q.cause.Kind, Detail: q.cause.Detail, RetryAfter: max(left, 0)}
	}
	probe := q.silent
	q.probing = probe
	return func(failure *Error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.probing = q.probing && !probe
		q.silent = failure != nil && failure.silence
		if failure != nil && failure.RetryAfter > max(time.Until(q.until), 0) {
			q.until, q.cause = time.Now().Add(failure.RetryAfter), failure
		}
	}, nil
}
