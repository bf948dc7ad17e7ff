package hypervisor

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/names"
	"github.com/rackyard/rackyard/pkg/peer"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func (r *reconciler) watch(mgr manager.Manager, c *driver.Controller[*hypervisorv1.Hypervisor]) {
	// Children are found by name rather than by owner, as the reconciler finds them.
	child := func(prefix string) handler.EventHandler {
		return c.Referrers(func(hv *hypervisorv1.Hypervisor) []string { return []string{names.Subdomain(prefix, hv.Name)} })
	}
	dataPlaneNode := c.Referrers(func(hv *hypervisorv1.Hypervisor) []string {
		if hv.Spec.DataPlaneNodeRef == nil {
			return nil
		}
		return []string{hv.Spec.DataPlaneNodeRef.Name}
	})
	inFleet := c.Referrers(func(hv *hypervisorv1.Hypervisor) []string { return []string{hv.Spec.FleetRef.Name} })

	c.Builder().
		Watches(&hypervisorv1.Eviction{}, child(lifecycle.DrainPrefix)).
		Watches(&hypervisorv1.Fleet{}, handler.Funcs{CreateFunc: inFleet.Create, DeleteFunc: inFleet.Delete, UpdateFunc: r.fleetChanged}).
		Watches(&hypervisorv1.Hypervisor{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: othersReported})).
		WatchesRawSource(r.clouds.HypervisorSource()).
		WatchesRawSource(peer.Source(mgr, &baremetalv1.BareMetalNodeClaim{}, child(claimPrefix))).
		WatchesRawSource(peer.Source(mgr, &dataplanev1.OpenStackDataPlaneNode{}, dataPlaneNode))
}

// fleetChanged wakes the Hypervisors whose holder changed, those of which the Fleet says
// something new, and all when the Fleet stops or starts being latched or a duplicate.
func (r *reconciler) fleetChanged(ctx context.Context, e event.UpdateEvent, q queue) {
	old, _ := e.ObjectOld.(*hypervisorv1.Fleet)
	fleet, _ := e.ObjectNew.(*hypervisorv1.Fleet)
	const latch = hypervisorv1.FailoverLatchAnnotation
	all := cloud.IsDuplicate(old) != cloud.IsDuplicate(fleet) || old.Annotations[latch] != fleet.Annotations[latch]
	held := !equality.Semantic.DeepEqual(old.Status.Ledger, fleet.Status.Ledger)
	down := !slices.Equal(old.Status.DownHosts, fleet.Status.DownHosts)
	if !all && !held && !down {
		return
	}
	for _, request := range lifecycle.Requests(ctx, r.client, fleet.Namespace, func(hv *hypervisorv1.Hypervisor) bool {
		host := hv.Status.Host
		return all || automaticFailover(old, host) != automaticFailover(fleet, host) || held && cmp.Or(hold.Of(old, host), hold.Of(fleet, host)) != nil
	}) {
		q.Add(request)
	}
}

// othersReported lets through a change to a condition that another reconciler owns, since Ready sums those up.
func othersReported(e event.UpdateEvent) bool {
	theirs := func(obj client.Object) []metav1.Condition {
		hv, _ := obj.(*hypervisorv1.Hypervisor)
		return slices.DeleteFunc(slices.Clone(hv.Status.Conditions), func(c metav1.Condition) bool {
			return c.Type == meta.ReadyCondition || c.Type == meta.ReconcilingCondition || c.Type == meta.StalledCondition
		})
	}
	return !equality.Semantic.DeepEqual(theirs(e.ObjectOld), theirs(e.ObjectNew))
}
