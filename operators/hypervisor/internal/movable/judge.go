package movable

import (
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// Way is one of Nova's ways to move a server.
type Way int

// The ways.
const (
	Live Way = iota
	Cold
	Evacuate
)

// Policy is what the user has declared or consented to.
type Policy struct {
	MayReadTenantKeys bool
	AllowDowntime     bool
}

// Obstacle is why a server does not move.
type Obstacle struct {
	Reason, Cause, Remedy string
	// Uncertain is set if that depends on settings that no API shows, and Nova refuses the move without harm.
	Uncertain bool
	// Passing is set if it may go away by itself.
	Passing bool
}

// Message is the cause with the remedy.
func (o *Obstacle) Message() string {
	if o.Remedy == "" {
		return o.Cause
	}
	return o.Cause + ": " + o.Remedy
}

const (
	allowDowntime = "set spec.allowDowntime"
	grantKeys     = "let the Fleet's user read tenants' keys, and set the Fleet's spec.mayReadTenantKeys"
	recoverHost   = "repair the host and set spec.recover"
)

// Judge returns what rules out one way of moving a server, or nil.
// The obstacle of a live migration has no remedy if that is a cold migration; see Choose.
func (f Facts) Judge(way Way, policy Policy) *Obstacle {
	if obstacle := f.refusal(way); obstacle != nil {
		return obstacle
	}
	if way == Live {
		return f.judgeLive(policy)
	}
	return f.judgeOffline(way, policy)
}

// refusal covers what Nova's API refuses, and no consent helps with.
func (f Facts) refusal(way Way) *Obstacle {
	unmovable := func(cause, remedy string) *Obstacle {
		if way == Evacuate {
			remedy = recoverHost // Nothing can be detached from a dead host.
		}
		return &Obstacle{Reason: hypervisorv1.ReasonUnmovable, Cause: cause, Remedy: remedy}
	}
	switch {
	case f.Share:
		return unmovable("Nova moves no server that has a Manila share", "have its owner stop it and detach the share")
	case f.AcceleratorPort:
		return unmovable("Nova moves no server that has an accelerator port", "have its owner recreate it on another host")
	case f.Accelerator && way != Evacuate:
		return unmovable("Nova migrates no server that has an accelerator (accel:device_profile)", "have its owner shelve it, or recreate it on another host")
	case f.VTPM && way == Evacuate:
		return unmovable("Nova evacuates no server that has a vTPM", recoverHost)
	default:
		return nil
	}
}

// judgeLive puts the uncertain obstacles last, since a drain tries a move despite them.
func (f Facts) judgeLive(policy Policy) *Obstacle {
	const needsDowntime = hypervisorv1.ReasonNeedsDowntime
	switch {
	case f.VTPM && !f.HostOwnedTPMKey:
		return &Obstacle{Reason: needsDowntime, Cause: "Nova live-migrates no server that has a vTPM"}
	case f.EncryptedMemory:
		return &Obstacle{Reason: needsDowntime, Cause: "Nova live-migrates no server that has encrypted memory"}
	case f.PassthroughPort && !policy.AllowDowntime:
		return &Obstacle{Reason: needsDowntime, Cause: "Nova unplugs its SR-IOV ports for the whole of a live migration", Remedy: allowDowntime}
	case f.unanswered(Ports) != nil && !policy.AllowDowntime:
		return f.unanswered(Ports)
	case f.EncryptedVolume && !policy.MayReadTenantKeys:
		return &Obstacle{Reason: hypervisorv1.ReasonNeedsTenantKey, Cause: "no migration works without the key of its encrypted volume", Remedy: grantKeys, Uncertain: true}
	case f.VTPM:
		return &Obstacle{Reason: needsDowntime, Cause: "Nova live-migrates a vTPM only from 2026.1", Uncertain: true}
	case f.PCIDevice:
		return &Obstacle{Reason: needsDowntime, Cause: "Nova live-migrates a PCI device only if its alias is live_migratable", Uncertain: true}
	default:
		return nil
	}
}

// judgeOffline guards the keys: the destination asks for them after the server has changed hosts, and Nova does not roll that back.
func (f Facts) judgeOffline(way Way, policy Policy) *Obstacle {
	move, remedy := "a cold migration", grantKeys
	if way == Evacuate {
		move, remedy = "an evacuation", grantKeys+"; or "+recoverHost
	}
	needsKey := func(device string) *Obstacle {
		return &Obstacle{Reason: hypervisorv1.ReasonNeedsTenantKey, Cause: move + " without the key of its " + device + " would leave it in ERROR", Remedy: remedy}
	}
	switch {
	case f.StaleAttachment != "" && way == Cold:
		return &Obstacle{
			Reason: hypervisorv1.ReasonUnmovable, Cause: "a migration that was cut short has left a volume attached twice, so a cold migration would leave it in ERROR",
			Remedy: "with the server stopped, run openstack volume attachment delete " + f.StaleAttachment,
		}
	case f.unanswered(Attachments) != nil:
		return f.unanswered(Attachments)
	case policy.MayReadTenantKeys:
		return nil
	case f.VTPM:
		return needsKey("vTPM")
	case f.EncryptedVolume:
		return needsKey("encrypted volume")
	case way == Evacuate:
		return f.unanswered(Volumes) // Nova itself refuses a vTPM.
	default:
		return f.unanswered(Volumes, Image)
	}
}

// unanswered holds a move back while a service that could tell of harm is failing. One that is absent holds nothing back.
func (f Facts) unanswered(lookups ...Lookup) *Obstacle {
	for _, gap := range f.Gaps {
		if gap.Err != nil && slices.Contains(lookups, gap.Lookup) {
			return &Obstacle{Reason: hypervisorv1.ReasonCheckFailed, Cause: "cannot check for " + string(gap.Lookup) + " (" + gap.Err.Error() + ")", Remedy: "repair that service", Passing: true}
		}
	}
	return nil
}
