package failover

import (
	"context"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// launch checks that the pending servers fit somewhere, and requests as many evacuations as it may.
// The check matters: an evacuation that finds no host puts its server in ERROR.
func (p *pass) launch(ctx context.Context, t *move.Tracker) error {
	if p.moving() >= int(p.failover.Spec.MaxParallel) {
		return nil
	}
	return t.Launch(ctx, p.entries(), move.Launcher{
		Limits: move.Limits{PerSource: move.Limit{Moves: p.failover.Spec.MaxParallel, Setting: "spec.maxParallel"}},
		Route: func(r move.Routing) (move.Entries, error) {
			ready := p.route(r)
			if len(ready) == 0 {
				return nil, nil
			}
			return ready, p.requireFence(ctx)
		},
		Request: func(ctx context.Context, e move.Entry) error {
			if err := p.prepare(ctx, t.Server(e.ID), cutShort(t)); err != nil {
				return err
			}
			return p.cloud.Nova.Evacuate(ctx, e.ID, e.Destination())
		},
	})
}

// route gives each pending server a destination or a blocker, and returns those that may go, in order.
func (p *pass) route(r move.Routing) (ready move.Entries) {
	for _, planned := range r.Planner.Drain(p.host, r.Options) {
		switch entry := p.entry(planned.Server); {
		case planned.Blocker == nil:
			entry.Destination, ready = planned.Destination, append(ready, move.Evacuation(entry))
		case len(entry.FailedDestinations) > 0:
			entry.FailedDestinations = nil // Nowhere else is left, so those deserve another try.
		case planned.Blocker.HardAffinity:
			move.Evacuation(entry).Block(hypervisorv1.ReasonHardAffinity, planned.Blocker.Message+": recover the host, or have its owner recreate them")
		default:
			move.Evacuation(entry).Block(hypervisorv1.ReasonNoDestination, planned.Blocker.Message+": make room, or enable another host")
		}
	}
	return ready
}

// prepare clears what would spoil a server's evacuation. A migration that was cut short holds resources on the dead
// host, and has the server hold them on a destination that it never reached; Nova would release neither.
func (p *pass) prepare(ctx context.Context, server *nova.Server, cutShort []nova.Migration) error {
	for _, migration := range cutShort {
		if migration.ServerID != server.ID || migration.Destination == "" {
			continue
		}
		for _, consumer := range []string{migration.UUID, server.ID} {
			if err := p.cloud.Nova.DeleteAllocations(ctx, consumer); err != nil {
				return err
			}
		}
	}
	if powerStates[server.VMState] == hypervisorv1.ServerPowerPaused {
		return p.cloud.Nova.ResetToError(ctx, server.ID)
	}
	return nil
}
