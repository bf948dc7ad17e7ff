package eviction

import (
	"context"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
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
		Route:   func(r move.Routing) (move.Entries, error) { return d.route(r), nil },
		Request: d.request,
	})
}

func (d *drain) request(ctx context.Context, e move.Entry) error {
	if d.entry(e.ID).Method == hypervisorv1.MoveLive {
		return d.cloud.Nova.LiveMigrate(ctx, e.ID, e.Destination())
	}
	return d.cloud.Nova.ColdMigrate(ctx, e.ID, e.Destination()) // Nova itself stops a running server, and starts it again.
}
