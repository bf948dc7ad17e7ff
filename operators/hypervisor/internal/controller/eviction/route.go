package eviction

import (
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/movable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// route gives each pending server a destination or a blocker, and returns those that may go, in order.
func (d *drain) route(t *move.Tracker, r move.Routing) (ready move.Entries) {
	for _, host := range d.earlierDrains() {
		r.Planner.Drain(host, r.Underway)
	}
	for _, name := range d.eviction.Spec.PreferredDestinations {
		if host, err := r.Cloud.Resolve(name); err == nil {
			r.Options.Preferred = append(r.Options.Preferred, host.Host)
		}
	}
	r.Options.Modes = map[string]plan.Mode{}
	for _, entry := range d.status.Servers {
		facts, assessed := d.facts[entry.ID]
		if entry.Outcome == hypervisorv1.ServerPending && assessed {
			r.Options.Modes[entry.ID] = movable.Mode(entry.Method, t.Server(entry.ID), facts, d.rules.policy)
		} else {
			r.Options.Stay[entry.ID] = true
		}
	}
	for _, planned := range r.Planner.Drain(d.host, r.Options) {
		entry := d.entry(planned.Server)
		if d.rules.direct(entry, planned, movable.RestartRemedy(t.Server(entry.ID), d.facts[entry.ID], d.rules.policy)) {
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

// direct applies the plan to one server, and reports whether it may go now. The plan only advises, so Nova's
// scheduler gets one attempt of its own: when the plan has no live destination, and before we give up on the plan's.
func (r rules) direct(entry *hypervisorv1.ServerMove, planned plan.Move, restartRemedy string) (ready bool) {
	schedulerTried := slices.Contains(entry.FailedDestinations, move.SchedulersChoice)
	lastAttempt := entry.Attempts > 0 && entry.Attempts == r.maxAttempts-1
	switch blocker, final := planned.Blocker, schedulerTried || r.dryRun; {
	case blocker != nil && blocker.HardAffinity:
		move.Migration(entry).Block(hypervisorv1.ReasonHardAffinity, blocker.Message+": have its owner shelve or recreate them")
	case blocker != nil && final && blocker.OlderFits:
		move.Migration(entry).Block(hypervisorv1.ReasonNoDestination, blocker.Message+": make room on a host that is as new as this one; or "+restartRemedy)
	case blocker != nil && final:
		move.Migration(entry).Block(hypervisorv1.ReasonNoDestination, blocker.Message+": make room, or enable another host")
	case planned.Restart && final:
		// The next pass checks it as the cold move that it now is.
		r.queue(entry, movable.Choice{Method: hypervisorv1.MoveStopAndMove, Harm: movable.HarmRestart})
		entry.Destination = planned.Destination
	case blocker != nil || planned.Restart || (lastAttempt && !schedulerTried):
		entry.Destination, ready = move.SchedulersChoice, true
	default:
		entry.Destination, ready = planned.Destination, true
	}
	return ready
}
