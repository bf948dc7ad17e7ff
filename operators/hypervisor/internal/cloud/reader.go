package cloud

import (
	"context"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	// ClockSkew is how far Nova's clock may lag behind ours before a listing of changes misses one.
	ClockSkew = time.Minute
	// relistInterval bounds how long such a miss lasts.
	relistInterval = 10 * time.Minute
)

// reader takes snapshots. Servers are by far the dearest listing, so it mostly asks only for their changes.
type reader struct {
	client   *nova.Client
	last     *Snapshot
	relisted time.Time
}

func (r *reader) read(ctx context.Context) (*Snapshot, error) {
	start := time.Now()
	relist := r.last == nil || start.Sub(r.relisted) > relistInterval

	var now reading
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if now.servers, err = r.servers(ctx, relist); err != nil {
			return err
		}
		// Read second, so that the group of every listed server is known.
		now.groups, err = r.client.ServerGroups(ctx)
		return err
	})
	group.Go(func() (err error) {
		if now.services, err = r.client.Services(ctx, ""); err != nil {
			return err
		}
		if now.hypervisors, err = r.client.Hypervisors(ctx); err != nil {
			return err
		}
		if now.aggregates, err = r.client.Aggregates(ctx); err != nil {
			return err
		}
		now.providers, err = readProviders(ctx, r.client)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	r.last = now.snapshot()
	r.last.Time = start
	if relist {
		r.relisted = start
	}
	return r.last, nil
}

func (r *reader) servers(ctx context.Context, relist bool) (map[string]*nova.Server, error) {
	var filter nova.ServerFilter
	servers := map[string]*nova.Server{}
	if !relist {
		filter.ChangedSince = r.last.Time.Add(-ClockSkew)
		servers = maps.Clone(r.last.Servers)
	}
	listed, err := r.client.Servers(ctx, filter)
	if err != nil {
		return nil, err
	}
	extraSpecs := map[string]map[string]string{}
	for _, server := range listed {
		if server.Status == nova.StatusDeleted || server.Status == nova.StatusSoftDeleted {
			delete(servers, server.ID)
			continue
		}
		// The servers of one flavor share one map.
		if known, ok := extraSpecs[server.Flavor.Name]; ok && maps.Equal(known, server.Flavor.ExtraSpecs) {
			server.Flavor.ExtraSpecs = known
		}
		extraSpecs[server.Flavor.Name] = server.Flavor.ExtraSpecs
		servers[server.ID] = &server
	}
	return servers, nil
}
