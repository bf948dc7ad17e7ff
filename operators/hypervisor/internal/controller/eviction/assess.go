package eviction

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// schedulersChoice is the destination of a move that leaves the choice to Nova.
const schedulersChoice = ""

// rules are what the decisions about a server depend on, besides the server.
type rules struct {
	now           time.Time
	maxAttempts   int32
	stallTimeout  time.Duration
	allowDowntime bool
	// lostAfter is how long a request may leave no trace in Nova before it counts as never received.
	lostAfter time.Duration
	// adopt takes the moves that began after since for our own, because the status that listed them was lost.
	adopt bool
	since time.Time
}

// sighting is what Nova shows of one server.
type sighting struct {
	// server is nil if it is not on the host.
	server *nova.Server
	// record is its newest migration from the host, if it has any.
	record *nova.Migration
}

// A followUp is a call to Nova that an assessment asks for.
type followUp int

const (
	nothing followUp = iota
	// confirm ends our cold migration.
	confirm
	// abort cancels our live migration.
	abort
	// trace finds out where a server went that left without our doing.
	trace
	// diagnose finds out why our move failed.
	diagnose
)

// assess brings one server's entry up to date.
func (r rules) assess(move *hypervisorv1.ServerMove, seen sighting) followUp {
	if seen.server != nil {
		move.Name = seen.server.Name
	}
	if move.Attempt == nil && r.adoptable(seen.record) {
		move.Method, move.Attempts = hypervisorv1.MoveLive, 1
		if seen.record.Type == nova.TypeCold {
			move.Method = hypervisorv1.MoveCold
		}
		move.Attempt = &hypervisorv1.MoveAttempt{AfterMigration: int64(seen.record.ID) - 1, LastProgressTime: metav1.NewTime(r.now)}
	}
	if move.Attempt != nil {
		return r.follow(move, seen)
	}
	return r.classify(move, seen)
}

func (r rules) adoptable(record *nova.Migration) bool {
	return r.adopt && record != nil && record.InProgress() && !record.Created.Before(r.since) &&
		(record.Type == nova.TypeLive || record.Type == nova.TypeCold)
}

// recordOf returns the migration that an attempt caused, once Nova has made it.
func recordOf(move *hypervisorv1.ServerMove, newest *nova.Migration) *nova.Migration {
	wanted := nova.TypeCold
	if move.Method == hypervisorv1.MoveLive {
		wanted = nova.TypeLive
	}
	if newest == nil || int64(newest.ID) <= move.Attempt.AfterMigration || newest.Type != wanted {
		return nil
	}
	return newest
}

// follow reads a move's outcome from its migration record: the server itself looks the same after a failure as before.
func (r rules) follow(move *hypervisorv1.ServerMove, seen sighting) followUp {
	record := recordOf(move, seen.record)
	switch {
	case record == nil:
		return r.followUnrecorded(move, seen)
	case record.InProgress():
		return r.followInProgress(move, record)
	case record.Succeeded() && seen.server == nil:
		move.Attempt, move.Destination = nil, record.Destination
		mark(move, hypervisorv1.ServerMoved, "", "")
		return nothing
	case record.Succeeded() || seen.server == nil:
		move.Attempt = nil
		return r.classify(move, seen)
	default:
		return diagnose
	}
}

func (r rules) followUnrecorded(move *hypervisorv1.ServerMove, seen sighting) followUp {
	waited := r.now.Sub(move.Attempt.LastProgressTime.Time)
	switch {
	case seen.server == nil:
	case seen.server.TaskState != "" && waited <= r.stallTimeout, waited <= r.lostAfter:
		return nothing
	case move.Reason == "":
		// Nova marks a server busy before it answers, so the operator stopped before asking. That was no attempt.
		move.Attempts--
	}
	move.Attempt = nil
	return r.classify(move, seen)
}

