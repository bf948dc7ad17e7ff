package controller

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// drainTime outlasts the manager's shutdown.
const drainTime = time.Minute

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// drained reads a source of the cluster cache from now until after the manager has stopped. The
// cache blocks on each event until it is read, so a source that ran only while its controller
// does could hang a shutdown.
func drained(ctx context.Context, src source.Source) (source.Source, error) {
	relay := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	draining, stop := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		relay.ShutDown()
		time.AfterFunc(drainTime, stop)
	})
	return source.Func(func(_ context.Context, q queue) error {
		go func() {
			for request, ended := relay.Get(); !ended; request, ended = relay.Get() {
				q.Add(request)
				relay.Done(request)
			}
		}()
		return nil
	}), src.Start(draining, relay)
}

// lateWatcher is a source through which a running controller takes on further sources.
type lateWatcher struct {
	start func(source.Source) error
}

func (w *lateWatcher) Start(ctx context.Context, q queue) error {
	w.start = func(src source.Source) error { return src.Start(ctx, q) }
	return nil
}

func (w *lateWatcher) Watch(src source.Source) error { return w.start(src) }
