// Package move takes servers off a host, for drains and failovers alike.
//
// A pass surveys the host (tracker.go), follows each move under way to its arrival (follow.go), and
// requests as many new ones as the limits allow (launch.go). A move is recorded in its owner's status
// before Nova is asked, so a restarted operator follows it up instead of repeating it. The owner
// chooses each server's method and destination.
package move

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	// SchedulersChoice is the destination of a move that leaves the choice to Nova.
	SchedulersChoice = ""
	// StepArrived is the step of an attempt whose server is on its new host, until the owner calls Finish.
	StepArrived = "arrived"
	// stepAbandoned is the step of a migration that Nova's record calls unfinished, though nothing works on its server.
	stepAbandoned = "abandoned"
	// abortedForStall begins the error of an attempt that we aborted for want of progress.
	abortedForStall = "aborted after"
)

// Entry reads and writes one server's item in a status, whichever kind of status that is.
// It points into the list, so make it anew after the list has grown or was sorted.
type Entry struct {
	ID string

	name, project, reason, message, destination, lastError *string
	outcome                                                *hypervisorv1.ServerOutcome
	attempts                                               *int32
	attempt                                                **hypervisorv1.MoveAttempt
	failedDestinations                                     *[]string
	// method and forced are nil for an evacuation.
	method *hypervisorv1.MoveMethod
	forced *bool
}

// Migration returns the entry of a server that leaves a running host.
func Migration(s *hypervisorv1.ServerMove) Entry {
	return Entry{
		ID: s.ID, name: &s.Name, project: &s.Project, outcome: &s.Outcome, reason: &s.Reason, message: &s.Message, destination: &s.Destination,
		attempts: &s.Attempts, attempt: &s.Attempt, failedDestinations: &s.FailedDestinations, lastError: &s.LastError, method: &s.Method, forced: &s.Forced,
	}
}

// Evacuation returns the entry of a server that leaves a dead host. Its message doubles as its last error.
func Evacuation(s *hypervisorv1.ServerEvacuation) Entry {
	return Entry{
		ID: s.ID, name: &s.Name, project: &s.Project, outcome: &s.Outcome, reason: &s.Reason, message: &s.Message, destination: &s.Destination,
		attempts: &s.Attempts, attempt: &s.Attempt, failedDestinations: &s.FailedDestinations, lastError: &s.Message,
	}
}

// Broken reports whether a drain's move has put its server in ERROR.
func Broken(s hypervisorv1.ServerMove) bool {
	return s.Outcome == hypervisorv1.ServerFailed && s.Reason == hypervisorv1.ReasonServerError
}

// Outcome is where the server stands.
func (e Entry) Outcome() hypervisorv1.ServerOutcome { return *e.outcome }

// Destination is the host that the server is bound for, or has reached.
func (e Entry) Destination() string { return *e.destination }

// Attempt is the request under way, or nil.
func (e Entry) Attempt() *hypervisorv1.MoveAttempt { return *e.attempt }

// Label names the server in a message.
func (e Entry) Label() string { return Label(e.ID, *e.name, *e.project) }

// Label names a server and its owner. Quoting keeps a tenant's names from passing for our own words.
func Label(id, name, project string) string {
	switch {
	case name == "":
		return id
	case project == "":
		return fmt.Sprintf("%q (%s)", name, id)
	default:
		return fmt.Sprintf("%q (%s) of project %q", name, id, project)
	}
}

// Mark sets the outcome and its explanation.
func (e Entry) Mark(outcome hypervisorv1.ServerOutcome, reason, message string) {
	*e.outcome, *e.reason, *e.message = outcome, reason, message
}

// Block marks a server that cannot move as it is.
func (e Entry) Block(reason, message string) {
	*e.destination = ""
	e.Mark(hypervisorv1.ServerBlocked, reason, message)
}

// Adopt follows a migration that the status does not list as an attempt.
func (e Entry) Adopt(record *nova.Migration, now time.Time) {
	*e.attempt = &hypervisorv1.MoveAttempt{AfterMigration: int64(record.ID) - 1, LastProgressTime: metav1.NewTime(now)}
}

// Finish marks a server that has arrived as moved.
func (e Entry) Finish() {
	*e.attempt = nil
	e.Mark(hypervisorv1.ServerMoved, "", "")
}

// GiveUp marks a server whose attempts are used up. alternative is a further remedy, or empty.
func (e Entry) GiveUp(alternative string) {
	reason, remedy := e.kind().failureReason, "remove the cause, then set the annotation "+meta.ReconcileAtAnnotation
	if e.stalled() {
		reason = hypervisorv1.ReasonMigrationStalled
	}
	if alternative != "" {
		remedy += "; or " + alternative
	}
	*e.destination = ""
	e.Mark(hypervisorv1.ServerFailed, reason, fmt.Sprintf("gave up after attempt %d (%s): %s", *e.attempts, *e.lastError, remedy))
}

// LastAttemptStalled reports whether the latest attempt that failed was aborted for want of progress.
func (e Entry) LastAttemptStalled() bool { return strings.HasPrefix(*e.lastError, abortedForStall) }

// Record returns a server's newest migration if the attempt under way caused it, and else nil.
func (e Entry) Record(newest *nova.Migration) *nova.Migration {
	if e.Attempt() == nil || newest == nil || int64(newest.ID) <= e.Attempt().AfterMigration || newest.Type != e.kind().recordType {
		return nil
	}
	return newest
}

// begin records an attempt. previous is the server's newest migration so far, or nil.
func (e Entry) begin(previous *nova.Migration, now time.Time) {
	*e.attempts++
	*e.attempt = &hypervisorv1.MoveAttempt{LastProgressTime: metav1.NewTime(now)}
	if previous != nil {
		e.Attempt().AfterMigration = int64(previous.ID)
	}
	e.Mark(hypervisorv1.ServerMoving, "", "")
}

// withdraw takes back an attempt that Nova certainly did not act on.
func (e Entry) withdraw() {
	*e.attempts = max(*e.attempts-1, 0)
	*e.attempt = nil
	e.Mark(hypervisorv1.ServerPending, "", "")
}

// fail ends an attempt that Nova refused or could not complete.
func (e Entry) fail(cause string) {
	if !e.stalled() {
		*e.reason, *e.message = e.kind().failureReason, cause
	}
	if *e.destination == SchedulersChoice {
		// Nova has no better idea, so the hosts that we named deserve another try.
		*e.failedDestinations = nil
	}
	*e.failedDestinations = append(*e.failedDestinations, *e.destination)
	*e.attempt, *e.destination, *e.outcome, *e.lastError = nil, "", hypervisorv1.ServerPending, *e.message
}

func (e Entry) stalled() bool { return *e.reason == hypervisorv1.ReasonMigrationStalled }

// A kind is how one way of moving shows in Nova.
type kind struct {
	recordType, action string
	// taskPrefix begins each task state that the server passes through.
	taskPrefix    string
	failureReason string
}

var (
	liveMigration = kind{nova.TypeLive, nova.ActionLiveMigration, "migrating", hypervisorv1.ReasonMigrationFailed}
	coldMigration = kind{nova.TypeCold, nova.ActionMigrate, "resize", hypervisorv1.ReasonMigrationFailed}
	evacuation    = kind{nova.TypeEvacuation, nova.ActionEvacuate, "rebuild", hypervisorv1.ReasonEvacuationFailed}
)

func (e Entry) kind() kind {
	switch {
	case e.method == nil:
		return evacuation
	case *e.method == hypervisorv1.MoveLive:
		return liveMigration
	default:
		return coldMigration
	}
}
