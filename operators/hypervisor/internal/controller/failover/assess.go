package failover

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	maxAttempts = 3
	// rebuildTimeout and powerTimeout are how long those steps may take before they need a person.
	rebuildTimeout = 30 * time.Minute
	powerTimeout   = 5 * time.Minute

	// stepArrived is the step of an attempt in which only the power state is left to restore.
	stepArrived = "arrived"
)

// rules are what the decisions about a server depend on, besides the server.
type rules struct {
	now           time.Time
	host          string
	allowDataLoss bool
	// lostAfter is how long a request may leave no trace in Nova before it counts as never received.
	lostAfter time.Duration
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

// assess brings a server's entry up to date. server is nil if Nova no longer has it,
// and record is its newest evacuation from the host, if it has any.
func (r rules) assess(entry *hypervisorv1.ServerEvacuation, server *nova.Server, record *nova.Migration) followUp {
	switch {
	case server == nil || server.Host == "":
		entry.Attempt, entry.Destination = nil, ""
		mark(entry, hypervisorv1.ServerGone, "", "")
	case server.Host != r.host:
		return r.restorePower(entry, server)
	case entry.Attempt != nil:
		r.follow(entry, server, record)
	case record != nil && record.InProgress() && rebuilding(server):
		// Somebody else asked, and Nova would accept a second request.
		entry.Attempt = &hypervisorv1.MoveAttempt{AfterMigration: int64(record.ID) - 1, LastProgressTime: metav1.NewTime(r.now)}
		r.follow(entry, server, record)
	default:
		r.classify(entry, server)
	}
	return nothing
}

func rebuilding(server *nova.Server) bool { return strings.HasPrefix(server.TaskState, "rebuild") }

func (r rules) follow(entry *hypervisorv1.ServerEvacuation, server *nova.Server, record *nova.Migration) {
	waited := r.now.Sub(entry.Attempt.LastProgressTime.Time)
	if record != nil && int64(record.ID) <= entry.Attempt.AfterMigration {
		record = nil
	}
	switch {
	case record == nil && !rebuilding(server) && waited > r.lostAfter:
		entry.Attempt = nil
		entry.Attempts--
		r.classify(entry, server)
	case record != nil && (record.Failed() || (!record.Succeeded() && server.Status == nova.StatusError && server.TaskState == "")):
		failAttempt(entry, cmp.Or(server.Fault, fmt.Sprintf("evacuation %d ended as %s", record.ID, record.Status)))
		r.classify(entry, server)
	case waited > rebuildTimeout:
		mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonMigrationStalled,
			fmt.Sprintf("its evacuation has not ended after %s: see the logs of nova-compute on %s", rebuildTimeout, entry.Destination))
	default:
		if record != nil {
			entry.Attempt.Step, entry.Destination = record.Status, cmp.Or(record.Destination, entry.Destination)
		}
		mark(entry, hypervisorv1.ServerMoving, "", "")
	}
}

// failAttempt ends an attempt that Nova refused or could not complete.
func failAttempt(entry *hypervisorv1.ServerEvacuation, cause string) {
	entry.FailedDestinations = append(entry.FailedDestinations, entry.Destination)
	entry.Attempt, entry.Destination = nil, ""
	mark(entry, hypervisorv1.ServerPending, hypervisorv1.ReasonEvacuationFailed, cause)
	if entry.Attempts >= maxAttempts {
		mark(entry, hypervisorv1.ServerFailed, hypervisorv1.ReasonEvacuationFailed, fmt.Sprintf(
			"gave up after attempt %d (%s): remove the cause, then set the annotation %s", entry.Attempts, cause, meta.ReconcileAtAnnotation))
	}
}

// classify decides about a server on the host that is not being evacuated. Its task, if it has one, died with the host.
func (r rules) classify(entry *hypervisorv1.ServerEvacuation, server *nova.Server) {
	switch {
	case entry.Outcome == hypervisorv1.ServerFailed:
	case server.TaskState == nova.TaskDeleting:
		mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonServerBusy, "its owner was deleting it when the host died: delete it again")
	case powerStates[server.VMState] == "" && server.VMState != "error":
		mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonUnsupportedState, fmt.Sprintf(
			"Nova evacuates no server that is %s: to give that state up, run openstack server set --state error %s", server.VMState, server.ID))
	case LosesData(server) && !r.allowDataLoss:
		mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonNeedsDataLoss,
			"it has a disk on the host, which Nova would make anew: set spec.allowDataLoss, or repair the host and set spec.recover")
	case entry.Outcome != hypervisorv1.ServerPending:
		mark(entry, hypervisorv1.ServerPending, "", "")
	}
}

// restorePower handles a server that has left the host. From microversion 2.95 Nova leaves it stopped.
func (r rules) restorePower(entry *hypervisorv1.ServerEvacuation, server *nova.Server) followUp {
	if entry.Attempt == nil || entry.Attempt.Step != stepArrived {
		entry.Attempt = &hypervisorv1.MoveAttempt{Step: stepArrived, LastProgressTime: metav1.NewTime(r.now)}
	}
	entry.Destination = server.Host
	now, idle := powerStates[server.VMState], server.TaskState == ""
	switch {
	case idle && server.Status == nova.StatusError:
		mark(entry, hypervisorv1.ServerFailed, hypervisorv1.ReasonServerError,
			fmt.Sprintf("it is on %s, but in ERROR (%s): repair it with a hard reboot", server.Host, server.Fault))
		return nothing
	case idle && (now == entry.PowerState || entry.PowerState == ""):
		entry.Attempt = nil
		mark(entry, hypervisorv1.ServerMoved, "", "")
		return nothing
	case r.now.Sub(entry.Attempt.LastProgressTime.Time) > powerTimeout:
		mark(entry, hypervisorv1.ServerFailed, hypervisorv1.ReasonPowerNotRestored,
			fmt.Sprintf("it is on %s, but %s instead of %s: change that by hand", server.Host, server.Status, entry.PowerState))
		return nothing
	}
	mark(entry, hypervisorv1.ServerMoving, "", "restoring its power state")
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

func mark(entry *hypervisorv1.ServerEvacuation, result hypervisorv1.ServerOutcome, reason, message string) {
	entry.Outcome, entry.Reason, entry.Message = result, reason, message
}

func left(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Outcome == hypervisorv1.ServerMoved || entry.Outcome == hypervisorv1.ServerGone
}

func stuck(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Outcome == hypervisorv1.ServerBlocked || entry.Outcome == hypervisorv1.ServerFailed
}

func moving(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Outcome == hypervisorv1.ServerMoving
}

func pending(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Outcome == hypervisorv1.ServerPending
}
