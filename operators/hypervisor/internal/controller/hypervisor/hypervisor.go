// Package hypervisor ties each Hypervisor to its Nova host and its hardware, and drains it for maintenance.
package hypervisor

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/plaintext"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/names"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=hypervisors,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=hypervisors/status,verbs=patch

type reconciler struct {
	client client.Client
	clouds *cloud.Registry
	holds  hold.Keeper
}

// Setup adds the controller.
func Setup(mgr manager.Manager, clouds *cloud.Registry) error {
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &hypervisorv1.Hypervisor{}, shortNameIndex, shortName); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &hypervisorv1.Hypervisor{}, hypervisorIDIndex, hypervisorID); err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), clouds: clouds, holds: hold.Keeper{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}}
	c := driver.New(mgr, "hypervisor", r)
	r.watch(mgr, c)
	c.Series("rackyard_hypervisor_host_down", "The number of servers on each host that is down, unless it is disabled and empty.", []string{"hypervisor"}, downSample)
	return c.Complete()
}

func downSample(hv *hypervisorv1.Hypervisor) []driver.Sample {
	if !hv.UnexpectedlyDown() {
		return nil
	}
	return []driver.Sample{{Labels: []string{hv.Name}, Value: float64(ptr.Deref(hv.Status.Servers, 0))}}
}

// Ignores keeps a restart of the operator from making every Hypervisor unready.
func (r *reconciler) Ignores(hv *hypervisorv1.Hypervisor) bool {
	return r.clouds.Starting(hv.Namespace, hv.Spec.FleetRef.Name)
}

// Reconcile takes every step that it can, so that no missing peer holds up a drain, and reports the first obstacle.
func (r *reconciler) Reconcile(ctx context.Context, hv *hypervisorv1.Hypervisor) error {
	c, cloudErr := r.clouds.Get(ctx, hv.Namespace, hv.Spec.FleetRef.Name)
	claimErr := r.claim(ctx, c, hv)
	maintenanceErr := r.maintain(ctx, hv)
	if removed := lifecycle.Removed(hv); removed != nil {
		hv.Status.State, hv.Status.Enabled, hv.Status.Servers, hv.Status.HeldBy, hv.Status.DisabledReason = "", nil, nil, "", ""
		return cmp.Or(maintenanceErr, removed)
	}
	deployedErr := r.deployed(ctx, hv)
	if deployedErr != nil && hv.Status.HypervisorID == "" {
		return deployedErr
	}
	if cloudErr != nil {
		return cloudErr
	}
	if err := r.observe(ctx, c, hv); err != nil {
		return err
	}
	if contradiction := hv.Contradiction(); contradiction != nil {
		return outcome.Stall(contradiction.Reason, "%s", contradiction.Message)
	}
	if hv.UnexpectedlyDown() && *hv.Status.Servers > 0 {
		return summary(hv, c.Fleet)
	}
	return cmp.Or(maintenanceErr, deployedErr, claimErr, lifecycle.Readiness(hv), summary(hv, c.Fleet))
}

func (r *reconciler) observe(ctx context.Context, c *cloud.Cloud, hv *hypervisorv1.Hypervisor) error {
	host, err := r.resolve(ctx, c, hv)
	if err != nil {
		return err
	}
	if err := host.RequireCell(); err != nil {
		return err // The status stays as it was last seen.
	}
	describe(&hv.Status, host, hold.Of(c.Fleet, host.Host))
	if _, discovered := hv.Labels[hypervisorv1.FleetLabel]; !discovered || hv.Spec.NodeRef != nil {
		return nil
	}
	// No Node lends this host its topology labels, by which rollouts select and budget.
	return driver.Patch(ctx, func() {
		hv.Labels = labels.Merge(hv.Labels, labels.Set{corev1.LabelTopologyZone: names.LabelValue(host.Zone)})
	})
}

func describe(status *hypervisorv1.HypervisorStatus, host *cloud.Host, held *hypervisorv1.Hold) {
	status.HypervisorID, status.ServiceID = host.HypervisorID, host.ID
	status.Host, status.HypervisorHostname, status.Zone = host.Host, host.Hostname, host.Zone
	status.Enabled, status.DisabledReason = new(host.Enabled), plaintext.Clean(host.DisabledReason)
	status.Servers = new(int32(len(host.Servers)))
	switch {
	case host.ForcedDown:
		status.State = hypervisorv1.HostForcedDown
	case host.Up:
		status.State = hypervisorv1.HostUp
	default:
		status.State = hypervisorv1.HostDown
	}
	status.HeldBy = ""
	if held != nil {
		status.HeldBy = held.Holder.String()
	}
}

func summary(hv *hypervisorv1.Hypervisor, fleet *hypervisorv1.Fleet) error {
	switch status := hv.Status; {
	case status.Evicted:
		return outcome.Done(hypervisorv1.ReasonInMaintenance, "In maintenance: disabled and empty")
	case status.State == hypervisorv1.HostForcedDown:
		return outcome.Wait(hypervisorv1.ReasonHostDown, "The compute service of %s is forced down", status.Host)
	case status.State == hypervisorv1.HostDown:
		return outcome.Wait(hypervisorv1.ReasonHostDown, "nova-compute on %s does not report in: check the host, or create a Failover.%s "+
			"If it was reinstalled, write %s to Nova's compute_id file there", status.Host, automaticFailover(fleet, status.Host), status.HypervisorID)
	case nova.Service{Enabled: *status.Enabled, DisabledReason: status.DisabledReason}.AutoDisabled():
		return outcome.Wait(hypervisorv1.ReasonHostDown, "nova-compute on %s has disabled itself (%s): check libvirt there", status.Host, status.DisabledReason)
	case !*status.Enabled:
		return outcome.Done(hypervisorv1.ReasonDisabled, "Disabled: %s", cmp.Or(status.DisabledReason, "no reason was given"))
	default:
		return outcome.Done(meta.ReasonSucceeded, "In service")
	}
}

// automaticFailover is a sentence on what the Fleet does about a host that is down, or "".
func automaticFailover(fleet *hypervisorv1.Fleet, host string) string {
	if _, latched := fleet.Annotations[hypervisorv1.FailoverLatchAnnotation]; latched {
		return " Automatic failover is latched off."
	}
	for _, down := range fleet.Status.DownHosts {
		if down.Host == host {
			return " Automatic failover: " + down.Message + "."
		}
	}
	return ""
}
