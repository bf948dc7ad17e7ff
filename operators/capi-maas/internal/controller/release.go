package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/outcome"
)

var erasures = map[maasv1.EraseMode]maas.Erasure{
	maasv1.EraseQuick:  {Erase: true, Quick: true},
	maasv1.EraseSecure: {Erase: true, Secure: true},
	maasv1.EraseFull:   {Erase: true},
}

// finalize returns nil once MAAS shows the token on no server.
func (p *machinePass) finalize(ctx context.Context) error {
	server, err := p.observe(ctx)
	if refusal := outcome.Of(err); refusal.Reason == maasv1.ReasonAdoptionRefused && !errors.Is(err, errUnproven) {
		p.recorder.Eventf(p.machine, nil, corev1.EventTypeWarning, refusal.Reason, "Release", "%s", refusal.Message)
		return nil
	}
	if err != nil {
		return err
	}
	if server == nil {
		return cmp.Or(p.awaitUnanswered(), p.awaitPredecessor())
	}
	p.describe(server, false)
	return p.giveBack(ctx, *server)
}

// awaitPredecessor allows for an allocation that the provider's last process sent, and died
// before it could note.
func (p *machinePass) awaitPredecessor() error {
	allocating := p.claim.Published == "" && p.machine.Status.SystemID == "" && !p.claim.Exhausted()
	start := p.activeSince()
	// A creation time has only whole seconds.
	if allocating && start.Sub(p.machine.CreationTimestamp.Time) > 2*time.Second && time.Since(start) < p.SettleTime {
		return p.unanswered(start)
	}
	return nil
}

// giveBack releases a server of ours, and returns nil only when MAAS has finished doing so.
func (p *machinePass) giveBack(ctx context.Context, server maas.Server) error {
	switch status := server.Status; {
	case status.In(maas.StatusReleasing, maas.StatusDiskErasing):
		return outcome.Wait(maasv1.ReasonReleasing, "MAAS is taking %s back: %s", server.Hostname, server.StatusName)
	case status.Leaving():
		return outcome.Stall(maasv1.ReasonReleaseFailed, "%s is in the state %q: mend it and release it in MAAS", server.Hostname, server.StatusName)
	case status.Rescue():
		return outcome.Stall(maasv1.ReasonRescueMode, "%s is in the state %q, so it is not released: exit rescue mode in MAAS", server.Hostname, server.StatusName)
	case server.Locked:
		return outcome.Stall(maasv1.ReasonLocked, "%s is locked, so it cannot be released: unlock it in MAAS", server.Hostname)
	case !status.In(maas.StatusAllocated, maas.StatusDeploying, maas.StatusDeployed, maas.StatusFailedDeployment, maas.StatusBroken):
		return outcome.Stall(maasv1.ReasonUnexpectedState, "%s cannot be released in the state %q: end that in MAAS", server.Hostname, server.StatusName)
	}

	released, err := p.release(ctx, server, erasures[p.machine.Spec.EraseOnRelease])
	switch {
	case err != nil:
		return err
	case released.Owner == "":
		return nil
	}
	p.describe(&released, false)
	return outcome.Wait(maasv1.ReasonReleasing, "MAAS is taking %s back: %s", released.Hostname, released.StatusName)
}

func (p *machinePass) release(ctx context.Context, server maas.Server, erasure maas.Erasure) (maas.Server, error) {
	if err := p.confirm(ctx, p.machine); err != nil {
		return server, err
	}
	released, err := p.api.Release(ctx, server.SystemID, erasure, "By MaasMachine "+client.ObjectKeyFromObject(p.machine).String())
	return released, wrap(err, "releasing %s", server.Hostname)
}
