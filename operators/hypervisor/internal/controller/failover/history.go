package failover

import (
	"cmp"
	"slices"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// migrationPostCopy is a live migration whose guest runs on the destination, and still fetches memory from the source.
const migrationPostCopy = "running (post-copy)"

// history is Nova's record of the moves from and to one host.
type history struct {
	host string
	// byServer has each server's moves, newest first.
	byServer map[string][]nova.Migration
	// overtaken has the IDs of the moves that failed only after a later evacuation had begun, and so were never undone.
	// A live migration is then merely marked. An evacuation that hung goes on, starts its guest, and fails with it running.
	overtaken map[int]bool
}

func newHistory(host string, records []nova.Migration) history {
	h := history{host: host, byServer: map[string][]nova.Migration{}, overtaken: map[int]bool{}}
	for _, m := range slices.SortedFunc(slices.Values(records), func(a, b nova.Migration) int { return cmp.Compare(b.ID, a.ID) }) {
		h.overtaken[m.ID] = m.Failed() && slices.ContainsFunc(h.byServer[m.ServerID], func(later nova.Migration) bool {
			return isEvacuation(later) && later.Created.Before(m.Updated)
		})
		h.byServer[m.ServerID] = append(h.byServer[m.ServerID], m)
	}
	return h
}

// where returns the moves that match, oldest first.
func (h history) where(matches func(nova.Migration) bool) []nova.Migration {
	var found []nova.Migration
	for _, moves := range h.byServer {
		found = append(found, only(moves, matches)...)
	}
	slices.SortFunc(found, func(a, b nova.Migration) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// unsettled returns a server's moves since it came to the host, and the one that brought it if that did not end well.
// Older records say nothing, whatever their status: Nova may never end that of a move whose source died.
func (h history) unsettled(serverID string) []nova.Migration {
	moves := h.byServer[serverID]
	for i, m := range moves {
		if m.Succeeded() {
			return moves[:i]
		} else if m.Source != h.host {
			return moves[:i+1]
		}
	}
	return moves
}

// cutShort returns a server's moves off the host that began, and that Nova will neither end nor undo.
func (h history) cutShort(serverID string) []nova.Migration {
	return only(h.unsettled(serverID), func(m nova.Migration) bool {
		return m.Source == h.host && m.Destination != "" && (m.InProgress() || h.overtaken[m.ID])
	})
}

// beforeEvacuation returns a server's history up to its newest move, if that is an evacuation.
func (h history) beforeEvacuation(serverID string) (before history, evacuated bool) {
	moves := h.byServer[serverID]
	if len(moves) == 0 || !isEvacuation(moves[0]) {
		return history{}, false
	}
	h.byServer = map[string][]nova.Migration{serverID: moves[1:]}
	return h, true
}

func only(moves []nova.Migration, matches func(nova.Migration) bool) []nova.Migration {
	return slices.DeleteFunc(slices.Clone(moves), func(m nova.Migration) bool { return !matches(m) })
}

func isLive(m nova.Migration) bool { return m.Type == nova.TypeLive }

func isEvacuation(m nova.Migration) bool { return m.Type == nova.TypeEvacuation }

// touchedDestination reports whether a move that was cut short may have made disks and volume attachments there.
func touchedDestination(m nova.Migration) bool {
	switch m.Status {
	case nova.MigrationAccepted, nova.MigrationQueued:
		return false
	case nova.MigrationPreMigrating:
		return isEvacuation(m)
	default:
		return true
	}
}

// mayHaveStarted reports whether a move that was cut short may have left the guest running on its destination.
// libvirt completes a live migration without nova-compute. A cold one changes the server's host before it starts anything.
func mayHaveStarted(m nova.Migration) bool {
	return touchedDestination(m) && (isEvacuation(m) || isLive(m) && m.Status != nova.MigrationPreparing)
}

// erases reports whether a starting nova-compute destroys its guest because of the record. It never asks where the server is.
func erases(m nova.Migration) bool {
	return isEvacuation(m) && slices.Contains([]string{nova.MigrationAccepted, nova.MigrationPreMigrating, nova.MigrationDone}, m.Status)
}
