package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// unwindTimeout is how long Nova may take to let go of a server after its move has ended badly.
const unwindTimeout = 2 * time.Minute

// Rules are what following a move depends on, besides what Nova shows.
type Rules struct {
	Now time.Time
	// Host is the host that the servers leave.
	Host string
	// StallTimeout is how long a move may go without progress.
	StallTimeout time.Duration
	// Tick is the time between two looks at the moves under way.
	Tick time.Duration
	// RetryLost repeats a request that Nova neither answered nor acted on without counting it as an attempt.
	RetryLost bool
	// ForceFrom is the first attempt at live migration that is forced to complete if it stalls. Zero means none.
	ForceFrom int32
}

// lostAfter is how long a request may leave no trace in Nova before it counts as never received.
func (r Rules) lostAfter() time.Duration { return 2*time.Second + 10*r.Tick }

// Observation is what Nova shows of one server.
type Observation struct {
	// Server is on whichever host it is. It is nil if it is deleted or on no host.
	Server *nova.Server
	// Record is its newest migration from the host, or nil.
	Record *nova.Migration
	// Action is the entry of the server's action log for an attempt that failed, if it could be read.
	Action nova.Action
	// Counts are those of a running live migration.
	Counts nova.Progress
	// SourceDown and DestinationDown are set only for a migration under way.
	SourceDown, DestinationDown bool
}

// A Stage tells the owner of a move what is left for it to decide.
type Stage int

const (
	// Handled means nothing: the move is under way or stalled, or the server is gone or arrived in ERROR.
	Handled Stage = iota
	// AtSource means that the server is on the host with no move under way. The owner marks it as pending, or says why not.
	AtSource
	// Arrived means that the server is on another host and not in ERROR. The owner calls Finish once it is content.
	Arrived
)

// A call is a request to Nova that a move under way needs.
type call int

const (
	noCall call = iota
	confirm
	abort
	force
)

// verdict is the result of following one move.
type verdict struct {
	stage Stage
	call  call
	// failed is set if an attempt has just failed.
	failed bool
}

// follow brings one server's entry up to date.
func (r Rules) follow(e Entry, seen Observation) verdict {
	server, record := seen.Server, e.Record(seen.Record)
	if server == nil {
		*e.attempt, *e.destination = nil, ""
		e.Mark(hypervisorv1.ServerGone, "", "")
		return verdict{}
	}
	*e.name = server.Name
	switch {
	case e.Attempt() == nil || e.Attempt().Step == StepArrived:
		return r.locate(e, server)
	case record == nil:
		return r.followUnrecorded(e, server)
	default:
		return r.followRecord(e, seen, record)
	}
}

// locate decides about a server that no request of ours is moving.
func (r Rules) locate(e Entry, server *nova.Server) verdict {
	if server.Host == r.Host {
		*e.attempt = nil
		return verdict{stage: AtSource}
	}
	*e.destination = server.Host
	// A drain does not answer for a server that someone else moved.
	if server.Status == nova.StatusError && (e.kind() == evacuation || *e.attempts > 0 || e.Outcome() == hypervisorv1.ServerFailed) {
		*e.attempt, *e.lastError = nil, cmp.Or(server.Fault, "Nova gives no cause")
		e.Mark(hypervisorv1.ServerFailed, hypervisorv1.ReasonServerError, fmt.Sprintf(
			"it is on %s, but in ERROR (%s): see the log of nova-compute there, remove the cause and hard-reboot it", server.Host, *e.lastError))
		return verdict{}
	}
	if e.Attempt() == nil || e.Attempt().Step != StepArrived {
		*e.attempt = &hypervisorv1.MoveAttempt{Step: StepArrived, LastProgressTime: metav1.NewTime(r.Now)}
	}
	return verdict{stage: Arrived}
}

// followUnrecorded handles a request of which Nova has made no record. Nova marks a server as busy before it answers.
func (r Rules) followUnrecorded(e Entry, server *nova.Server) verdict {
	unanswered := *e.reason != ""
	switch {
	case server.Host != r.Host:
		return r.locate(e, server)
	case r.waited(e) <= r.lostAfter(), e.busy(server) && r.waited(e) <= r.StallTimeout:
		return verdict{}
	case unanswered && !r.RetryLost:
		*e.attempt = nil
	default:
		e.withdraw()
	}
	return verdict{stage: AtSource}
}

