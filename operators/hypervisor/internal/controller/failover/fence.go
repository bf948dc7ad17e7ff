package failover

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/child"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/fenceable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/request"
)

const (
	// fenceLifetime is how long the BMC's word that the host is off permits evacuations.
	fenceLifetime = 5 * time.Minute
	// powerRetry is the pause before a failed PowerAction is made again.
	powerRetry = time.Minute
)

// begin takes the host, once everything says that it may be fenced.
func (p *pass) begin(ctx context.Context) error {
	hv, err := p.hypervisor(ctx)
	if err != nil {
		return err
	}
	services, err := p.cloud.Nova.Services(ctx, "")
	if err != nil {
		return err
	}
	if err := mayFence(p.failover, p.cloud.Fleet, hv, services); err != nil {
		if hold.By(hold.Of(p.cloud.Fleet, p.host), p.holder) {
			return errors.Join(p.release(ctx, p.failover), err.After(p.tick))
		}
		return err.After(p.tick)
	}
	if err := p.holds.Acquire(ctx, p.cloud.Fleet, hold.Request{Host: p.host, Holder: p.holder}); err != nil {
		return err
	}
	// The time is stored first, so that a stamp without it means a lost status.
	p.status.StartTime, p.status.BareMetalNode = new(metav1.Now()), hv.Spec.BareMetalNodeRef.Name
	if err := driver.Save(ctx); err != nil {
		return err
	}
	if err := request.Start(ctx, p.failover, startBefore(p.failover), p.rules.Now); err != nil {
		return err
	}
	p.status.Phase = hypervisorv1.FailoverFencing
	if p.failover.Spec.Recover {
		// Nothing will be evacuated, and a host that is only forced down may be running servers.
		p.status.Phase = hypervisorv1.FailoverEvacuating
	}
	return driver.Save(ctx)
}

func mayFence(f *hypervisorv1.Failover, fleet *hypervisorv1.Fleet, hv *hypervisorv1.Hypervisor, services []nova.Service) *outcome.Outcome {
	_, latched := fleet.Annotations[hypervisorv1.FailoverLatchAnnotation]
	own := slices.IndexFunc(services, func(s nova.Service) bool { return s.Host == f.Status.Host && s.ID != "" })
	switch unfenceable := fenceable.Require(hv); {
	case fleet.Spec.Failover.Mode == hypervisorv1.FailoverModeExternal:
		return outcome.Stall(hypervisorv1.ReasonExternalFailover, "Fleet %q leaves fencing to another system: change its spec.failover.mode", fleet.Name)
	case f.Labels[hypervisorv1.AutomaticLabel] != "" && (latched || fleet.Spec.Failover.Mode != hypervisorv1.FailoverModeAutomatic):
		return outcome.Stall(hypervisorv1.ReasonLatched, "Automatic failover is now off in Fleet %q: create a Failover by hand if the host is dead", fleet.Name)
	case unfenceable != nil:
		return new(outcome.Of(unfenceable))
	case slices.ContainsFunc(services, func(s nova.Service) bool { return s.Host == f.Status.Host && s.CellDown }):
		return outcome.Wait(hypervisorv1.ReasonCellDown, "Nova cannot tell whether %s is up, because the database of its cell does not answer: repair that database", f.Status.Host)
	case own < 0:
		return outcome.Wait(hypervisorv1.ReasonHostMissing, "Nova shows no compute service on %s", f.Status.Host)
	case services[own].ID != hv.Status.ServiceID:
		return outcome.Wait(hypervisorv1.ReasonHostMissing, "The %s that Nova shows is not the host of Hypervisor %q: see kubectl describe hypervisor %[2]s", f.Status.Host, hv.Name)
	case f.Spec.Force:
		return nil
	case services[own].Up:
		return outcome.Wait(hypervisorv1.ReasonHostUp, "Nova still hears from %s: drain it instead, or set spec.force to cut its power all the same", f.Status.Host)
	case !slices.ContainsFunc(services, func(s nova.Service) bool { return s.Up }):
		return outcome.Wait(hypervisorv1.ReasonNoHostUp, "Nova hears from no host at all, so the servers of %s may well be running: check its message broker", f.Status.Host)
	default:
		return nil
	}
}

// fence cuts the host's power. If that fails, so does the Failover.
func (p *pass) fence(ctx context.Context) error {
	action := &baremetalv1.PowerAction{ObjectMeta: p.children.Meta("fence")}
	found, err := p.children.Find(ctx, action)
	if err != nil {
		return err
	}
	if !child.Started(action) && action.Status.CompletionTime == nil {
		if err := p.stillDead(ctx, action, found); err != nil {
			return err
		}
	}
	switch {
	case !found:
		return p.submit(ctx, action, baremetalv1.ActionFence, hypervisorv1.ReasonFencing)
	case action.Status.Phase == baremetalv1.PowerActionSucceeded && action.Status.OffTime != nil:
		p.status.Phase, p.status.FenceTime = hypervisorv1.FailoverEvacuating, action.Status.OffTime
		return driver.Save(ctx)
	case action.Status.CompletionTime == nil:
		return p.wait(hypervisorv1.ReasonFencing, "Fencing %s: %s", p.host, child.Ready(action).Message)
	}
	if child.Started(action) {
		if err := p.liftFailedFence(ctx); err != nil {
			return err
		}
	}
	return p.fail(ctx, p.failover, outcome.Stall(hypervisorv1.ReasonFenceFailed,
		"The BMC did not confirm that %s is off, so nothing is evacuated (%s): repair that, then create another Failover", p.host, child.Ready(action).Message))
}

