package eviction

import (
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// route gives each pending server a destination or a blocker, and returns those that may go, in order.
func (d *drain) route(r move.Routing) (ready move.Entries) {
	for _, host := range d.earlierDrains() {
		r.Planner.Drain(host, r.Underway)
	}
	for _, name := range d.eviction.Spec.PreferredDestinations {
		if host, err := r.Cloud.Resolve(name); err == nil {
			r.Options.Preferred = append(r.Options.Preferred, host.Host)
		}
	}
	for _, planned := range r.Planner.Drain(d.host, r.Options) {
		entry := d.entry(planned.Server)
		if d.rules.direct(entry, planned, d.eviction.Spec.DryRun); entry.Outcome == hypervisorv1.ServerPending {
			ready = append(ready, move.Migration(entry))
		}
	}
	d.tally()
	return ready
}

// earlierDrains lists the hosts whose servers have the first call on free capacity.
func (d *drain) earlierDrains() []string {
	own := hold.Of(d.cloud.Fleet, d.host)
	var hosts []string
	for _, h := range hold.All(d.cloud.Fleet) {
		earlier := own == nil || h.StartTime.Before(&own.StartTime) || (h.StartTime.Equal(&own.StartTime) && h.Host < own.Host)
		if h.Holder.Kind != hypervisorv1.HolderOnboarding && h.Host != d.host && (earlier || h.Holder.Kind == hypervisorv1.HolderFailover) {
			hosts = append(hosts, h.Host)
		}
	}
	return hosts
}

// direct applies the plan to one server. The plan only advises, so Nova's scheduler gets one attempt of its
// own: when the plan has no destination, and before we give up on the plan's.
func (r rules) direct(entry *hypervisorv1.ServerMove, planned plan.Move, dryRun bool) {
	schedulerTried := slices.Contains(entry.FailedDestinations, move.SchedulersChoice)
	lastAttempt := entry.Attempts > 0 && entry.Attempts == r.maxAttempts-1
	switch {
	case planned.Blocker != nil && planned.Blocker.HardAffinity:
		block(entry, blocker{hypervisorv1.ReasonHardAffinity, planned.Blocker.Message + ": have its owner shelve or recreate them"})
	case planned.Blocker != nil && (schedulerTried || dryRun):
		block(entry, blocker{hypervisorv1.ReasonNoDestination, planned.Blocker.Message + ": make room, or enable another host"})
	case planned.Blocker != nil || (lastAttempt && !schedulerTried):
		entry.Destination = move.SchedulersChoice
	default:
		entry.Destination = planned.Destination
	}
}
