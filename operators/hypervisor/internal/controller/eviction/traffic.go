package eviction

import (
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// traffic is every move under way in a Fleet, whoever started it.
type traffic struct {
	// moves are keyed by server ID.
	moves map[string]journey
	// groupOf maps a server's ID to its group's.
	groupOf map[string]string
	// busyGroups have a member on the move.
	busyGroups map[string]bool
}

type journey struct {
	source, destination string
	// claimed is set once Placement counts the server on its destination.
	claimed bool
}

// traffic joins what the Evictions have recorded, which Nova may not show yet, with Nova's own records.
func (v *view) traffic(evictions []*hypervisorv1.EvictionStatus) *traffic {
	t := &traffic{moves: map[string]journey{}, groupOf: map[string]string{}, busyGroups: map[string]bool{}}
	for _, status := range evictions {
		for i := range status.Servers {
			move := &status.Servers[i]
			if move.Attempt == nil {
				continue
			}
			record := recordOf(move, v.recent[move.ID])
			if record == nil || record.Source != status.Host || record.InProgress() {
				t.moves[move.ID] = journey{source: status.Host, destination: move.Destination, claimed: move.Attempt.Step != ""}
			}
		}
	}
	for id, record := range v.recent {
		// A resize that awaits its owner may do so for days, and moves nothing.
		if record.InProgress() && record.Status != nova.MigrationFinished && (record.Destination != "" || t.moves[id] == journey{}) {
			t.moves[id] = journey{source: record.Source, destination: record.Destination, claimed: true}
		}
	}
	for _, group := range v.groups {
		for _, id := range group.Members {
			t.groupOf[id] = group.ID
		}
		t.busyGroups[group.ID] = slices.ContainsFunc(group.Members, func(id string) bool {
			_, moving := t.moves[id]
			return moving || v.longQueued(id)
		})
	}
	return t
}

// longQueued catches a move whose record has not changed lately.
func (v *view) longQueued(id string) bool {
	server := v.fresh[id]
	if server == nil && v.recent[id] == nil {
		server = v.cloud.Servers[id]
	}
	return server != nil && (server.Status == nova.StatusMigrating || server.Status == nova.StatusResize)
}

// admit enters a move if the limits allow it, and else says what it waits for.
func (t *traffic) admit(id, source, destination string, limits hypervisorv1.FleetLimits) (obstacle string) {
	var from, to int32
	for _, move := range t.moves {
		if move.source == source {
			from++
		}
		if move.destination == destination && (destination != schedulersChoice || move.source == source) {
			to++
		}
	}
	group, grouped := t.groupOf[id]
	switch {
	case grouped && t.busyGroups[group]:
		return "another member of its server group is moving"
	case from >= limits.MovesPerSource:
		return "the Fleet's limits.movesPerSource is reached"
	case len(t.moves) >= int(limits.MovesPerFleet):
		return "the Fleet's limits.movesPerFleet is reached"
	case destination == schedulersChoice && to > 0:
		return "Nova's scheduler is placing another server"
	case to >= limits.MovesPerDestination:
		return "the Fleet's limits.movesPerDestination is reached"
	}
	t.moves[id] = journey{source: source, destination: destination}
	if grouped {
		t.busyGroups[group] = true
	}
	return ""
}