// followRecord reads a move's outcome from its record: after a failed migration the server looks the same as before.
func (r Rules) followRecord(e Entry, seen Observation, record *nova.Migration) verdict {
	server, step := seen.Server, record.Status
	if e.abandoned(record, server) {
		step = stepAbandoned
	}
	if attempt := e.Attempt(); attempt.Step != step {
		attempt.Step, attempt.LastProgressTime = step, metav1.NewTime(r.Now)
	}
	*e.destination = cmp.Or(record.Destination, *e.destination)

	here, broken := server.Host == r.Host, server.Status == nova.StatusError
	switch {
	case step == stepAbandoned:
		return r.followAbandoned(e, server, record)
	case e.kind() == evacuation && record.Status == nova.MigrationAccepted && !here && server.TaskState == "":
		// Nova's conductor takes the oldest accepted record, so after a request that hung the newest never ends.
		return r.locate(e, server)
	case !attemptFailed(record, server) && record.InProgress():
		return r.followInProgress(e, seen, record)
	case record.Succeeded() && here && e.kind() == evacuation:
		// No server returns to a dead host, so Nova has yet to note the new one.
		return r.followInProgress(e, seen, record)
	case record.Succeeded() && !broken:
		return r.locate(e, server)
	case (e.busy(server) || (!here && server.TaskState != "")) && r.waited(e) <= unwindTimeout:
		// Nova ends the record first. A request made now would lose its task state to the clean-up of this one.
		return verdict{}
	case record.Succeeded() || !here:
		return r.locate(e, server)
	default:
		e.fail(r.causeOf(e, record, seen.Action))
		return verdict{stage: AtSource, failed: true}
	}
}

// attemptFailed also catches a failure that leaves the record as it was, such as an error in Nova's conductor.
func attemptFailed(record *nova.Migration, server *nova.Server) bool {
	return record.Failed() || (record.InProgress() && server.Status == nova.StatusError && server.TaskState == "")
}

// abandoned reports whether a migration's record outlives the work. Only the source ends a record, and it forgets them when it restarts.
func (e Entry) abandoned(record *nova.Migration, server *nova.Server) bool {
	awaitsConfirmation := record.Status == nova.MigrationFinished || server.Status == nova.StatusVerifyResize
	return e.kind() != evacuation && record.InProgress() && !attemptFailed(record, server) && !awaitsConfirmation && !e.busy(server)
}

// followAbandoned is patient, because a migration that ends in order also lets go of its server before its record ends.
func (r Rules) followAbandoned(e Entry, server *nova.Server, record *nova.Migration) verdict {
	switch {
	case r.waited(e) <= min(unwindTimeout, r.StallTimeout):
		return verdict{}
	case server.Host != r.Host:
		return r.locate(e, server)
	default:
		e.fail(fmt.Sprintf("%s %d was cut short: its record says %s, but Nova has let go of the server", record.Type, record.ID, record.Status))
		return verdict{stage: AtSource, failed: true}
	}
}

// causeOf ignores the server's fault, which may be that of an earlier attempt.
func (r Rules) causeOf(e Entry, record *nova.Migration, action nova.Action) string {
	ended := fmt.Sprintf("%s %d ended as %s", record.Type, record.ID, record.Status)
	if record.InProgress() {
		ended = fmt.Sprintf("%s %d put the server in ERROR", record.Type, record.ID)
	}
	switch {
	case action.Failure() != "":
		return ended + ": " + action.Failure()
	case record.Status == nova.MigrationCancelled || record.Status == nova.MigrationReverted:
		return ended
	}
	// When libvirt refuses a migration, every event says Success and the server has no fault.
	host := r.Host
	if e.kind() != liveMigration {
		host = r.workers(e)
	}
	return fmt.Sprintf("%s, and only the log of nova-compute on %s has the cause, under %s", ended, host, cmp.Or(action.RequestID, e.ID))
}