func (r rules) followInProgress(move *hypervisorv1.ServerMove, record *nova.Migration) followUp {
	attempt := move.Attempt
	if attempt.Step != record.Status {
		attempt.Step, attempt.LastProgressTime = record.Status, metav1.NewTime(r.now)
	}
	if record.Destination != "" {
		move.Destination = record.Destination
	}
	aborting := move.Reason == hypervisorv1.ReasonMigrationStalled
	switch {
	case record.Status == nova.MigrationFinished && r.now.Sub(attempt.LastProgressTime.Time) <= r.stallTimeout:
		mark(move, hypervisorv1.ServerMoving, "", "")
		return confirm
	case r.now.Sub(attempt.LastProgressTime.Time) <= r.stallTimeout:
		if move.Outcome = hypervisorv1.ServerMoving; !aborting {
			mark(move, hypervisorv1.ServerMoving, "", "")
		}
		return nothing
	case move.Method == hypervisorv1.MoveLive && !aborting:
		return abort
	default:
		mark(move, hypervisorv1.ServerBlocked, hypervisorv1.ReasonMigrationStalled, fmt.Sprintf(
			"%s %d has been %s for over %s and cannot be aborted: see the logs of nova-compute", record.Type, record.ID, record.Status, r.stallTimeout))
		if record.Status == nova.MigrationFinished {
			return confirm
		}
		return nothing
	}
}

// aborted notes that a stalled move is being cancelled, and gives that a timeout of its own.
func (r rules) aborted(move *hypervisorv1.ServerMove) {
	move.Attempt.LastProgressTime = metav1.NewTime(r.now)
	mark(move, hypervisorv1.ServerMoving, hypervisorv1.ReasonMigrationStalled,
		fmt.Sprintf("aborted after it had been %s for %s", move.Attempt.Step, r.stallTimeout))
}

// failed ends an attempt that Nova refused or could not complete.
func failed(move *hypervisorv1.ServerMove, cause string) {
	if move.Reason != hypervisorv1.ReasonMigrationStalled {
		move.Reason, move.Message = hypervisorv1.ReasonMigrationFailed, cause
	}
	if move.Destination == schedulersChoice {
		// Nova has no better idea, so the hosts that we named deserve another try.
		move.FailedDestinations = nil
	}
	move.FailedDestinations = append(move.FailedDestinations, move.Destination)
	move.Attempt, move.Outcome, move.LastError = nil, hypervisorv1.ServerPending, move.Message
}

// classify decides about a server that we are not moving.
func (r rules) classify(move *hypervisorv1.ServerMove, seen sighting) followUp {
	server, record := seen.server, seen.record
	switch {
	case record != nil && record.Status == nova.MigrationFinished && (server == nil || server.Status == nova.StatusVerifyResize):
		block(move, blockers[nova.StatusVerifyResize])
	case server == nil && left(move):
	case server == nil:
		return trace
	case server.TaskState != "" || server.Status == nova.StatusBuild || server.Status == nova.StatusShelved:
		r.await(move, server)
	case server.Status == nova.StatusActive || server.Status == nova.StatusPaused || server.Status == nova.StatusShutoff:
		r.chooseMethod(move, server)
	case server.Status == nova.StatusError && server.Fault != "":
		block(move, blockers[nova.StatusError])
		move.LastError = server.Fault
	default:
		known, ok := blockers[server.Status]
		if !ok {
			known = blocker{hypervisorv1.ReasonUnsupportedState, "Nova migrates no server that is " + server.Status}
		}
		block(move, known)
	}
	return nothing
}

type blocker struct{ reason, message string }

var blockers = map[string]blocker{
	nova.StatusSuspended:    {hypervisorv1.ReasonServerSuspended, "Nova cannot migrate a suspended server: have its owner resume it"},
	nova.StatusRescue:       {hypervisorv1.ReasonServerRescued, "Nova cannot migrate a server in rescue mode: have its owner unrescue it"},
	nova.StatusError:        {hypervisorv1.ReasonServerError, "the server is in ERROR: repair it with a hard reboot, or delete it"},
	nova.StatusVerifyResize: {hypervisorv1.ReasonUnconfirmedResize, "someone else's resize or migration is unconfirmed: have them confirm or revert it"},
}

func (r rules) await(move *hypervisorv1.ServerMove, server *nova.Server) {
	doing := server.TaskState
	if doing == "" {
		doing = strings.ToLower(server.Status)
	}
	move.Destination = ""
	if r.now.Sub(server.Updated) > r.stallTimeout {
		block(move, blocker{hypervisorv1.ReasonServerBusy, fmt.Sprintf("it has been %s for over %s: see the logs of nova-compute", doing, r.stallTimeout)})
		return
	}
	mark(move, hypervisorv1.ServerWaiting, hypervisorv1.ReasonServerBusy, "it is "+doing)
}

