package failover

import (
	"cmp"
	"context"
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/link"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// plan writes the BMC's reading and what would become of each server to the status. It changes nothing else.
func (p *pass) plan(ctx context.Context, hv *hypervisorv1.Hypervisor) error {
	power, err := p.readPower(ctx, hv)
	if err != nil {
		return err
	}
	if err := p.readHistory(ctx); err != nil {
		return err
	}
	t, err := p.moves.Track(ctx, p.failover, p.cloud, p.rules.Rules)
	if err != nil {
		return err
	}
	if err := move.RequireListable(p.host, len(t.Residents())); err != nil {
		return err
	}

	p.status.HostPower, p.status.Servers = string(power), nil
	defer p.tally()
	p.rules.facts = p.facts.Get(ctx, p.cloud, t.Residents()...)
	for _, server := range t.Residents() {
		p.rules.classify(p.enter(server), server, nil)
	}
	ways := map[string]way{}
	for _, e := range p.hindered() {
		left, err := p.readLeftovers(ctx, t.Server(e.ID))
		if err != nil {
			return err
		}
		if ways[e.ID] = p.rules.wayOut(t.Server(e.ID), left); ways[e.ID].reason != "" {
			e.Block(ways[e.ID].reason, ways[e.ID].message)
		}
	}
	if p.entries().Count(hypervisorv1.ServerPending) == 0 {
		return nil
	}
	routing, err := t.Routing(ctx, p.entries())
	if err == nil {
		p.route(t, routing, ways)
	}
	return err
}

// readPower reads the node past the cache, since a host that is off is exempt from the need to recover anything.
func (p *pass) readPower(ctx context.Context, hv *hypervisorv1.Hypervisor) (baremetalv1.PowerState, error) {
	if fenceable := link.RequireFenceable(hv) == nil; !fenceable {
		return baremetalv1.PowerStateUnknown, nil
	}
	node := &baremetalv1.BareMetalNode{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: hv.Namespace, Name: hv.Spec.BareMetalNodeRef.Name}, node)
	if !apimeta.IsStatusConditionTrue(node.Status.Conditions, baremetalv1.ControllableCondition) {
		return baremetalv1.PowerStateUnknown, client.IgnoreNotFound(err)
	}
	return cmp.Or(node.Status.PowerState, baremetalv1.PowerStateUnknown), nil
}

// pointless refuses a plan that would cut the power under servers which may be running, and bring none of them back.
func (p *pass) pointless() *outcome.Outcome {
	if p.failover.Spec.Force || p.status.HostPower == string(baremetalv1.PowerStateOff) || len(p.status.Servers) == 0 || p.entries().Count(hypervisorv1.ServerPending) > 0 {
		return nil
	}
	return outcome.Stall(hypervisorv1.ReasonNothingToRecover, "%s, so the host is left as it is: restart nova-compute, deal with the servers, or force the Failover%s",
		p.describePlan(), p.entries().NameBlockers())
}

func (p *pass) describePlan() string {
	return fmt.Sprintf("%d of %d servers can be evacuated, and the BMC says %s", p.entries().Count(hypervisorv1.ServerPending), len(p.status.Servers), p.status.HostPower)
}

// dryRun reports the plan, under the reason for which the Failover would not fence if there is one. It plans again only when asked to.
func (p *pass) dryRun(ctx context.Context) error {
	if p.status.Phase == hypervisorv1.FailoverPlanned && p.status.IsStalled(p.failover.Generation) && !driver.RetryRequested(p.failover) {
		return lastOutcome(p.failover)
	}
	p.status.Phase = hypervisorv1.FailoverPending
	hv, services, err := p.readHost(ctx)
	if err != nil {
		return err
	}
	if err := p.plan(ctx, hv); err != nil {
		return err
	}
	p.status.Phase = hypervisorv1.FailoverPlanned
	if refusal := mayFence(p.failover, p.cloud.Fleet, hv, services); refusal != nil {
		return outcome.Stall(refusal.Reason, "Dry run: %s", refusal.Message)
	}
	if refusal := p.pointless(); refusal != nil {
		return outcome.Stall(refusal.Reason, "Dry run: %s", refusal.Message)
	}
	return outcome.Stall(hypervisorv1.ReasonPlanned, "Dry run: %s%s", p.describePlan(), p.entries().NameBlockers())
}
