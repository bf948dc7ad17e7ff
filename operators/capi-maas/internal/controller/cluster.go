package controller

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/publish"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/peer"
)

const (
	defaultAPIServerPort = 6443
	maxFailureDomains    = 100
)

type clusterReconciler struct {
	*provider
	feed *poll.Feed
}

func setupClusters(mgr manager.Manager, p *provider) error {
	r := &clusterReconciler{provider: p, feed: p.poller.Feed(p.client, func() client.Object { return &maasv1.MaasCluster{} })}
	c := driver.New(mgr, "maascluster", r, driver.WithFinalizer(maasv1.ClusterFinalizer))
	list := &maasv1.MaasClusterList{}
	watchCredentials(c, p, list)
	ofCluster := handler.EnqueueRequestsFromMapFunc(p.inCluster(list, client.Object.GetName))
	ofMachine := handler.EnqueueRequestsFromMapFunc(r.concernedBy)
	c.Builder().
		WatchesRawSource(r.feed).
		WatchesRawSource(peer.Source(mgr, &clusterv1.Cluster{}, ofCluster, predicate.GenerationChangedPredicate{})).
		WatchesRawSource(peer.Source(mgr, &clusterv1.Machine{}, ofMachine, predicate.GenerationChangedPredicate{})).
		Watches(&maasv1.MaasMachine{}, ofMachine, builder.WithPredicates(predicate.Funcs{UpdateFunc: serverChanged}))
	return c.Complete()
}

// concernedBy spares a cluster its workers' news, unless it is waiting for them to go.
func (r *clusterReconciler) concernedBy(ctx context.Context, machine client.Object) []reconcile.Request {
	return r.requests(ctx, &maasv1.MaasClusterList{}, machine.GetNamespace(), func(c client.Object) bool {
		return clusterName(c) == clusterName(machine) && (isControlPlane(machine) || !c.GetDeletionTimestamp().IsZero())
	})
}

func serverChanged(e event.UpdateEvent) bool {
	old, _ := e.ObjectOld.(*maasv1.MaasMachine)
	updated, _ := e.ObjectNew.(*maasv1.MaasMachine)
	return old.Generation != updated.Generation || old.Status.MachineState != updated.Status.MachineState ||
		!reflect.DeepEqual(old.Status.Addresses, updated.Status.Addresses)
}

// Ignores leaves a cluster that something else manages wholly to it, as the contract demands.
func (*clusterReconciler) Ignores(c *maasv1.MaasCluster) bool {
	return annotations.IsExternallyManaged(c)
}

func (r *clusterReconciler) PausedBy(ctx context.Context, c *maasv1.MaasCluster) (string, error) {
	dropInherited(c)
	return pausedBy(ctx, r.client, c)
}

func (r *clusterReconciler) Reconcile(ctx context.Context, c *maasv1.MaasCluster) error {
	cluster, err := clusterOf(ctx, r.client, c)
	if err := cmp.Or(err, refuseLXD(c.Spec.LXDConfig)); err != nil {
		return err
	}
	if cluster == nil || cluster.Spec.InfrastructureRef.Name != c.Name {
		return r.awaitOwner(clusterv1.ClusterKind)
	}
	return r.withSession(ctx, c, r.feed, func(s *session) error {
		if err := s.settleEndpoint(ctx, c, cluster); err != nil {
			return err
		}
		unmatched, err := s.keepRecord(ctx, c)
		if err != nil {
			return err
		}
		if err := s.discoverZones(ctx, c); err != nil {
			return err
		}
		c.Status.Initialization.Provisioned = true
		return describeEndpoint(c, unmatched)
	})
}

