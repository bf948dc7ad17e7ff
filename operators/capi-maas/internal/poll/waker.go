package poll

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Waker is a source through which other code wakes a controller's objects. Before the controller
// has started it does nothing, since a controller begins with every object.
type Waker struct {
	mu    sync.Mutex
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start implements source.Source.
func (w *Waker) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = queue
	return nil
}

// Wake has the object reconciled.
func (w *Waker) Wake(key client.ObjectKey) { w.WakeAfter(key, 0) }

// WakeAfter has the object reconciled after the delay at the latest.
func (w *Waker) WakeAfter(key client.ObjectKey, delay time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		w.queue.AddAfter(reconcile.Request{NamespacedName: key}, delay)
	}
}