func (r Rules) followInProgress(e Entry, seen Observation, record *nova.Migration) verdict {
	if seen.SourceDown {
		// Only the source could act on a call. What becomes of the move shows once it is back, or failed over.
		e.Mark(hypervisorv1.ServerMoving, "", "nova-compute on "+r.Host+" is down")
		return verdict{}
	}
	r.noteCopy(e.Attempt(), seen.Counts, seen.Server.Flavor)
	next, overdue := noCall, r.waited(e) > r.StallTimeout
	if record.Status == nova.MigrationFinished {
		next = confirm
	}
	aborting := e.kind() == liveMigration && e.stalled()
	abortable := e.kind() == liveMigration && !aborting && slices.Contains(abortableSteps, record.Status)
	switch {
	case abortable && seen.DestinationDown:
		next = abort
	case !overdue && aborting:
		*e.outcome = hypervisorv1.ServerMoving
	case !overdue:
		e.Mark(hypervisorv1.ServerMoving, "", "")
	case abortable && r.mayForce(e, seen.Server, record):
		next = force
	case abortable:
		next = abort
	default:
		e.Mark(hypervisorv1.ServerBlocked, hypervisorv1.ReasonMigrationStalled, fmt.Sprintf(
			"%s %d has been %s for over %s and cannot be aborted: see the log of nova-compute on %s",
			record.Type, record.ID, record.Status, r.StallTimeout, r.workers(e)))
	}
	return verdict{call: next}
}

// abortableSteps lack post-copy, which cannot be undone.
var abortableSteps = []string{nova.MigrationQueued, nova.MigrationPreparing, nova.MigrationRunning}

// mayForce leaves out what Nova would refuse: a paused server, and a migration that is not copying yet.
func (r Rules) mayForce(e Entry, server *nova.Server, record *nova.Migration) bool {
	return r.ForceFrom > 0 && *e.attempts >= r.ForceFrom && !*e.forced && server.VMState != "paused" && record.Status == nova.MigrationRunning
}

// workers names the hosts whose nova-compute carries a move out.
func (r Rules) workers(e Entry) string {
	destination := cmp.Or(*e.destination, "its destination")
	if e.kind() == evacuation {
		return destination
	}
	return r.Host + " and " + destination
}

// called notes a call that was made, and gives it a timeout of its own.
func (r Rules) called(e Entry, made call, seen Observation) {
	switch {
	case made == force:
		*e.forced = true
	case made != abort:
		return
	case seen.DestinationDown:
		e.Mark(hypervisorv1.ServerMoving, hypervisorv1.ReasonMigrationStalled, "aborted because nova-compute on "+*e.destination+" is down")
	default:
		e.Mark(hypervisorv1.ServerMoving, hypervisorv1.ReasonMigrationStalled,
			fmt.Sprintf("%s it had been %s without progress for %s", abortedForStall, e.Attempt().Step, r.StallTimeout))
	}
	e.Attempt().LastProgressTime = metav1.NewTime(r.Now)
}

// advanceQueue keeps a queued migration from stalling while those ahead of it make progress.
func (r Rules) advanceQueue(entries Entries, newest map[string]*nova.Migration) {
	inFlight := entries.InFlight()
	var latest time.Time
	for _, e := range inFlight {
		record := e.Record(newest[e.ID])
		if record == nil || e.queued() {
			continue
		}
		advanced := e.Attempt().LastProgressTime.Time
		if aboutToAbort := r.waited(e) > r.StallTimeout && *e.reason == ""; aboutToAbort || record.Status != e.Attempt().Step {
			advanced = r.Now
		}
		if advanced.After(latest) {
			latest = advanced
		}
	}
	for _, e := range inFlight {
		if e.queued() && latest.After(e.Attempt().LastProgressTime.Time) {
			e.Attempt().LastProgressTime = metav1.NewTime(latest)
		}
	}
}

func (r Rules) waited(e Entry) time.Duration { return r.Now.Sub(e.Attempt().LastProgressTime.Time) }

func (e Entry) queued() bool { return e.Attempt().Step == nova.MigrationQueued }

// busy reports whether the server's task is that of this kind of move.
func (e Entry) busy(server *nova.Server) bool {
	return strings.HasPrefix(server.TaskState, e.kind().taskPrefix)
}
