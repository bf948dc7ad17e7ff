package failover

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// disable keeps tenants off the host. Recovery enables only a service with our mark, so we take over
// that of a holder that we pre-empted and that of an earlier Failover, and no other reason.
func (p *pass) disable(ctx context.Context, service nova.Service) error {
	namespace, previous := p.failover.Namespace, p.previousHolder()
	marker, _ := hold.MarkedBy(service, namespace)
	preempted := previous != nil && hold.DisabledBy(service, namespace, *previous)
	abandoned := service.DisabledReason == leftFenced || (marker.Kind == hypervisorv1.HolderFailover && !hold.DisabledBy(service, namespace, p.holder))
	if !service.Open() && !preempted && !abandoned {
		return nil
	}
	return p.mark(ctx, service, p.failover.Spec.Reason)
}

// keepTenantsOff disables a host whose node is latched. It takes over nobody's mark.
func (p *pass) keepTenantsOff(ctx context.Context) error {
	service, err := p.cloud.Nova.Service(ctx, p.host)
	if err != nil || !service.Open() {
		return err
	}
	return p.mark(ctx, service, "its node is fenced")
}

// mark disables the service as ours, unless the pre-empted holder has yet to prove the host. The mark is then
// that holder's, so that Nova itself remembers it, whichever of the two is deleted or restored.
func (p *pass) mark(ctx context.Context, service nova.Service, why string) error {
	holder, previous := p.holder, p.previousHolder()
	switch unproven, err := p.leftUnproven(ctx, previous); {
	case err != nil:
		return err
	case unproven && !service.Open():
		return nil
	case unproven:
		holder, why = *previous, hold.Unproven
	}
	return p.cloud.Nova.DisableService(ctx, service.ID, hold.Mark(p.failover.Namespace, holder, why))
}

// leaveToMaintenance passes our mark and our hold to the Hypervisor's Eviction, if the host is to stay drained.
// With both, the end of the maintenance enables the host, whatever became of that Eviction meanwhile.
func (p *pass) leaveToMaintenance(ctx context.Context, service nova.Service) (bool, error) {
	hv, err := p.hypervisor(ctx)
	if outcome.Of(err).Kind == outcome.KindWait {
		return false, nil // Deleting a Hypervisor ends its maintenance.
	} else if err != nil {
		return false, err
	}
	namespace, heir := p.failover.Namespace, lifecycle.Drainer(hv)
	if why, wanted := lifecycle.DrainReason(hv); wanted && hold.DisabledBy(service, namespace, p.holder) {
		if err := p.cloud.Nova.DisableService(ctx, service.ID, hold.Mark(namespace, heir, why)); err != nil {
			return false, err
		}
	} else if !hold.DisabledBy(service, namespace, heir) {
		return false, nil
	}
	return true, p.holds.HandOver(ctx, p.cloud.Fleet, p.host, p.holder, heir)
}

func (p *pass) previousHolder() *hypervisorv1.Holder {
	if held := hold.Of(p.cloud.Fleet, p.host); hold.By(held, p.holder) {
		return held.TakenFrom
	}
	return nil
}

// leftUnproven reads a rollout live: it stores that a host is unverified before it last confirms its hold.
// One that is gone, or has lost its status, vouches for nothing.
func (p *pass) leftUnproven(ctx context.Context, previous *hypervisorv1.Holder) (bool, error) {
	if previous == nil || previous.Kind != hypervisorv1.HolderRollout {
		return previous != nil && previous.Kind == hypervisorv1.HolderOnboarding, nil
	}
	rollout := &hypervisorv1.HypervisorRollout{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: p.failover.Namespace, Name: previous.Name}, rollout)
	sound := slices.ContainsFunc(rollout.Status.Hosts, func(entry hypervisorv1.RolloutHost) bool {
		return entry.Host == p.host && entry.Attempts > 0 && !entry.Unverified
	})
	return !sound, client.IgnoreNotFound(err)
}
