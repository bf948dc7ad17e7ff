package eviction

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// view is the whole cloud: the shared snapshot, corrected by what has happened since.
type view struct {
	cloud  *cloud.Cloud
	groups []nova.ServerGroup
	// fresh has the servers that were read just now.
	fresh map[string]*nova.Server
	// recent has the newest migration of each server that has had one lately.
	recent map[string]*nova.Migration
}

func (d *drain) look(ctx context.Context, s survey) (*view, error) {
	v := &view{groups: d.cloud.Groups, fresh: map[string]*nova.Server{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v.cloud, err = d.cloud.WithFreshCapacity(ctx)
		return err
	})
	group.Go(func() error {
		migrations, err := d.cloud.Nova.Migrations(ctx, nova.MigrationFilter{ChangedSince: d.cloud.Time.Add(-cloud.ClockSkew)})
		v.recent = newestByServer(migrations)
		return err
	})
	group.Go(func() error { return d.lookAtGroups(ctx, v, s) })
	return v, group.Wait()
}

// lookAtGroups reads the groups, and the other members, of servers that are newer than the snapshot.
func (d *drain) lookAtGroups(ctx context.Context, v *view, s survey) (err error) {
	unknown := false
	for id, server := range s.servers {
		v.fresh[id] = server
		unknown = unknown || d.cloud.Servers[id] == nil
	}
	if !unknown {
		return nil
	}
	if v.groups, err = d.cloud.Nova.ServerGroups(ctx); err != nil {
		return err
	}
	for _, group := range v.groups {
		if !slices.ContainsFunc(group.Members, func(id string) bool { return s.servers[id] != nil }) {
			continue
		}
		for _, id := range group.Members {
			if v.fresh[id] != nil || d.cloud.Servers[id] != nil {
				continue
			}
			server, err := d.cloud.Nova.Server(ctx, id)
			if err != nil && !errors.Is(err, nova.ErrNotFound) {
				return err
			}
			v.fresh[id] = &server
		}
	}
	return nil
}

func (v *view) model(host string) plan.Cloud {
	model := v.cloud.Model()
	model.Groups = cloud.ModelGroups(v.groups)
	for i := range model.Servers {
		if m := v.recent[model.Servers[i].ID]; m != nil && m.Succeeded() {
			model.Servers[i].Host = m.Destination
		}
	}
	model.Servers = slices.DeleteFunc(model.Servers, func(s plan.Server) bool { return s.Host == host || v.fresh[s.ID] != nil })
	for _, server := range v.fresh {
		if on := v.cloud.Hosts[server.Host]; on != nil {
			model.Servers = append(model.Servers, cloud.ModelServer(server, on.Zone))
		}
	}
	return model
}

// route gives each pending server a destination or a blocker, and returns their IDs in the order in which they should go.
func (d *drain) route(v *view, t *traffic) []string {
	planner := plan.New(v.model(d.host))
	planner.SetAvailable(d.host, false)
	underway := plan.Options{Stay: map[string]bool{}}
	for id, move := range t.moves {
		underway.Stay[id] = true
		planner.Underway(id, move.destination, move.claimed)
	}
	for _, host := range d.earlierDrains() {
		planner.Drain(host, underway)
	}

	options := plan.Options{Stay: map[string]bool{}, Avoid: map[string][]string{}}
	for _, name := range d.eviction.Spec.PreferredDestinations {
		if host, err := v.cloud.Resolve(name); err == nil {
			options.Preferred = append(options.Preferred, host.Host)
		}
	}
	moves := map[string]*hypervisorv1.ServerMove{}
	for i := range d.status.Servers {
		move := &d.status.Servers[i]
		moves[move.ID] = move
		options.Stay[move.ID], options.Avoid[move.ID] = move.Outcome != hypervisorv1.ServerPending, move.FailedDestinations
	}
	var order []string
	for _, planned := range planner.Drain(d.host, options) {
		d.rules.direct(moves[planned.Server], planned, d.eviction.Spec.DryRun)
		order = append(order, planned.Server)
	}
	return order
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
func (r rules) direct(move *hypervisorv1.ServerMove, planned plan.Move, dryRun bool) {
	schedulerTried := slices.Contains(move.FailedDestinations, schedulersChoice)
	lastAttempt := move.Attempts > 0 && move.Attempts == r.maxAttempts-1
	switch {
	case planned.Blocker != nil && planned.Blocker.HardAffinity:
		block(move, blocker{hypervisorv1.ReasonHardAffinity, planned.Blocker.Message + ": have its owner shelve or recreate them"})
	case planned.Blocker != nil && (schedulerTried || dryRun):
		block(move, blocker{hypervisorv1.ReasonNoDestination, planned.Blocker.Message + ": make room, or enable another host"})
	case planned.Blocker != nil || (lastAttempt && !schedulerTried):
		move.Destination = schedulersChoice
	default:
		move.Destination = planned.Destination
	}
}