// settleEndpoint stores the endpoint. A generated name is stored before its record is made, so
// that a crash cannot leave a record behind.
func (s *session) settleEndpoint(ctx context.Context, c *maasv1.MaasCluster, cluster *clusterv1.Cluster) error {
	own, inherited := c.Spec.ControlPlaneEndpoint, cluster.Spec.ControlPlaneEndpoint
	host := cmp.Or(own.Host, inherited.Host)
	generated := host == "" && c.Spec.DNSDomain != ""
	if generated {
		host = publish.NewName(cluster.Name, c.Spec.DNSDomain)
		// The domain can still be corrected, so try it first.
		if _, err := s.readRecord(ctx, host); err != nil {
			return err
		}
	}
	if host == "" {
		return nil
	}
	return driver.Patch(ctx, func() {
		port := cmp.Or(own.Port, inherited.Port, cluster.Spec.ClusterNetwork.APIServerPort, defaultAPIServerPort)
		c.Spec.ControlPlaneEndpoint = maasv1.APIEndpoint{Host: host, Port: port}
		if generated {
			claimRecord(c)
		}
	})
}

// discoverZones spreads the control plane only over the zones that the spec lists: one without a
// suitable server, as MAAS's "default" often is, would hold up the control plane for good.
func (s *session) discoverZones(ctx context.Context, c *maasv1.MaasCluster) error {
	zones, err := s.api.Zones(ctx)
	if err != nil {
		return fmt.Errorf("listing zones: %w", err)
	}
	s.seen.Zones = zones

	offered := slices.Compact(slices.Sorted(slices.Values(c.Spec.FailureDomains)))
	spread := len(offered) > 0
	if !spread {
		offered = zones[:min(len(zones), maxFailureDomains)]
	}
	var domains maasv1.FailureDomains
	for _, zone := range offered {
		if !slices.Contains(zones, zone) {
			return outcome.Stall(maasv1.ReasonUnknownZone, "MAAS has no zone %q, only %s: correct spec.failureDomains", zone, strings.Join(zones, ", "))
		}
		domains = append(domains, maasv1.FailureDomain{Name: zone, ControlPlane: spread})
	}
	c.Status.FailureDomains = domains
	return nil
}

func describeEndpoint(c *maasv1.MaasCluster, unmatched []string) error {
	switch host := c.Spec.ControlPlaneEndpoint.Host; {
	case host == "":
		return outcome.Wait(maasv1.ReasonWaitingForEndpoint,
			"The cluster has no endpoint: set spec.dnsDomain or spec.controlPlaneEndpoint, unless the control plane provider supplies one")
	case len(unmatched) > 0:
		return outcome.Stall(maasv1.ReasonNoMatchingAddress,
			"No address of %s matches spec.apiServerSubnet and spec.apiServerInterfaceName: correct them, or the interfaces in MAAS", strings.Join(unmatched, ", "))
	case c.Status.Network.DNSName != "":
		return outcome.Done(maasv1.ReasonProvisioned, "MAAS DNS serves %s", host)
	default:
		return outcome.Done(maasv1.ReasonProvisioned, "The endpoint %s is supplied, so no DNS record is kept", host)
	}
}

func (r *clusterReconciler) Finalize(ctx context.Context, c *maasv1.MaasCluster) error {
	return r.unlessUninstalling(ctx, c, func() error { return r.finalize(ctx, c) })
}

func (r *clusterReconciler) finalize(ctx context.Context, c *maasv1.MaasCluster) error {
	for _, reader := range []client.Reader{r.client, r.live} {
		var machines maasv1.MaasMachineList
		if err := reader.List(ctx, &machines, client.InNamespace(c.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName(c)}); err != nil {
			return err
		}
		if len(machines.Items) > 0 {
			return outcome.Wait(maasv1.ReasonWaitingForMachines,
				"Cluster %s still has MaasMachines, which need this object: delete the Cluster, or see why they remain", clusterName(c)).After(r.RetryInterval)
		}
	}
	if holdOf(c) <= publish.Copied {
		return nil
	}
	return r.withSession(ctx, c, r.feed, func(s *session) error {
		record, err := s.ownRecord(ctx, c)
		if err != nil || record == nil {
			return err
		}
		if err := s.confirm(ctx, c); err != nil {
			return err
		}
		return wrap(s.api.DeleteRecord(ctx, record.ID), "deleting the DNS record %s", publish.Name(c))
	})
}

// wrap is fmt.Errorf for an error that may be nil.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
