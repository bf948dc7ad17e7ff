package eviction

import (
	"fmt"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
)

// haltAfterBreakage blocks the pending moves that could fail like one that left its server in ERROR.
// After a cold migration those are the cold ones. After a live migration they are all. It returns the worst such method, if any.
func haltAfterBreakage(servers []hypervisorv1.ServerMove) hypervisorv1.MoveMethod {
	var worst *hypervisorv1.ServerMove
	for i, entry := range servers {
		if move.Broken(entry) && (worst == nil || !cold(entry)) {
			worst = &servers[i]
		}
	}
	if worst == nil {
		return ""
	}
	for i, entry := range servers {
		if entry.Outcome == hypervisorv1.ServerPending && (cold(entry) || !cold(*worst)) {
			move.Migration(&servers[i]).Block(hypervisorv1.ReasonMovesHalted, fmt.Sprintf(
				"it stays, because a move put server %s in ERROR: remove the cause and repair that server, then set the annotation %s",
				move.Migration(worst).Label(), meta.ReconcileAtAnnotation))
		}
	}
	return worst.Method
}

// proveColdFirst lets cold moves go one at a time until one has arrived with no error on its way. Nova does not roll back their last step,
// so a fault in that step would break as many servers as were on their way.
func proveColdFirst(servers []hypervisorv1.ServerMove, ready move.Entries) move.Entries {
	if slices.ContainsFunc(servers, func(entry hypervisorv1.ServerMove) bool {
		return cold(entry) && entry.Outcome == hypervisorv1.ServerMoved && entry.Attempts > 0 && entry.LastError == ""
	}) {
		return ready
	}
	isCold, taken := map[string]bool{}, false
	for _, entry := range servers {
		isCold[entry.ID] = cold(entry)
		taken = taken || (cold(entry) && entry.Outcome == hypervisorv1.ServerMoving)
	}
	return ready.Where(func(e move.Entry) bool {
		if isCold[e.ID] && taken {
			e.Mark(hypervisorv1.ServerPending, "", "the first cold migration has yet to show that they work")
			return false
		}
		taken = taken || isCold[e.ID]
		return true
	})
}

func cold(entry hypervisorv1.ServerMove) bool {
	return entry.Method == hypervisorv1.MoveCold || entry.Method == hypervisorv1.MoveStopAndMove
}
