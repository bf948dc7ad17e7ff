package cloud

import (
	"context"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// Change is what one reading of a cloud found. There is one for every reading, even if nothing changed.
type Change struct {
	Fleet client.ObjectKey
	// All is set when the cloud became usable or unusable, lost its first cell, or has all again.
	All bool
	// Hosts names the hosts that came, went or changed in more than their heartbeat.
	Hosts map[string]bool
}

// Any reports whether anything changed.
func (c Change) Any() bool { return c.All || len(c.Hosts) > 0 }

// Source wakes the objects that wake picks after each reading. Pass it to WatchesRawSource.
func (r *Registry) Source(wake func(context.Context, Change) []reconcile.Request) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.subscribers = append(r.subscribers, func(ctx context.Context, change Change) {
			for _, request := range wake(ctx, change) {
				queue.Add(request)
			}
		})
		return nil
	})
}

// FleetSource wakes a Fleet after each reading of its cloud, failed ones included.
func (r *Registry) FleetSource() source.Source {
	return r.Source(func(_ context.Context, change Change) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: change.Fleet}}
	})
}

// HypervisorSource wakes a Hypervisor when its host changes, and an unresolved one when any host does.
func (r *Registry) HypervisorSource() source.Source {
	return r.Source(func(ctx context.Context, change Change) []reconcile.Request {
		if !change.Any() {
			return nil
		}
		var list hypervisorv1.HypervisorList
		if err := r.cache.List(ctx, &list, client.InNamespace(change.Fleet.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list the Hypervisors of a changed cloud", "fleet", change.Fleet)
		}
		var requests []reconcile.Request
		for i := range list.Items {
			hv := &list.Items[i]
			if hv.Spec.FleetRef.Name == change.Fleet.Name && (change.All || hv.Status.Host == "" || change.Hosts[hv.Status.Host]) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(hv)})
			}
		}
		return requests
	})
}

func (r *Registry) announce(ctx context.Context, change Change) {
	r.mu.Lock()
	subscribers := slices.Clone(r.subscribers)
	r.mu.Unlock()
	for _, notify := range subscribers {
		notify(ctx, change)
	}
}
