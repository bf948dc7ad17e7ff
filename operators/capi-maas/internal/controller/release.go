package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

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
	driver.RemoveCondition(p.machine, maasv1.SpentServersReleasedCondition) // Ready now speaks for them.
	if server == nil {
		return cmp.Or(p.giveBackAll(ctx, p.spent), p.awaitUnanswered(), p.awaitPredecessor())
	}
	p.describe(server, false)
	return p.giveBackAll(ctx, append([]maas.Server{*server}, p.spent...))
}

// tendSpent goes on releasing the spent servers of a machine that has moved on, and says when to
// look again.
func (p *machinePass) tendSpent(ctx context.Context) (delay time.Duration, again bool) {
	err := p.explain(p.giveBackAll(ctx, p.spent))
	switch result := outcome.Of(err); {
	case err == nil:
		driver.RemoveCondition(p.machine, maasv1.SpentServersReleasedCondition)
		return 0, len(p.spent) > 0 && p.machine.Status.SystemID == "" // It may be waiting for one of them.
	case apierrors.IsConflict(err):
		return p.PollInterval, true
	default:
		driver.SetCondition(p.machine, maasv1.SpentServersReleasedCondition, false, result.Reason, result.Message)
		return cmp.Or(result.RequeueAfter, p.RetryInterval), result.RequeueAfter > 0 || result.Kind == outcome.KindRetry
	}
}

// giveBackAll lets no server hold up another, and returns the outcome that is to be looked at soonest.
func (p *machinePass) giveBackAll(ctx context.Context, servers []maas.Server) error {
	var pending []error
	for _, server := range servers {
		p.watch(server)
		if err := p.giveBack(ctx, server); err != nil {
			pending = append(pending, err)
		}
	}
	if len(pending) == 0 {
		return nil
	}
	due := func(err error) time.Duration {
		if result := outcome.Of(err); result.Kind != outcome.KindRetry {
			return cmp.Or(result.RequeueAfter, math.MaxInt64)
		}
		return 0
	}
	return slices.MinFunc(pending, func(a, b error) int { return cmp.Compare(due(a), due(b)) })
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
	asked := p.requested(maasv1.OperationRelease, server.SystemID)
	delay := p.delay(asked, 0)
	switch status := server.Status; {
	case status.In(maas.StatusReleasing, maas.StatusDiskErasing):
		return p.releasing(server)
	case status.Leaving():
		return outcome.Stall(maasv1.ReasonReleaseFailed, "%s is in the state %q (%s): mend it and release it in MAAS", server.Hostname, server.StatusName, causeOf(asked, server))
	case status.Rescue():
		return outcome.Stall(maasv1.ReasonRescueMode, "%s is in the state %q, so it is not released: exit rescue mode in MAAS", server.Hostname, server.StatusName)
	case server.Locked:
		return outcome.Stall(maasv1.ReasonLocked, "%s is locked, so it cannot be released: unlock it in MAAS", server.Hostname)
	case status == maas.StatusBroken:
		return p.leaveBroken(ctx, server)
	case !status.In(maas.StatusAllocated, maas.StatusDeploying, maas.StatusDeployed, maas.StatusFailedDeployment):
		return outcome.Stall(maasv1.ReasonUnexpectedState, "%s cannot be released in the state %q: end that in MAAS", server.Hostname, server.StatusName)
	case delay > 0:
		return fellBack(asked, server).After(delay)
	default:
		return p.release(ctx, server)
	}
}

func (p *machinePass) releasing(server maas.Server) *outcome.Outcome {
	if asked := p.requested(maasv1.OperationRelease, server.SystemID); asked.Count > 1 {
		return fellBack(asked, server)
	}
	return outcome.Wait(maasv1.ReasonReleasing, "MAAS is taking %s back: %s", server.Hostname, server.StatusName)
}

// fellBack reports a release that MAAS undid, as it does when it cannot power the server off.
func fellBack(asked maasv1.ServerRequest, server maas.Server) *outcome.Outcome {
	return outcome.Stall(maasv1.ReasonReleaseFailed, "MAAS could not release %s (%s), and is asked again less and less often: mend its BMC or its rack controller",
		server.Hostname, causeOf(asked, server))
}

func (p *machinePass) release(ctx context.Context, server maas.Server) error {
	erasure := p.claim.Erasure(server)
	if err := p.requireErasure(ctx, server, erasure); err != nil {
		return err
	}
	if err := p.confirmHold(ctx, server); err != nil {
		return err
	}
	released, err := p.api.Release(ctx, server.SystemID, erasure, "By MaasMachine "+client.ObjectKeyFromObject(p.machine).String())
	p.count(maasv1.OperationRelease, server.SystemID, err)
	switch {
	case maas.OfServer(err): // Only the server's state tells what came of it.
		return p.releasing(server).After(p.PollInterval)
	case err != nil || released.Owner == "":
		return wrap(err, "releasing %s", server.Hostname)
	case released.SystemID == p.machine.Status.SystemID:
		p.describe(&released, false)
	}
	p.watch(released)
	return p.releasing(released)
}

func (p *machinePass) requireErasure(ctx context.Context, server maas.Server, erasure maas.Erasure) error {
	if !erasure.Erase || erasure.Quick {
		return nil
	}
	switch forced, err := p.api.ForcesQuickErase(ctx); {
	case errors.Is(err, maas.ErrNotMAAS): // A gateway in front of MAAS may not pass the question on.
		return nil
	case err != nil || !forced:
		return wrap(err, "reading MAAS's erase settings")
	default:
		return p.refused(maasv1.ReasonEraseOverridden, "MAAS is set to erase quickly at every release, which would leave the data on %s: "+
			"switch off disk_erase_with_quick_erase in MAAS, or set spec.eraseOnRelease to Quick", server.Hostname)
	}
}

// confirmHold reads the object and then the server once more, since MAAS has no conditional
// release. The write must follow at once.
func (p *machinePass) confirmHold(ctx context.Context, server maas.Server) error {
	if err := p.confirm(ctx, p.machine); err != nil {
		return err
	}
	var latest []maas.Server
	var err error
	if p.claim.Marked(server) {
		latest = make([]maas.Server, 1)
		latest[0], err = p.api.Server(ctx, server.SystemID)
	} else {
		latest, err = p.api.AllocatedTo(ctx, p.claim.Token)
	}
	unchanged := func(s maas.Server) bool {
		return s.SystemID == server.SystemID && s.Status == server.Status && maps.Equal(s.Annotations, server.Annotations)
	}
	if err != nil || slices.ContainsFunc(latest, unchanged) {
		return wrap(err, "reading %s again", server.Hostname)
	}
	return outcome.Wait(maasv1.ReasonReleasing, "%s has just changed in MAAS, and is read again", server.Hostname).After(p.PollInterval)
}

// leaveBroken gives a server up without a release, which would make it Ready for the next machine.
func (p *machinePass) leaveBroken(ctx context.Context, server maas.Server) error {
	if p.claim.Marked(server) {
		if err := p.confirmHold(ctx, server); err != nil {
			return err
		}
		// The conflict is that of an administrator who is not the owner, and so may not.
		if _, err := p.api.Annotate(ctx, server.SystemID, claim.NoMarks()); err != nil && !errors.Is(err, maas.ErrConflict) {
			return wrap(err, "taking the token off %s", server.Hostname)
		}
	}
	p.recorder.Eventf(p.machine, nil, corev1.EventTypeWarning, maasv1.ReasonLeftBroken, "Release",
		"%s is marked broken, so it is neither released nor erased: mend it, then release it with erasing in MAAS", server.Hostname)
	return nil
}
