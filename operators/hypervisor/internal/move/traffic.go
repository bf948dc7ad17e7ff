package move

import (
	"slices"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// Limit caps a number of moves at once. The zero value is no limit.
type Limit struct {
	Moves int32
	// Setting names the field that sets it, for the message of a server that has to wait.
	Setting string
}

func (l Limit) reached(moves int) bool { return l.Moves > 0 && moves >= int(l.Moves) }

// Limits say when an owner may start another move. They count every move in the Fleet, whoever started it.
type Limits struct{ PerSource, PerDestination, PerFleet Limit }

// traffic is every move under way in a Fleet.
type traffic struct {
	// moves are keyed by server ID.
	moves map[string]activeMove
	// groupOf maps a server's ID to its group's.
	groupOf map[string]string
	// busyGroups have a member on the move. Nova's scheduler does not see where that is going, so the others wait.
	busyGroups map[string]bool
}

type activeMove struct {
	source, destination string
	// claimed is set once Placement counts the server on its destination.
	claimed bool
}

// recorded are the entries of one owner.
type recorded struct {
	host    string
	entries Entries
}

// traffic joins what the owners have recorded, which Nova may not show yet, with Nova's own records.
func (v *view) traffic(owners []recorded) *traffic {
	t := &traffic{moves: map[string]activeMove{}, groupOf: map[string]string{}, busyGroups: map[string]bool{}}
	for _, owner := range owners {
		for _, e := range owner.entries.InFlight() {
			if v.underway(owner.host, e) {
				t.moves[e.ID] = activeMove{source: owner.host, destination: e.Destination(), claimed: claimed(e.Attempt().Step)}
			}
		}
	}
	for id, record := range v.recent {
		_, known := t.moves[id]
		if v.advancing(record) && (record.Destination != "" || !known) {
			t.moves[id] = activeMove{source: record.Source, destination: record.Destination, claimed: claimed(record.Status)}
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

func claimed(step string) bool { return step != "" && step != nova.MigrationAccepted }

// underway reports whether a recorded attempt still takes up a place.
func (v *view) underway(host string, e Entry) bool {
	switch record := e.Record(v.recent[e.ID]); {
	case e.Attempt().Step == StepArrived, record != nil && record.Source == host && !record.InProgress():
		return false
	case e.kind() == evacuation:
		return !e.Outcome().Stuck() // One that hangs must not keep the host's other servers down.
	default:
		return !v.down(host)
	}
}

// advancing is false for a resize that awaits its owner, perhaps for days, for a migration whose source has died,
// and for a move that ended with its server in ERROR, whatever its record says.
func (v *view) advancing(record *nova.Migration) bool {
	if server := v.fresh[record.ServerID]; server != nil && attemptFailed(record, server) {
		return false
	}
	return record.InProgress() && record.Status != nova.MigrationFinished && (record.Type == nova.TypeEvacuation || !v.down(record.Source))
}

// longQueued catches a migration whose record has not changed lately.
func (v *view) longQueued(id string) bool {
	server := v.fresh[id]
	if server == nil && v.recent[id] == nil {
		server = v.cloud.Servers[id]
	}
	return server != nil && (server.Status == nova.StatusMigrating || server.Status == nova.StatusResize) && !v.down(server.Host)
}

func (v *view) down(name string) bool {
	host := v.cloud.Hosts[name]
	return host != nil && !host.Up && !host.CellDown
}

// admit enters a move if the limits allow it, and else says what it waits for.
func (t *traffic) admit(id, source, destination string, limits Limits) (obstacle string) {
	var from, to int
	for _, active := range t.moves {
		if active.source == source {
			from++
		}
		if active.destination == destination && (destination != SchedulersChoice || active.source == source) {
			to++
		}
	}
	group, grouped := t.groupOf[id]
	switch {
	case grouped && t.busyGroups[group]:
		return "another member of its server group is moving"
	case limits.PerSource.reached(from):
		return limits.PerSource.Setting + " is reached"
	case limits.PerFleet.reached(len(t.moves)):
		return limits.PerFleet.Setting + " is reached"
	case limits.PerDestination != Limit{} && destination == SchedulersChoice && to > 0:
		return "Nova's scheduler is placing another server"
	case limits.PerDestination.reached(to):
		return limits.PerDestination.Setting + " is reached"
	}
	t.moves[id] = activeMove{source: source, destination: destination}
	if grouped {
		t.busyGroups[group] = true
	}
	return ""
}
