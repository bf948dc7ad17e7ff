package eviction

import (
	"context"
	"errors"
	"fmt"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// launch plans the pending servers, and requests every move that the Fleet's limits allow.
func (d *drain) launch(ctx context.Context, t *move.Tracker) error {
	limits := d.cloud.Fleet.Spec.Limits
	return t.Launch(ctx, d.entries(), move.Launcher{
		Limits: move.Limits{
			PerSource:      move.Limit{Moves: limits.MovesPerSource, Setting: "the Fleet's limits.movesPerSource"},
			PerDestination: move.Limit{Moves: limits.MovesPerDestination, Setting: "the Fleet's limits.movesPerDestination"},
			PerFleet:       move.Limit{Moves: limits.MovesPerFleet, Setting: "the Fleet's limits.movesPerFleet"},
		},
		Route: func(r move.Routing) (move.Entries, error) {
			return proveColdFirst(d.status.Servers, d.route(t, r)), nil
		},
		Request: func(ctx context.Context, e move.Entry) error { return d.request(ctx, t, d.entry(e.ID)) },
	})
}

func (d *drain) request(ctx context.Context, t *move.Tracker, entry *hypervisorv1.ServerMove) error {
	switch unchanged, err := d.prepare(ctx, t, entry); {
	case err != nil:
		return fmt.Errorf("%w: %w", move.ErrNotRequested, err)
	case !unchanged:
		return move.ErrServerChanged
	case entry.Method == hypervisorv1.MoveLive:
		return d.cloud.Nova.LiveMigrate(ctx, entry.ID, entry.Destination)
	default:
		return d.cloud.Nova.ColdMigrate(ctx, entry.ID, entry.Destination) // Nova itself stops a running server, and starts it again.
	}
}

// prepare reports whether a fresh reading leads to the same method. Nova would restart a server that its
// owner has just started, and unplug a port that was just attached.
func (d *drain) prepare(ctx context.Context, t *move.Tracker, entry *hypervisorv1.ServerMove) (unchanged bool, err error) {
	planned := t.Server(entry.ID)
	facts := d.factsOf(ctx, t, true, planned)[entry.ID]
	if record := t.Newest(entry.ID); mayHaveLeftovers(record) {
		if err := d.cloud.Nova.RevertAllocations(ctx, record.UUID, entry.ID); err != nil {
			return false, err
		}
	}
	server, err := d.cloud.Nova.Server(ctx, entry.ID)
	if errors.Is(err, nova.ErrNotFound) {
		return false, nil
	}
	choice := d.rules.choose(entry, &server, facts, entry.Method == hypervisorv1.MoveStopAndMove)
	return server.Host == d.host && slices.Equal(server.VolumeIDs, planned.VolumeIDs) && choice.Method == entry.Method, err
}