func (r rules) chooseMethod(move *hypervisorv1.ServerMove, server *nova.Server) {
	obstacle := liveObstacle(server.Flavor)
	liveFailed := move.Method == hypervisorv1.MoveStopAndMove || (move.Method == hypervisorv1.MoveLive && move.Attempts >= r.maxAttempts)
	method := hypervisorv1.MoveLive
	switch {
	case server.Status == nova.StatusShutoff:
		method = hypervisorv1.MoveCold
	case server.Status == nova.StatusActive && r.allowDowntime && (obstacle != "" || liveFailed):
		method = hypervisorv1.MoveStopAndMove
	case obstacle != "":
		block(move, blocker{hypervisorv1.ReasonNeedsDowntime, "its flavor has " + obstacle + ", which rules out live migration: " + downtimeRemedy(server)})
		return
	}
	if move.Method != method || left(move) {
		move.Method, move.Attempts, move.FailedDestinations = method, 0, nil
	}
	if move.Attempts < r.maxAttempts {
		mark(move, hypervisorv1.ServerPending, "", "")
		return
	}
	reason, remedy := hypervisorv1.ReasonMigrationFailed, "remove the cause, then set the annotation rackyard.io/reconcile-at"
	if move.Reason == hypervisorv1.ReasonMigrationStalled {
		reason = move.Reason
	}
	if method == hypervisorv1.MoveLive {
		remedy += "; or " + downtimeRemedy(server)
	}
	move.Destination = ""
	mark(move, hypervisorv1.ServerFailed, reason, fmt.Sprintf("gave up after attempt %d (%s): %s", move.Attempts, move.LastError, remedy))
}

func downtimeRemedy(server *nova.Server) string {
	if server.Status == nova.StatusPaused {
		return "have its owner stop it"
	}
	return "set spec.allowDowntime"
}

// liveObstacle names the extra spec that rules out live migration in every release of Nova, if there is one.
func liveObstacle(flavor nova.Flavor) string {
	const encryption, accelerator = "hw:mem_encryption", "accel:device_profile"
	switch {
	case slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(flavor.ExtraSpecs[encryption])):
		return encryption
	case flavor.ExtraSpecs[accelerator] != "":
		return accelerator
	default:
		return ""
	}
}

// traced records where a server went. It is nil if Nova no longer has it.
func traced(move *hypervisorv1.ServerMove, server *nova.Server, host string) {
	switch {
	case server == nil || server.Host == "":
		move.Destination = ""
		mark(move, hypervisorv1.ServerGone, "", "")
	case server.Host == host:
		mark(move, hypervisorv1.ServerWaiting, hypervisorv1.ReasonServerBusy, "it is "+strings.ToLower(server.Status))
	case server.Status == nova.StatusError:
		move.Destination, move.LastError = server.Host, server.Fault
		mark(move, hypervisorv1.ServerMoved, hypervisorv1.ReasonServerError, "it left the host, but is in ERROR: repair it with a hard reboot")
	default:
		move.Destination = server.Host
		mark(move, hypervisorv1.ServerMoved, "", "")
	}
}

func block(move *hypervisorv1.ServerMove, b blocker) {
	move.Destination = ""
	mark(move, hypervisorv1.ServerBlocked, b.reason, b.message)
}

func mark(move *hypervisorv1.ServerMove, result hypervisorv1.ServerOutcome, reason, message string) {
	move.Outcome, move.Reason, move.Message = result, reason, message
}

func left(move *hypervisorv1.ServerMove) bool {
	return move.Outcome == hypervisorv1.ServerMoved || move.Outcome == hypervisorv1.ServerGone
}

func stuck(move *hypervisorv1.ServerMove) bool {
	return move.Outcome == hypervisorv1.ServerBlocked || move.Outcome == hypervisorv1.ServerFailed
}

// Obstacle says why a drain could not move a server as it is now, whatever room there is. It is empty if nothing does.
func Obstacle(server *nova.Server, allowDowntime bool) string {
	var move hypervisorv1.ServerMove
	rules{now: server.Updated, maxAttempts: 1, allowDowntime: allowDowntime}.classify(&move, sighting{server: server})
	if !stuck(&move) {
		return ""
	}
	return move.Message
}
