package eviction

import (
	"fmt"
	"slices"
	"strings"
	"time"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// rules are what the decisions about a server depend on, besides the server.
type rules struct {
	move.Rules

	maxAttempts   int32
	allowDowntime bool
	// adopt takes the moves that began after since for our own, because the status that listed them was lost.
	adopt bool
	since time.Time
}

// adoptMove follows a migration of ours that the status does not list.
func (r rules) adoptMove(entry *hypervisorv1.ServerMove, record *nova.Migration) {
	if entry.Attempt != nil || !r.adopt || record == nil || !record.InProgress() || record.Created.Before(r.since) {
		return
	}
	if method, ok := methodOf[record.Type]; ok {
		entry.Method, entry.Attempts = method, 1
		move.Migration(entry).Adopt(record, r.Now)
	}
}

var methodOf = map[string]hypervisorv1.MoveMethod{nova.TypeLive: hypervisorv1.MoveLive, nova.TypeCold: hypervisorv1.MoveCold}

// assess decides about a server that we are not moving.
func (r rules) assess(entry *hypervisorv1.ServerMove, stage move.Stage, seen move.Observation) {
	switch server := seen.Server; {
	case stage == move.Arrived && seen.Record != nil && seen.Record.Status == nova.MigrationFinished:
		entry.Attempt = nil
		block(entry, blockers[nova.StatusVerifyResize])
	case stage == move.Arrived:
		move.Migration(entry).Finish()
	case server.TaskState != "" || server.Status == nova.StatusBuild || server.Status == nova.StatusShelved:
		r.await(entry, server)
	case server.Status == nova.StatusActive || server.Status == nova.StatusPaused || server.Status == nova.StatusShutoff:
		r.chooseMethod(entry, server)
	case server.Status == nova.StatusError && server.Fault != "":
		block(entry, blockers[nova.StatusError])
		entry.LastError = server.Fault
	default:
		known, ok := blockers[server.Status]
		if !ok {
			known = blocker{hypervisorv1.ReasonUnsupportedState, "Nova migrates no server that is " + server.Status}
		}
		block(entry, known)
	}
}

type blocker struct{ reason, message string }

var blockers = map[string]blocker{
	nova.StatusSuspended:    {hypervisorv1.ReasonServerSuspended, "Nova cannot migrate a suspended server: have its owner resume it"},
	nova.StatusRescue:       {hypervisorv1.ReasonServerRescued, "Nova cannot migrate a server in rescue mode: have its owner unrescue it"},
	nova.StatusError:        {hypervisorv1.ReasonServerError, "the server is in ERROR: repair it with a hard reboot, or delete it"},
	nova.StatusVerifyResize: {hypervisorv1.ReasonUnconfirmedResize, "someone else's resize or migration is unconfirmed: have them confirm or revert it"},
}

func (r rules) await(entry *hypervisorv1.ServerMove, server *nova.Server) {
	doing := server.TaskState
	if doing == "" {
		doing = strings.ToLower(server.Status)
	}
	entry.Destination = ""
	if r.Now.Sub(server.Updated) > r.StallTimeout {
		block(entry, blocker{hypervisorv1.ReasonServerBusy, fmt.Sprintf("it has been %s for over %s: see the logs of nova-compute", doing, r.StallTimeout)})
		return
	}
	move.Migration(entry).Mark(hypervisorv1.ServerWaiting, hypervisorv1.ReasonServerBusy, "it is "+doing)
}

func (r rules) chooseMethod(entry *hypervisorv1.ServerMove, server *nova.Server) {
	obstacle := liveObstacle(server.Flavor)
	liveFailed := entry.Method == hypervisorv1.MoveStopAndMove || (entry.Method == hypervisorv1.MoveLive && entry.Attempts >= r.maxAttempts)
	method := hypervisorv1.MoveLive
	switch {
	case server.Status == nova.StatusShutoff:
		method = hypervisorv1.MoveCold
	case server.Status == nova.StatusActive && r.allowDowntime && (obstacle != "" || liveFailed):
		method = hypervisorv1.MoveStopAndMove
	case obstacle != "":
		block(entry, blocker{hypervisorv1.ReasonNeedsDowntime, "its flavor has " + obstacle + ", which rules out live migration: " + downtimeRemedy(server)})
		return
	}
	if entry.Method != method || entry.Outcome.Left() {
		entry.Method, entry.Attempts, entry.FailedDestinations = method, 0, nil
	}
	if entry.Attempts < r.maxAttempts {
		move.Migration(entry).Mark(hypervisorv1.ServerPending, "", "")
		return
	}
	alternative := ""
	if method == hypervisorv1.MoveLive {
		alternative = downtimeRemedy(server)
	}
	move.Migration(entry).GiveUp(alternative)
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

func block(entry *hypervisorv1.ServerMove, b blocker) {
	move.Migration(entry).Block(b.reason, b.message)
}

// Obstacle says why a drain could not move a server as it is now, whatever room there is. It is empty if nothing does.
func Obstacle(server *nova.Server, allowDowntime bool) string {
	var entry hypervisorv1.ServerMove
	rules{Rules: move.Rules{Now: server.Updated}, maxAttempts: 1, allowDowntime: allowDowntime}.assess(&entry, move.AtSource, move.Observation{Server: server})
	if !entry.Outcome.Stuck() {
		return ""
	}
	return entry.Message
}
