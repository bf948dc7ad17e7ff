package failover

import (
	"errors"
	"fmt"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// leftovers are what a server's unfinished moves have left outside Nova's record of it.
type leftovers struct {
	// bindings are inactive. Neutron answers 500 when an evacuation binds a port to the host of one.
	bindings []binding
	// attachments are those that Nova does not know of. Cinder refuses to connect their volumes to any host.
	attachments []attachment
	// portsUnread and volumesUnread say why those two may be incomplete.
	portsUnread, volumesUnread error
	// copiedDisks is set if a live migration is known to have copied disks, which its two hosts then do not share.
	copiedDisks bool
	// uncounted is set if the source died before it saved the byte counts that would tell.
	uncounted bool
	// closed says, for each host that may run a copy and takes no server, why not.
	closed map[string]string
}

type binding struct {
	port, host string
	// refusal is why it could not be deleted.
	refusal error
}

type attachment struct {
	id, volume string
	refusal    error
}

// A way says where a server may be evacuated to, or why nowhere. The zero value is anywhere.
type way struct {
	// only is the one host that it may go to.
	only  string
	avoid []string

	reason, message string
}

func blocked(reason, format string, args ...any) way {
	return way{reason: reason, message: fmt.Sprintf(format, args...)}
}

// suspects returns the moves whose destination may be running a copy of a server.
func (r rules) suspects(serverID string) []nova.Migration {
	if r.cleanedUp(serverID) {
		return nil
	}
	return only(r.history.cutShort(serverID), func(m nova.Migration) bool { return mayHaveStarted(m) && !r.fenced[m.Destination] })
}

func (r rules) cleanedUp(serverID string) bool { return slices.Contains(r.consent.CleanedUp, serverID) }

// wayOut decides where a server may go, given what its unfinished moves have left.
func (r rules) wayOut(server *nova.Server, left leftovers) way {
	w := r.wayPastCopy(server, left)
	if w.reason != "" {
		return w
	}
	for _, b := range left.bindings {
		switch {
		case b.refusal == nil || b.host == r.Host:
		case b.host == w.only:
			return blocked(hypervisorv1.ReasonCleanupRefused, "it must go to %s, where a copy of it may be running, but its migration left a port binding there (%s): %s; or %s",
				b.host, b.refusal, b.remedy(), removeCopy(server, b.host))
		default:
			w.avoid = append(w.avoid, b.host)
		}
	}
	for _, a := range left.attachments {
		if a.refusal != nil {
			return blocked(hypervisorv1.ReasonCleanupRefused, "its migration left a second attachment of volume %s (%s): run openstack --os-volume-api-version 3.27 volume attachment delete %s",
				a.volume, a.refusal, a.id)
		}
	}
	if !r.cleanedUp(server.ID) {
		w = r.wayPastUnknown(server, left, w)
	}
	slices.Sort(w.avoid)
	w.avoid = slices.Compact(w.avoid)
	return w
}

// wayPastCopy keeps a server from running twice. No API shows a guest on a host that Nova does not name, but
// nova-compute refuses an evacuation if it has the guest already. So going to that very host is safe either way.
func (r rules) wayPastCopy(server *nova.Server, left leftovers) way {
	suspects := r.suspects(server.ID)
	if len(suspects) == 0 {
		return way{}
	}
	m := suspects[0]
	// The source swaps the bindings once the guest has switched over.
	switched := m.Status == migrationPostCopy || isLive(m) && slices.ContainsFunc(left.bindings, func(b binding) bool { return b.host == r.Host })
	other := slices.IndexFunc(suspects, func(older nova.Migration) bool { return older.Destination != m.Destination })
	ownDisks := isLive(m) && left.copiedDisks && server.HasHostDisks()
	switch {
	case switched:
		return blocked(hypervisorv1.ReasonMayRunElsewhere, "it had switched over to %s when the host died, so it probably runs there with its latest data, unknown to Nova: %s",
			m.Destination, removeCopy(server, m.Destination))
	case other >= 0:
		return blocked(hypervisorv1.ReasonMayRunElsewhere, "its moves to %s and %s were cut short, so it may be running on either: %s",
			suspects[other].Destination, m.Destination, removeCopy(server, "both"))
	case left.uncounted:
		return blocked(hypervisorv1.ReasonMayRunElsewhere, "%s, and nothing shows whether its disks there are shared or half copied: %s", mayRun(m), removeCopy(server, m.Destination))
	case ownDisks && len(server.VolumeIDs) == 0 && left.portsUnread == nil:
		return way{} // A copy would have no disk in common with it, and no network.
	case ownDisks:
		return blocked(hypervisorv1.ReasonMayRunElsewhere, "%s, and Nova would start it there from a half-copied disk: %s", mayRun(m), removeCopy(server, m.Destination))
	case left.closed[m.Destination] != "":
		return blocked(hypervisorv1.ReasonMayRunElsewhere, "%s. Only an evacuation to that host can tell, but it is %s: change that, or fail it over if it is dead; or %s",
			mayRun(m), left.closed[m.Destination], removeCopy(server, m.Destination))
	default:
		return way{only: m.Destination}
	}
}

// wayPastUnknown allows for what cannot be read: disks on a move's destination, and Neutron or Cinder if they do not answer.
func (r rules) wayPastUnknown(server *nova.Server, left leftovers, w way) way {
	for _, m := range r.history.cutShort(server.ID) {
		switch {
		case isLive(m) && touchedDestination(m) && left.volumesUnread != nil:
			return blocked(hypervisorv1.ReasonLeftoversUnknown, "its migration to %s left a second attachment of each volume, which cannot be read (%s): repair that; or delete those that "+
				"openstack server volume list does not show, and %s", m.Destination, left.volumesUnread, removeCopy(server, m.Destination))
		case isLive(m) && m.Destination == w.only && left.portsUnread != nil:
			return blocked(hypervisorv1.ReasonLeftoversUnknown, "%s, and its port bindings cannot be read (%s): repair that; or delete the inactive ones, and %s",
				mayRun(m), left.portsUnread, removeCopy(server, m.Destination))
		case m.Destination == w.only:
		case isLive(m) && left.portsUnread != nil, !isEvacuation(m) && touchedDestination(m) && server.HasHostDisks():
			// Nova takes disks that it finds on a destination for shared storage, and boots them as they are.
			w.avoid = append(w.avoid, m.Destination)
		}
	}
	return w
}

func (b binding) remedy() string {
	if errors.Is(b.refusal, nova.ErrForbidden) {
		return fmt.Sprintf("give the Fleet's user the role %s; or %s", nova.RoleService, b.byHand())
	}
	return b.byHand()
}

func (b binding) byHand() string {
	return fmt.Sprintf("send Neutron DELETE /v2.0/ports/%s/bindings/%s as a user with the role %s", b.port, b.host, nova.RoleService)
}

func mayRun(m nova.Migration) string {
	return fmt.Sprintf("%s %d to %s was cut short, so it may be running there", m.Type, m.ID, m.Destination)
}

// removeCopy tells a person how to make sure that a server runs nowhere.
func removeCopy(server *nova.Server, host string) string {
	disks := ""
	if server.HasHostDisks() {
		disks = ", save and remove its disks there unless they are on shared storage"
	}
	return fmt.Sprintf("on %s, shut down and undefine domain %s if virsh shows it%s, then add that ID to spec.consent.cleanedUp", host, server.ID, disks)
}
