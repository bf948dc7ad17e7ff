package failover

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// clearWays deletes what unfinished moves have left in the way of the pending servers, and blocks those that cannot go.
// It works on several at once, so that a slow Neutron or Cinder holds up the others as little as it can.
func (p *pass) clearWays(ctx context.Context, t *move.Tracker) (map[string]way, error) {
	ways := map[string]way{}
	hindered := p.hindered()
	if len(hindered) == 0 {
		return ways, nil
	}
	if err := p.requireFence(ctx); err != nil {
		return nil, err
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(int(p.failover.Spec.MaxParallel))
	for _, e := range hindered {
		group.Go(func() error {
			w, err := p.clearWay(ctx, t.Server(e.ID))
			mu.Lock()
			defer mu.Unlock()
			if ways[e.ID] = w; w.reason != "" {
				e.Block(w.reason, w.message)
			}
			return err
		})
	}
	return ways, group.Wait()
}

// hindered returns the pending servers that have unfinished moves.
func (p *pass) hindered() move.Entries {
	return p.entries().Where(func(e move.Entry) bool {
		return e.Outcome() == hypervisorv1.ServerPending &&
			(len(p.rules.history.cutShort(e.ID)) > 0 || slices.ContainsFunc(p.rules.history.unsettled(e.ID), isLive))
	})
}

// clearWay deletes nothing of a server that is not going anywhere.
func (p *pass) clearWay(ctx context.Context, server *nova.Server) (way, error) {
	left, err := p.readLeftovers(ctx, server)
	if err != nil {
		return way{}, err
	}
	if w := p.rules.wayOut(server, left); w.reason != "" {
		return w, nil
	}
	p.deleteBindings(ctx, left.bindings)
	if w := p.rules.wayOut(server, left); w.reason != "" {
		return w, nil
	}
	for i, a := range left.attachments {
		left.attachments[i].refusal = p.cloud.Nova.DeleteAttachment(ctx, a.id)
	}
	return p.rules.wayOut(server, left), nil
}

func (p *pass) deleteBindings(ctx context.Context, bindings []binding) {
	for i, b := range bindings {
		bindings[i].refusal = p.cloud.Nova.DeletePortBinding(ctx, b.port, b.host)
	}
}

// readLeftovers fails only if Nova does. Neutron and Cinder are optional.
func (p *pass) readLeftovers(ctx context.Context, server *nova.Server) (leftovers, error) {
	left := leftovers{closed: map[string]string{}}
	for _, m := range p.rules.suspects(server.ID) {
		service, err := p.cloud.Nova.Service(ctx, m.Destination)
		switch {
		case errors.Is(err, nova.ErrNotFound):
			left.closed[m.Destination] = "unknown to Nova"
		case err != nil:
			return left, err
		case !service.Up:
			left.closed[m.Destination] = "down"
		case !service.Enabled:
			left.closed[m.Destination] = "disabled"
		}
		if isLive(m) && server.HasHostDisks() {
			progress, err := p.cloud.Nova.Progress(ctx, server.ID, m.ID)
			if err != nil && !errors.Is(err, nova.ErrNotFound) {
				return left, err
			}
			left.copiedDisks, left.uncounted = left.copiedDisks || progress.DiskTotal > 0, left.uncounted || progress.Total() == 0
		}
	}
	if slices.ContainsFunc(p.rules.history.unsettled(server.ID), isLive) {
		left.bindings, left.portsUnread = p.inactiveBindings(ctx, server)
		left.attachments, left.volumesUnread = p.staleAttachments(ctx, server)
	}
	return left, nil
}

func (p *pass) inactiveBindings(ctx context.Context, server *nova.Server) ([]binding, error) {
	ports, err := p.cloud.Nova.Ports(ctx, server.ID)
	if err != nil {
		return nil, err
	}
	var inactive []binding
	for _, port := range ports {
		bindings, err := p.cloud.Nova.PortBindings(ctx, port.ID)
		if err != nil {
			return inactive, err
		}
		for _, b := range bindings {
			if !b.Active {
				inactive = append(inactive, binding{port: port.ID, host: b.Host})
			}
		}
	}
	return inactive, nil
}

// staleAttachments returns those beside the one that Nova uses. A guest that has switched over uses Nova's.
func (p *pass) staleAttachments(ctx context.Context, server *nova.Server) ([]attachment, error) {
	if len(server.VolumeIDs) == 0 {
		return nil, nil
	}
	all, err := p.cloud.Nova.Attachments(ctx, server.ID)
	var stale []attachment
	for _, a := range all {
		if !a.Current && slices.ContainsFunc(all, func(used nova.Attachment) bool { return used.Current && used.VolumeID == a.VolumeID }) {
			stale = append(stale, attachment{id: a.ID, volume: a.VolumeID})
		}
	}
	return stale, err
}
