package failover

import (
	"fmt"
	"slices"
	"strings"
	"time"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/movable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	maxAttempts = 3
	// maxRefusals is the limit while the scheduler only turns down the hosts that we name.
	maxRefusals = 10
	// rebuildTimeout is how long a move may take before it needs a person.
	rebuildTimeout = 30 * time.Minute
)

// rules are what the decisions about a server depend on, besides the server.
type rules struct {
	move.Rules

	terms
	policy  movable.Policy
	history history
	// facts has those of the servers that are on the host and not being evacuated.
	facts map[string]movable.Facts
	// fenced has the other hosts that Failovers keep off.
	fenced map[string]bool
}

// adopt follows an evacuation that somebody else asked for, since Nova would accept a second request.
// One that has failed keeps the server's task until Nova has unwound it, and would take that of ours with it.
func (r rules) adopt(entry *hypervisorv1.ServerEvacuation, server *nova.Server, record *nova.Migration) {
	if entry.Attempt != nil || !strings.HasPrefix(server.TaskState, "rebuild") || record == nil || !isEvacuation(*record) {
		return
	}
	if untouched := entry.Outcome == hypervisorv1.ServerPending && entry.Reason == "" && entry.Attempts == 0; record.InProgress() || record.Failed() && untouched {
		move.Evacuation(entry).Adopt(record, r.Now)
		move.Evacuation(entry).Mark(hypervisorv1.ServerMoving, "", "")
	}
}

// assess decides about a server that is not being evacuated.
func (r rules) assess(entry *hypervisorv1.ServerEvacuation, stage move.Stage, seen move.Observation) followUp {
	if stage == move.Arrived {
		return r.restorePower(entry, seen.Server)
	}
	r.classify(entry, seen.Server, seen.Record)
	return nothing
}

// classify decides about a server on the host that is not being evacuated. Its task, if it has one, died with the host.
func (r rules) classify(entry *hypervisorv1.ServerEvacuation, server *nova.Server, last *nova.Migration) {
	e := move.Evacuation(entry)
	tried := only(r.suspects(server.ID), func(m nova.Migration) bool { return slices.Contains(entry.FailedDestinations, m.Destination) })
	if entry.Outcome == hypervisorv1.ServerFailed && entry.Reason == hypervisorv1.ReasonMayRunElsewhere && len(tried) == 0 {
		startOver(entry)
	}
	facts := r.facts[server.ID]
	obstacle, refusal := facts.Judge(movable.Evacuate, r.policy), movable.Facts{}.WithRefusal(entry.Message).Judge(movable.Evacuate, r.policy)
	entry.LosesData = r.losesData(server)
	switch exclusion := r.exclusion(server); {
	case exclusion != "":
		entry.Destination = ""
		e.Mark(hypervisorv1.ServerSkipped, hypervisorv1.ReasonExcluded, exclusion)
	case entry.Outcome == hypervisorv1.ServerFailed:
	case refusal != nil && entry.Reason == hypervisorv1.ReasonEvacuationFailed:
		e.Mark(hypervisorv1.ServerFailed, refusal.Reason, refusal.Message())
	case entry.Attempts >= maxAttempts && len(tried) > 0:
		entry.Destination = ""
		e.Mark(hypervisorv1.ServerFailed, hypervisorv1.ReasonMayRunElsewhere, fmt.Sprintf("%s, and that host does not take it (%s): %s; or remove the cause, then set the annotation %s",
			mayRun(tried[0]), entry.Message, removeCopy(server, tried[0].Destination), meta.ReconcileAtAnnotation))
	case entry.Attempts >= allowedAttempts(entry, last):
		e.GiveUp("")
	case server.TaskState == nova.TaskDeleting:
		e.Block(hypervisorv1.ReasonServerBusy, "its owner was deleting it when the host died: delete it again")
	case obstacle != nil:
		// This comes first, so that nobody gives up a state or a disk in vain.
		e.Block(obstacle.Reason, obstacle.Message())
	case powerStates[server.VMState] == "" && server.VMState != vmError:
		e.Block(hypervisorv1.ReasonUnsupportedState, fmt.Sprintf(
			"Nova evacuates no server that is %s: to give that state up, run openstack server set --state error %s", server.VMState, server.ID))
	case entry.LosesData && !r.mayLoseData(server):
		e.Block(hypervisorv1.ReasonNeedsDataLoss,
			"it has a disk on the host, which Nova would make anew: consent to data loss, declare shared storage in the Fleet, or repair and recover the host")
	case entry.Outcome != hypervisorv1.ServerPending:
		e.Mark(hypervisorv1.ServerPending, "", "")
	}
}

// allowedAttempts keeps a server from staying down only because our plan knows less than Nova's scheduler.
func allowedAttempts(entry *hypervisorv1.ServerEvacuation, last *nova.Migration) int32 {
	failed := entry.FailedDestinations
	if last != nil && last.Status == nova.MigrationError && len(failed) > 0 && failed[len(failed)-1] != move.SchedulersChoice {
		return maxRefusals
	}
	return maxAttempts
}

func startOver(entry *hypervisorv1.ServerEvacuation) {
	entry.Attempts, entry.FailedDestinations = 0, nil
	move.Evacuation(entry).Mark(hypervisorv1.ServerPending, "", "")
}
