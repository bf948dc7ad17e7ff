package rollout

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/link"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// +kubebuilder:rbac:groups=dataplane.rackyard.io,resources=openstackdataplaneservices,verbs=get;list;watch

// unusableService returns a Stall for the first service that could not run, so that no host is drained for it.
func (p *pass) unusableService(ctx context.Context) (*outcome.Outcome, error) {
	for _, name := range p.spec.Services {
		service := &dataplanev1.OpenStackDataPlaneService{}
		err := p.client.Get(ctx, client.ObjectKey{Namespace: p.rollout.Namespace, Name: name}, service)
		switch ready := service.Status.Condition(meta.ReadyCondition); {
		case apierrors.IsNotFound(err):
			return outcome.Stall(hypervisorv1.ReasonServiceUnusable, "OpenStackDataPlaneService %q does not exist: create it, or start another rollout with the right name", name), nil
		case err != nil:
			return nil, err
		case service.Spec.RunsOnAllHosts():
			return outcome.Stall(hypervisorv1.ReasonServiceUnusable,
				"OpenStackDataPlaneService %q runs on all its hosts at once, and a rollout changes only drained ones: start another rollout without it", name), nil
		case ready != nil && ready.ObservedGeneration == service.Generation && ready.Status != metav1.ConditionTrue:
			return outcome.Stall(hypervisorv1.ReasonServiceUnusable, "OpenStackDataPlaneService %q cannot run: %s", name, ready.Message), nil
		}
	}
	return nil, nil
}

// unfit returns what would keep a host from getting through, so that it is not drained in vain.
func (p *pass) unfit(hv *hypervisorv1.Hypervisor) *obstacle {
	host, held := p.cloud.Hosts[hv.Status.Host], hold.Of(p.cloud.Fleet, hv.Status.Host)
	switch {
	case host == nil || driver.IsPaused(hv) || !lifecycle.Onboarded(hv):
		return obstruct(hypervisorv1.ReasonHypervisorNotReady, "The Hypervisor is paused, or has no Nova host in service: see kubectl describe hypervisor %s", hv.Name)
	case held != nil && !hold.By(held, p.holder):
		return obstruct(hypervisorv1.ReasonHostHeld, "Host %s is held by %s: wait for that, or take the host out of the selector", host.Host, held.Holder)
	case host.CellDown:
		return obstruct(hypervisorv1.ReasonCellDown, "%v", host.RequireCell())
	case host.ForcedDown:
		return obstruct(hypervisorv1.ReasonHostDown, "The host is forced down, and may be fenced: bring it back with a Failover that has spec.recover")
	case !host.Up && len(host.Servers) > 0:
		return obstruct(hypervisorv1.ReasonHostDown, "nova-compute is down, so nothing can migrate: start it, or create a Failover")
	case len(host.Servers) > hypervisorv1.MaxServers:
		return obstruct(hypervisorv1.ReasonTooLarge, "%v", move.RequireListable(host.Host, len(host.Servers)))
	}
	return cmp.Or(p.unprovenLink(hv), p.blockedByState(host))
}

// unprovenLink returns what is wrong with the links that the rollout needs.
func (p *pass) unprovenLink(hv *hypervisorv1.Hypervisor) *obstacle {
	if refusal := link.RequirePatchable(hv); len(p.spec.Services) > 0 && refusal != nil {
		switch patchable := hv.Status.Condition(hypervisorv1.PatchableCondition); {
		case hv.Spec.DataPlaneNodeRef == nil:
			return obstruct(hypervisorv1.ReasonDataPlaneNodeMissing, "Services run through a data plane node: set the Hypervisor's spec.dataPlaneNodeRef")
		case patchable == nil || patchable.Reason == hypervisorv1.ReasonNotIdentified:
			return obstruct(hypervisorv1.ReasonNotIdentified, "%s", refusal.Message)
		default:
			return obstruct(refusal.Reason, "%s", refusal.Message)
		}
	}
	if refusal := link.RequireFenceable(hv); p.spec.Reboot && refusal != nil {
		return obstruct(refusal.Reason, "%s", refusal.Message)
	}
	return nil
}
