package movable

import (
	"cmp"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// What a move does to a running server.
const (
	HarmRestart   = "it is shut down, moved and started again"
	HarmUnplugged = "it is without its SR-IOV ports until it has moved"
)

// Stage says how far a drain has come with live-migrating a server.
type Stage int

const (
	// Predicting takes an uncertain obstacle for a certain one, so that a plan promises no more than it can keep.
	Predicting Stage = iota
	// Trying lets Nova decide about an uncertain obstacle.
	Trying
	// LiveFailed means that the attempts at live migration are used up.
	LiveFailed
)

// Choice is how a drain moves a server, or why it does not.
type Choice struct {
	// Method is empty if the server stays. So is Obstacle then, if nothing explains why live migration failed.
	Method   hypervisorv1.MoveMethod
	Obstacle *Obstacle
	// Harm is what the method does to the server, if anything.
	Harm string
}

// Choose picks the least harmful way that the policy allows.
func Choose(server *nova.Server, facts Facts, policy Policy, stage Stage) Choice {
	if obstacle := stateObstacle(server); obstacle != nil {
		return Choice{Obstacle: obstacle}
	}
	live, cold := facts.Judge(Live, policy), facts.Judge(Cold, policy)
	if server.Status == nova.StatusShutoff {
		if cold != nil {
			return Choice{Obstacle: cold}
		}
		return Choice{Method: hypervisorv1.MoveCold}
	}
	switch {
	case stage != LiveFailed && (live == nil || (live.Uncertain && stage == Trying)):
		if facts.PassthroughPort {
			return Choice{Method: hypervisorv1.MoveLive, Harm: HarmUnplugged}
		}
		return Choice{Method: hypervisorv1.MoveLive}
	case live != nil && live.Remedy != "":
		return Choice{Obstacle: live}
	case MayRestart(server, facts, policy):
		return Choice{Method: hypervisorv1.MoveStopAndMove, Harm: HarmRestart}
	case cold != nil && cold.Passing && policy.AllowDowntime:
		return Choice{Obstacle: cold}
	case live == nil:
		return Choice{}
	}
	obstacle := *live
	if cold != nil && !cold.Passing {
		obstacle.Reason, obstacle.Cause = cold.Reason, live.Cause+", and "+cold.Cause
	}
	obstacle.Remedy = RestartRemedy(server, facts, policy)
	return Choice{Obstacle: &obstacle}
}

// MayRestart reports whether a drain may stop, move and start a server.
func MayRestart(server *nova.Server, facts Facts, policy Policy) bool {
	return server.Status == nova.StatusActive && policy.AllowDowntime && facts.Judge(Cold, policy) == nil
}

// Mode tells the planner how a server moves by a method.
func Mode(method hypervisorv1.MoveMethod, server *nova.Server, facts Facts, policy Policy) plan.Mode {
	switch {
	case method != hypervisorv1.MoveLive:
		return plan.Offline
	case MayRestart(server, facts, policy):
		return plan.LiveOrRestart
	default:
		return plan.Live
	}
}

// RestartRemedy says all that it takes to move a running or paused server cold.
func RestartRemedy(server *nova.Server, facts Facts, policy Policy) string {
	var steps []string
	if cold := facts.Judge(Cold, policy); cold != nil && !cold.Passing {
		steps = append(steps, cold.Remedy)
	}
	if server.Status == nova.StatusPaused {
		steps = append(steps, "have its owner unpause and stop it")
	} else if !policy.AllowDowntime {
		steps = append(steps, allowDowntime)
	}
	return strings.Join(steps, "; then ")
}

// stateObstacle returns what a server's state rules out, or nil if Nova can migrate it now.
func stateObstacle(server *nova.Server) *Obstacle {
	if doing := activity(server); doing != "" {
		return &Obstacle{Reason: hypervisorv1.ReasonServerBusy, Cause: "it is " + doing, Passing: true}
	}
	obstacle := func(reason, cause, remedy string) *Obstacle {
		return &Obstacle{Reason: reason, Cause: cause, Remedy: remedy}
	}
	switch server.Status {
	case nova.StatusActive, nova.StatusPaused, nova.StatusShutoff:
		return nil
	case nova.StatusSuspended:
		return obstacle(hypervisorv1.ReasonServerSuspended, "Nova cannot migrate a suspended server", "have its owner resume it")
	case nova.StatusRescue:
		return obstacle(hypervisorv1.ReasonServerRescued, "Nova cannot migrate a server in rescue mode", "have its owner unrescue it")
	case nova.StatusError:
		return obstacle(hypervisorv1.ReasonServerError, "the server is in ERROR", "repair it with a hard reboot, or delete it")
	case nova.StatusVerifyResize:
		return UnconfirmedResize()
	case nova.StatusShelved:
		return obstacle(hypervisorv1.ReasonServerShelved, "it is shelved, and keeps its disks on the host until Nova offloads it",
			"run openstack server shelve --offload "+server.ID)
	case nova.StatusSoftDeleted:
		return obstacle(hypervisorv1.ReasonServerSoftDeleted, "it is soft-deleted, and its owner can restore it on this host until Nova reclaims it",
			"wait for that, restore it, or run openstack server delete --force "+server.ID)
	default:
		return obstacle(hypervisorv1.ReasonUnsupportedState, "Nova migrates no server that is "+server.Status, "")
	}
}

// UnconfirmedResize is the obstacle of a server that a revert would put back on its old host.
func UnconfirmedResize() *Obstacle {
	return &Obstacle{Reason: hypervisorv1.ReasonUnconfirmedResize, Cause: "someone else's resize or migration is unconfirmed", Remedy: "have them confirm or revert it"}
}

// passingStates each end by themselves. Nova derives all but BUILD from a task.
var passingStates = map[string]string{
	nova.StatusBuild: "being built", nova.StatusMigrating: "migrating", nova.StatusRebuild: "rebuilding", nova.StatusResize: "resizing",
	"REBOOT": "rebooting", "HARD_REBOOT": "rebooting", "PASSWORD": "updating its password", "REVERT_RESIZE": "reverting a resize",
}

// activity says what a server is in the middle of, if anything.
func activity(server *nova.Server) string {
	if server.TaskState == "" && server.Status == nova.StatusActive && server.PowerState == nova.PowerShutdown {
		return "shutting down" // From within, which Nova is about to note.
	}
	return cmp.Or(server.TaskState, passingStates[server.Status])
}
