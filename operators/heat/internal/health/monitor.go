// Package health finds out whether a Heat answers, without making a reconciler wait.
package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	// ErrPending means that the first probe has not ended yet.
	ErrPending = errors.New("no probe has ended yet")
	// ErrOverdue means that a probe has run for longer than the interval.
	ErrOverdue = errors.New("no answer")
)

// Monitor runs probes in the background, one at a time for each object: with
// no engine, each call ties up one of the API's threads until it times out.
// It is a controller's source, and wakes an object whose verdict changes.
type Monitor struct {
	// Interval is how long a verdict holds, and how long a probe may take to count as healthy.
	Interval time.Duration

	mu      sync.Mutex
	watches map[client.ObjectKey]*watch
	launch  func(client.ObjectKey, *watch, Probe)
}

// Probe returns nil if its object is healthy.
type Probe func(context.Context) error

type watch struct {
	revision string
	started  time.Time
	cancel   context.CancelFunc // Set while a probe runs.
	verdict  error
}

// Start implements source.Source. Probes end with ctx.
func (m *Monitor) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches = map[client.ObjectKey]*watch{}
	m.launch = func(key client.ObjectKey, w *watch, probe Probe) {
		probeCtx, cancel := context.WithCancel(ctx)
		w.started, w.cancel = time.Now(), cancel
		go func() {
			defer cancel()
			if m.settle(w, probe(probeCtx)) && probeCtx.Err() == nil {
				queue.Add(reconcile.Request{NamespacedName: key})
			}
		}()
	}
	return nil
}

func (m *Monitor) settle(w *watch, verdict error) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed = errors.Is(w.verdict, ErrPending) || (w.verdict == nil) != (verdict == nil)
	w.verdict, w.cancel = verdict, nil
	return changed
}

// Verdict returns at once with what is known about this revision of an object,
// and starts the probe if that is out of date.
func (m *Monitor) Verdict(key client.ObjectKey, revision string, probe Probe) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watches[key]
	if w == nil || w.revision != revision {
		m.drop(key)
		w = &watch{revision: revision, verdict: ErrPending}
		m.watches[key] = w
	}
	switch {
	case time.Since(w.started) < m.Interval:
	case w.cancel == nil:
		m.launch(key, w, probe)
	case w.verdict == nil || errors.Is(w.verdict, ErrPending):
		w.verdict = fmt.Errorf("%w within %s", ErrOverdue, m.Interval)
	}
	return w.verdict
}

// Forget drops what is known about an object.
func (m *Monitor) Forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(key)
}

func (m *Monitor) drop(key client.ObjectKey) {
	if w := m.watches[key]; w != nil && w.cancel != nil {
		w.cancel()
	}
	delete(m.watches, key)
}
