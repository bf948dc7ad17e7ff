package deadhost

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/link"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/movable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// slack is how much later than due a reading may come before it counts as a gap.
const slack = 5 * time.Second

// downHosts lists the hosts that Nova does not hear from and that nobody has taken down on purpose.
func downHosts(snapshot *cloud.Snapshot, fleet *hypervisorv1.Fleet, now time.Time) []*cloud.Host {
	var down []*cloud.Host
	for _, host := range snapshot.Hosts {
		if host.Up {
			continue
		}
		held := hold.Of(fleet, host.Host)
		rebooting := held != nil && held.RebootDeadline != nil && now.Before(held.RebootDeadline.Time)
		failedOver := held != nil && held.Holder.Kind == hypervisorv1.HolderFailover
		parked := !host.Open() && len(host.Servers) == 0 && !failedOver
		if !rebooting && !parked {
			down = append(down, host)
		}
	}
	slices.SortFunc(down, func(a, b *cloud.Host) int { return strings.Compare(a.Host, b.Host) })
	return down
}

// exemption says why a host that is down is not failed over whatever the signals, or returns "".
func exemption(fleet *hypervisorv1.Fleet, hv *hypervisorv1.Hypervisor, host *cloud.Host, sharedStorage bool) string {
	policy := fleet.Spec.Failover
	included := slices.DeleteFunc(slices.Clone(host.Servers), func(server *nova.Server) bool { return movable.Exclusion(policy.Exclude, server) != "" })
	recoverable := func(server *nova.Server) bool {
		return !server.HasHostDisks() || sharedStorage || policy.AllowDataLoss || slices.Contains(policy.DataLossProjects, hypervisorv1.ProjectID(server.ProjectID))
	}
	switch held := hold.Of(fleet, host.Host); {
	case held != nil && held.Holder.Kind == hypervisorv1.HolderFailover:
		return "see Failover \"" + held.Holder.Name + "\""
	case host.CellDown:
		return "the database of its cell does not answer"
	case host.ForcedDown:
		return "someone else has forced it down"
	case len(host.Servers) == 0:
		return "it has no servers"
	case hv == nil:
		return "it has no Hypervisor"
	case !ptr.Deref(hv.Spec.HighAvailability, true):
		return "its Hypervisor has highAvailability off"
	case len(included) == 0:
		return "failover.exclude leaves all of its servers out"
	case !slices.ContainsFunc(included, recoverable):
		return "all of its servers have local disks, and failover.allowDataLoss is off"
	}
	if err := link.RequireFenceable(hv); err != nil {
		return err.Error()
	}
	return ""
}

// signal is one sign of a host's life or death that does not pass through Nova's message broker.
type signal struct {
	says    verdict
	because string
}

type verdict int

const (
	unsure verdict = iota
	alive
	dead
)

// weigh needs one signal that says dead, and none that says alive.
func weigh(signals []signal) (evidence string, isDead bool) {
	by := map[verdict][]string{}
	for _, s := range signals {
		by[s.says] = append(by[s.says], s.because)
	}
	switch {
	case len(by[alive]) > 0:
		return strings.Join(by[alive], " and "), false
	case len(by[dead]) > 0:
		return strings.Join(by[dead], " and "), true
	default:
		doubts := slices.DeleteFunc(by[unsure], func(because string) bool { return because == "" })
		return strings.Join(append([]string{"no second signal agrees"}, doubts...), ", and "), false
	}
}

// vigil measures for how long each host has been seen dead without a break, by the readings' own times.
type vigil struct {
	// last is the time of the latest reading.
	last time.Time
	// excused is how long that reading waited for a cell that is down, which is no gap.
	excused time.Duration
	// since has the hosts that are suspects in this pass, and before those of the previous pass.
	since, before map[string]time.Time
}

// observe begins a pass. After a gap in the readings, nothing that was seen before counts.
func (v *vigil) observe(snapshot *cloud.Snapshot, interval time.Duration) {
	v.before, v.since = v.since, map[string]time.Time{}
	if snapshot.UnbrokenSince.After(v.last) || snapshot.Time.Sub(v.last) > 2*interval+slack+v.excused {
		v.before = nil
	}
	if v.last, v.excused = snapshot.Time, 0; snapshot.Degraded() {
		v.excused = snapshot.Took
	}
}

// suspect notes that a host looks dead in this pass, and returns for how long it has.
func (v *vigil) suspect(host string) time.Duration {
	since, ok := v.before[host]
	if !ok {
		since = v.last
	}
	v.since[host] = since
	return v.last.Sub(since)
}
