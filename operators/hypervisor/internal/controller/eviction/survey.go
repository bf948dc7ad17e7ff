package eviction

import (
	"cmp"
	"context"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

func (d *drain) track(ctx context.Context) (*move.Tracker, error) {
	return d.moves.Track(ctx, d.eviction, d.cloud, d.rules.Rules)
}

func (d *drain) entries() move.Entries { return move.Migrations(d.status.Servers) }

func (d *drain) entry(id string) *hypervisorv1.ServerMove {
	return &d.status.Servers[slices.IndexFunc(d.status.Servers, func(entry hypervisorv1.ServerMove) bool { return entry.ID == id })]
}

func (d *drain) tally() { d.status.Progress, d.status.Blockers = d.entries().Tally() }

// enroll gives an entry to each server that is on the host, or still tied to it by an unconfirmed move.
func (d *drain) enroll(t *move.Tracker) {
	known := map[string]bool{}
	for _, entry := range d.status.Servers {
		known[entry.ID] = true
	}
	add := func(id string) {
		if !known[id] {
			known[id] = true
			d.status.Servers = append(d.status.Servers, hypervisorv1.ServerMove{ID: id, Outcome: hypervisorv1.ServerPending})
		}
	}
	for _, server := range t.Residents() {
		add(server.ID)
	}
	for _, record := range t.Records {
		if t.Newest(record.ServerID).Status == nova.MigrationFinished {
			add(record.ServerID)
		}
	}
	slices.SortFunc(d.status.Servers, func(a, b hypervisorv1.ServerMove) int { return cmp.Compare(a.ID, b.ID) })
}

// update brings every server's entry up to date.
func (d *drain) update(ctx context.Context, t *move.Tracker) error {
	d.enroll(t)
	for i := range d.status.Servers {
		d.rules.adoptMove(&d.status.Servers[i], t.Newest(d.status.Servers[i].ID))
	}
	return t.Follow(ctx, d.entries(), func(i int, stage move.Stage, seen move.Observation) error {
		d.rules.assess(&d.status.Servers[i], stage, seen)
		return nil
	})
}
