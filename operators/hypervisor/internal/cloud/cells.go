package cloud

import (
	"context"
	"maps"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// RequireCell returns a Wait while the host's cell is down.
func (h *Host) RequireCell() error {
	if !h.CellDown {
		return nil
	}
	return AwaitCell(h.Host)
}

// RequireCellOf is RequireCell for a host that may never have been seen.
func (s *Snapshot) RequireCellOf(host string) error {
	if !slices.Contains(s.Unknown, host) {
		return nil
	}
	return AwaitCell(host)
}

// AwaitCell is the Wait for a host whose cell is down.
func AwaitCell(host string) error {
	return outcome.Wait(hypervisorv1.ReasonCellDown,
		"Nova knows nothing of host %s, because the database of its cell does not answer: repair that database", host).After(recheck)
}

// updatedBy returns a newer reading of the host's service, or the last one if that is only a stub.
func (h *Host) updatedBy(newer nova.Service) nova.Service {
	if !newer.CellDown {
		return newer
	}
	last := h.Service
	last.CellDown = true
	return last
}

// Degraded reports whether a cell is down.
func (s *Snapshot) Degraded() bool { return s.Unlisted || len(s.Unknown) > 0 }

// FreshGroups lists the server groups. While a cell that is down keeps Nova from listing any, it returns the last known.
// The caller owns the slice.
func (c *Cloud) FreshGroups(ctx context.Context) ([]nova.ServerGroup, error) {
	groups, err := c.Nova.ServerGroups(ctx)
	if err != nil && c.Degraded() {
		return slices.Clone(c.Groups), nil
	}
	return groups, err
}

// FreshMember reads another member of a server group. One whose cell is down is returned as it was last seen,
// or without a host. That is enough to place its peers, since no move leaves a cell.
func (c *Cloud) FreshMember(ctx context.Context, id string) (nova.Server, error) {
	server, err := c.Nova.Server(ctx, id)
	switch {
	case !nova.IsCellDown(err):
		return server, err
	case c.Servers[id] != nil:
		return *c.Servers[id], nil
	default:
		return nova.Server{ID: id, Status: nova.StatusUnknown}, nil
	}
}

// unknownHosts names the services whose cell is down, in order.
func unknownHosts(services []nova.Service) []string {
	names := map[string]bool{}
	for _, service := range services {
		if service.CellDown {
			names[service.Host] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