// liftFailedFence removes a latch that would cut the host's power at some later time, when it may be back
// at work. On a host that is forced down the latch stays: an earlier Failover may rely on it.
func (p *pass) liftFailedFence(ctx context.Context) error {
	service, err := p.cloud.Nova.Service(ctx, p.host)
	if err != nil || service.ForcedDown {
		return err
	}
	if _, err := p.power(ctx, "unfence", baremetalv1.ActionUnfence, hypervisorv1.ReasonFenceFailed, hypervisorv1.ReasonFenceFailed); err != nil {
		return errors.Join(p.keepTenantsOff(ctx), err)
	}
	return hold.Enable(ctx, p.cloud.Nova, p.failover.Namespace, p.host, p.holder)
}

// stillDead calls off a fence that has not begun, if the host has come back meanwhile.
func (p *pass) stillDead(ctx context.Context, action *baremetalv1.PowerAction, requested bool) error {
	service, err := p.cloud.Nova.Service(ctx, p.host)
	if err != nil || !service.Up || p.failover.Spec.Force {
		return err
	}
	if requested {
		if err := p.children.Withdraw(ctx, action); err != nil {
			return err
		}
	}
	return p.fail(ctx, p.failover, outcome.Stall(hypervisorv1.ReasonHostUp, "Host %s came back before it was fenced, and was left alone: delete this Failover", p.host))
}

// requireFence returns nil only if the node is still fenced, and its BMC has lately confirmed that it is off.
func (p *pass) requireFence(ctx context.Context) error {
	node := &baremetalv1.BareMetalNode{}
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.failover.Namespace, Name: p.status.BareMetalNode}, node); client.IgnoreNotFound(err) != nil {
		return err
	}
	if _, fenced := node.Annotations[baremetalv1.FenceAnnotation]; !fenced {
		return outcome.Stall(hypervisorv1.ReasonFenceLost,
			"BareMetalNode %q is no longer fenced, so the servers of %s may be running: set spec.recover, or fence it again", p.status.BareMetalNode, p.host).After(lookAgain)
	}
	if node.Status.PowerState == baremetalv1.PowerStateOn {
		return p.wait(hypervisorv1.ReasonFencing, "BareMetalNode %q is fenced, but its BMC shows it on", node.Name)
	}
	for time.Since(p.status.FenceTime.Time) > fenceLifetime {
		name := "fence-" + strconv.FormatInt(p.status.FenceTime.Unix(), 10)
		action, err := p.power(ctx, name, baremetalv1.ActionFence, hypervisorv1.ReasonFencing, hypervisorv1.ReasonFenceFailed)
		if err != nil {
			return err
		}
		if action.Status.OffTime == nil || !p.status.FenceTime.Before(action.Status.OffTime) {
			return outcome.Stall(hypervisorv1.ReasonFenceFailed, "PowerAction %q has no new reading of the power: delete it", action.Name)
		}
		p.status.FenceTime = action.Status.OffTime
	}
	return nil
}

// power returns a PowerAction once it has succeeded. One that fails is made again.
func (p *pass) power(ctx context.Context, name string, change baremetalv1.Action, waiting, failing string) (*baremetalv1.PowerAction, error) {
	action := &baremetalv1.PowerAction{ObjectMeta: p.children.Meta(name)}
	found, err := p.children.Find(ctx, action)
	switch status := action.Status; {
	case err != nil:
		return nil, err
	case !found:
		return nil, p.submit(ctx, action, change, waiting)
	case status.Phase == baremetalv1.PowerActionSucceeded:
		return action, nil
	case status.CompletionTime == nil:
		return nil, p.wait(waiting, "%s of %s: %s", change, p.host, child.Ready(action).Message)
	case time.Since(status.CompletionTime.Time) > powerRetry || driver.RetryRequested(p.failover):
		if err := p.children.Withdraw(ctx, action); err != nil {
			return nil, err
		}
	}
	return nil, outcome.Stall(failing, "%s of %s failed, and is tried again each minute: %s", change, p.host, child.Ready(action).Message).After(lookAgain)
}

// submit makes a PowerAction, and returns the Wait for it.
func (p *pass) submit(ctx context.Context, action *baremetalv1.PowerAction, change baremetalv1.Action, waiting string) error {
	hv, err := p.hypervisor(ctx)
	if err != nil {
		return err
	}
	if ref := hv.Spec.BareMetalNodeRef; ref == nil || ref.Name != p.status.BareMetalNode {
		return outcome.Stall(hypervisorv1.ReasonNotFenceable,
			"Hypervisor %q no longer refers to BareMetalNode %q, which this Failover fences: change it back", hv.Name, p.status.BareMetalNode).After(lookAgain)
	}
	if err := p.holds.Acquire(ctx, p.cloud.Fleet, hold.Request{Host: p.host, Holder: p.holder}); err != nil {
		return err
	}
	action.Spec = child.Power(hv, change)
	if err := p.children.Create(ctx, action); err != nil {
		return err
	}
	return p.wait(waiting, "%s of %s is requested", change, p.host)
}
