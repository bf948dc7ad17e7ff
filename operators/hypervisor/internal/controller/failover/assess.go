package failover

import (
	"fmt"
	"strings"
	"time"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	maxAttempts = 3
	// rebuildTimeout and powerTimeout are how long those steps may take before they need a person.
	rebuildTimeout = 30 * time.Minute
	powerTimeout   = 5 * time.Minute
)

// rules are what the decisions about a server depend on, besides the server.
type rules struct {
	move.Rules

	allowDataLoss bool
}

// A followUp is a call to Nova that an assessment asks for.
type followUp int

const (
	nothing followUp = iota
	start
	stop
	pause
)

var powerStates = map[string]hypervisorv1.ServerPowerState{
	"active": hypervisorv1.ServerPowerRunning, "paused": hypervisorv1.ServerPowerPaused, "stopped": hypervisorv1.ServerPowerStopped,
}

// LosesData reports whether evacuating a server makes one of its disks anew, unless that is on shared storage.
func LosesData(server *nova.Server) bool {
	return !server.VolumeBacked || server.Flavor.EphemeralGiB > 0
}

// adopt follows an evacuation that somebody else asked for, since Nova would accept a second request.
func (r rules) adopt(entry *hypervisorv1.ServerEvacuation, server *nova.Server, record *nova.Migration) {
	if entry.Attempt == nil && server != nil && strings.HasPrefix(server.TaskState, "rebuild") &&
		record != nil && record.Type == nova.TypeEvacuation && record.InProgress() {
		move.Evacuation(entry).Adopt(record, r.Now)
	}
}

// assess decides about a server that is not being evacuated.
func (r rules) assess(entry *hypervisorv1.ServerEvacuation, stage move.Stage, server *nova.Server) followUp {
	if stage == move.Arrived {
		return r.restorePower(entry, server)
	}
	r.classify(entry, server)
	return nothing
}

// classify decides about a server on the host that is not being evacuated. Its task, if it has one, died with the host.
func (r rules) classify(entry *hypervisorv1.ServerEvacuation, server *nova.Server) {
	switch {
	case entry.Outcome == hypervisorv1.ServerFailed:
	case entry.Attempts >= maxAttempts:
		move.Evacuation(entry).GiveUp("")
	case server.TaskState == nova.TaskDeleting:
		move.Evacuation(entry).Block(hypervisorv1.ReasonServerBusy, "its owner was deleting it when the host died: delete it again")
	case powerStates[server.VMState] == "" && server.VMState != "error":
		move.Evacuation(entry).Block(hypervisorv1.ReasonUnsupportedState, fmt.Sprintf(
			"Nova evacuates no server that is %s: to give that state up, run openstack server set --state error %s", server.VMState, server.ID))
	case LosesData(server) && !r.allowDataLoss:
		move.Evacuation(entry).Block(hypervisorv1.ReasonNeedsDataLoss,
			"it has a disk on the host, which Nova would make anew: set spec.allowDataLoss, or repair the host and set spec.recover")
	case entry.Outcome != hypervisorv1.ServerPending:
		move.Evacuation(entry).Mark(hypervisorv1.ServerPending, "", "")
	}
}

// restorePower handles a server that has left the host. From microversion 2.95 Nova leaves it stopped.
func (r rules) restorePower(entry *hypervisorv1.ServerEvacuation, server *nova.Server) followUp {
	now, idle := powerStates[server.VMState], server.TaskState == ""
	switch {
	case idle && (now == entry.PowerState || entry.PowerState == ""):
		move.Evacuation(entry).Finish()
		return nothing
	case r.Now.Sub(entry.Attempt.LastProgressTime.Time) > powerTimeout:
		move.Evacuation(entry).Mark(hypervisorv1.ServerFailed, hypervisorv1.ReasonPowerNotRestored,
			fmt.Sprintf("it is on %s, but %s instead of %s: change that by hand", server.Host, server.Status, entry.PowerState))
		return nothing
	}
	move.Evacuation(entry).Mark(hypervisorv1.ServerMoving, "", "restoring its power state")
	switch {
	case !idle:
		return nothing
	case now == hypervisorv1.ServerPowerStopped:
		return start
	case now != hypervisorv1.ServerPowerRunning:
		return nothing
	case entry.PowerState == hypervisorv1.ServerPowerPaused:
		return pause
	default:
		return stop
	}
}
