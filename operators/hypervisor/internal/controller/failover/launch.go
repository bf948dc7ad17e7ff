package failover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// launch checks that the pending servers fit somewhere, and requests as many evacuations as it may.
// The check matters: an evacuation that finds no host puts its server in ERROR.
func (p *pass) launch(ctx context.Context, t *move.Tracker) error {
	if p.moving() >= int(p.failover.Spec.MaxParallel) {
		return nil
	}
	ways, err := p.clearWays(ctx, t)
	if err != nil {
		return err
	}
	return t.Launch(ctx, p.entries(), move.Launcher{
		Limits: move.Limits{PerSource: move.Limit{Moves: p.failover.Spec.MaxParallel, Setting: "spec.maxParallel"}},
		Route: func(r move.Routing) (move.Entries, error) {
			ready := p.route(t, r, ways)
			if len(ready) == 0 {
				return nil, nil
			}
			return ready, p.requireFence(ctx)
		},
		Request: func(ctx context.Context, e move.Entry) error { return p.request(ctx, t.Server(e.ID), e.Destination()) },
	})
}

// route gives each pending server a destination or a blocker, and returns those that may go, in order.
func (p *pass) route(t *move.Tracker, r move.Routing, ways map[string]way) (ready move.Entries) {
	for i := range p.status.Servers {
		entry := &p.status.Servers[i]
		switch w, pending := ways[entry.ID], entry.Outcome == hypervisorv1.ServerPending; {
		case pending && w.only != "":
			// Its migration still has room booked there.
			entry.Destination, r.Options.Stay[entry.ID], ready = w.only, true, append(ready, move.Evacuation(entry))
		case pending:
			r.Options.Avoid[entry.ID] = slices.Concat(entry.FailedDestinations, w.avoid, p.rules.withoutItsDisks(t.Server(entry.ID), r.Cloud.Hosts))
		case entry.Outcome == hypervisorv1.ServerMoving && entry.Destination == move.SchedulersChoice:
			r.Options.Stay[entry.ID] = false // It needs room too, though Nova has yet to say where.
		}
	}
	moves := r.Planner.Drain(p.host, r.Options)
	scarce := tight(moves, func(host string) plan.Resources { return r.Cloud.Hosts[host].Free },
		func(id string) plan.Resources { return cloud.ModelServer(t.Server(id), "").Needs })
	for _, planned := range moves {
		entry, avoid := p.entry(planned.Server), ways[planned.Server].avoid
		confined := len(p.rules.withoutItsDisks(t.Server(entry.ID), r.Cloud.Hosts)) > 0
		switch e := move.Evacuation(entry); {
		case entry.Outcome != hypervisorv1.ServerPending:
		case planned.Blocker == nil:
			// Ports that are plugged somewhere need care if the server goes there, so we must know.
			mustKnow := scarce || len(p.rules.history.pluggedOn(entry.ID)) > 0
			if entry.Destination, ready = move.SchedulersChoice, append(ready, e); len(avoid) > 0 || confined || namesHost(entry, t.Newest(entry.ID), mustKnow) {
				entry.Destination = planned.Destination
			}
		case len(entry.FailedDestinations) > 0:
			entry.FailedDestinations = nil // Nowhere else is left, so those deserve another try.
		case planned.Blocker.HardAffinity:
			e.Block(hypervisorv1.ReasonHardAffinity, planned.Blocker.Message+": recover the host, or have its owner recreate them")
		case len(avoid) > 0:
			e.Block(hypervisorv1.ReasonNoDestination, fmt.Sprintf("an unfinished migration left port bindings or disks on %s, and %s: make room, or enable another host; "+
				"or remove those, and add its ID to spec.consent.cleanedUp", strings.Join(avoid, " and "), planned.Blocker.Message))
		case confined:
			e.Block(hypervisorv1.ReasonNoDestination, "only the hosts that share its storage will do, and "+planned.Blocker.Message+": make room on one of them")
		default:
			e.Block(hypervisorv1.ReasonNoDestination, planned.Blocker.Message+": make room, or enable another host")
		}
	}
	return ready
}

// namesHost reports whether to ask for the plan's host. Nova's scheduler knows cells, aggregates, NUMA and devices, so
// it chooses as a rule. But it would choose again a host that has just failed, and it does not pack a host's servers.
func namesHost(entry *hypervisorv1.ServerEvacuation, last *nova.Migration, atFirst bool) bool {
	if entry.Attempts == 0 || last == nil {
		return atFirst
	}
	return last.Status == nova.MigrationFailed
}

// tight reports whether a plan leaves none of its hosts with room for its largest server.
func tight(moves []plan.Move, free, needs func(name string) plan.Resources) bool {
	classes := []string{nova.ClassVCPU, nova.ClassMemory, nova.ClassDisk}
	left, largest := map[string]plan.Resources{}, plan.Resources{}
	for _, planned := range moves {
		if planned.Blocker != nil {
			continue
		}
		room, seen := left[planned.Destination]
		if !seen {
			room = free(planned.Destination)
		}
		for _, class := range classes {
			amount := needs(planned.Server).Amount(class)
			room, largest = room.With(class, room.Amount(class)-amount), largest.With(class, max(largest.Amount(class), amount))
		}
		left[planned.Destination] = room
	}
	for _, room := range left {
		if !slices.ContainsFunc(classes, func(class string) bool { return largest.Amount(class) > max(room.Amount(class), 0) }) {
			return false
		}
	}
	return true
}

// request asks for one evacuation. A paused server must be declared broken first, which cannot be undone.
// Nova checks the state last, so that is done only once Nova has nothing else against it.
func (p *pass) request(ctx context.Context, server *nova.Server, destination string) error {
	if err := p.restoreAllocations(ctx, server.ID); err != nil {
		return err
	}
	if slices.Contains(p.rules.history.pluggedOn(server.ID), destination) {
		if err := p.bringPortsUp(ctx, server.ID, destination); err != nil {
			log.FromContext(ctx).Info("Evacuating a server whose ports are not up on its destination", "server", server.ID, "cause", err)
		}
	}
	err := p.cloud.Nova.Evacuate(ctx, server.ID, destination)
	if !errors.Is(err, nova.ErrConflict) || !strings.Contains(err.Error(), "vm_state paused") {
		return err
	}
	if err := p.cloud.Nova.ResetToError(ctx, server.ID); err != nil {
		return err
	}
	return p.cloud.Nova.Evacuate(ctx, server.ID, destination)
}
