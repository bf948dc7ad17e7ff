package move

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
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

func (t *Tracker) look(ctx context.Context) (*view, error) {
	v := &view{groups: t.cloud.Groups, fresh: maps.Clone(t.servers)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v.cloud, err = t.cloud.WithFreshCapacity(ctx)
		return err
	})
	group.Go(func() error {
		migrations, err := t.cloud.Nova.Migrations(ctx, nova.MigrationFilter{ChangedSince: t.cloud.Time.Add(-cloud.ClockSkew)})
		v.recent = newestByServer(migrations)
		return err
	})
	group.Go(func() error { return t.lookAtGroups(ctx, v) })
	return v, group.Wait()
}

// lookAtGroups reads the groups, and the other members, of servers that are newer than the snapshot.
func (t *Tracker) lookAtGroups(ctx context.Context, v *view) error {
	newcomers := slices.DeleteFunc(slices.Collect(maps.Keys(t.servers)), func(id string) bool { return t.cloud.Servers[id] != nil })
	if len(newcomers) == 0 {
		return nil
	}
	groups, err := t.cloud.FreshGroups(ctx)
	if err != nil {
		return err
	}
	if v.groups = groups; t.cloud.Degraded() {
		// The groups are those last known. The newcomers may share one, so they move one at a time.
		v.groups = append([]nova.ServerGroup{{ID: "unknown", Members: newcomers}}, groups...)
	}
	for _, group := range groups {
		if !slices.ContainsFunc(group.Members, func(id string) bool { return t.servers[id] != nil }) {
			continue
		}
		for _, id := range group.Members {
			if v.fresh[id] != nil || t.cloud.Servers[id] != nil {
				continue
			}
			server, err := t.cloud.FreshMember(ctx, id)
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

// Routing is what an owner needs to give its pending servers their destinations.
type Routing struct {
	// Cloud has each host's present state and capacity.
	Cloud *cloud.Cloud
	// Planner knows the moves under way, whoever started them.
	Planner *plan.Planner
	// Underway leaves those moves out of a plan for another host.
	Underway plan.Options
	// Options plan the owner's pending servers, each away from the hosts that have failed it.
	Options plan.Options
}

func (v *view) routing(host string, entries Entries, traffic *traffic) Routing {
	r := Routing{
		Cloud: v.cloud, Planner: plan.New(v.model(host)),
		Underway: plan.Options{Stay: map[string]bool{}}, Options: plan.Options{Stay: map[string]bool{}, Avoid: map[string][]string{}},
	}
	r.Planner.SetAvailable(host, false)
	for id, active := range traffic.moves {
		r.Underway.Stay[id], r.Options.Stay[id] = true, true
		r.Planner.Underway(id, active.destination, active.claimed)
	}
	// Only a server with an entry is planned, though others may be on the host by now.
	for id := range v.fresh {
		r.Options.Stay[id] = true
	}
	for _, e := range entries {
		r.Options.Stay[e.ID], r.Options.Avoid[e.ID] = e.Outcome() != hypervisorv1.ServerPending, *e.failedDestinations
	}
	return r
}
