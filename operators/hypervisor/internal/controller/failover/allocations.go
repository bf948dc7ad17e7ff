package failover

import (
	"context"
	"slices"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// restoreAllocations makes a server on the host hold what it uses there, and nothing on a host that it never reached.
// Nova would not, and it is right whether the server then leaves or stays.
func (p *pass) restoreAllocations(ctx context.Context, serverID string) error {
	for _, m := range p.rules.history.unsettled(serverID) {
		var err error
		switch {
		case m.Source != p.host:
		case !isEvacuation(m):
			err = p.cloud.Nova.RevertAllocations(ctx, m.UUID, serverID)
		case m.InProgress():
			err = p.dropAllocation(ctx, serverID, m.Destination)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) dropAllocation(ctx context.Context, serverID, hostName string) error {
	host := p.cloud.Hosts[hostName]
	if host == nil {
		return nil
	}
	tree, err := p.cloud.Nova.Providers(ctx, nova.ProviderFilter{InTree: host.HypervisorID})
	if err != nil {
		return err
	}
	claim, err := p.cloud.Nova.Claim(ctx, serverID)
	if err != nil || !slices.ContainsFunc(tree, func(provider nova.Provider) bool { return claim.Providers[provider.UUID] != nil }) {
		return err
	}
	for _, provider := range tree {
		delete(claim.Providers, provider.UUID)
	}
	return p.cloud.Nova.SetClaims(ctx, claim)
}

// releaseSources frees what a migration holds on its source, if the host died after the server had changed hosts.
// It would keep that source from ever being proven empty.
func (p *pass) releaseSources(ctx context.Context, t *move.Tracker) error {
	var done []nova.Migration
	for _, m := range p.rules.history.where(func(m nova.Migration) bool { return !isEvacuation(m) && !m.Succeeded() }) {
		server, entry := t.Server(m.ServerID), p.entry(m.ServerID)
		here := server != nil && server.Host == p.host
		left := m.Source == p.host && isLive(m) && m.InProgress() && !here
		// A cold migration can be reverted until its server is evacuated.
		came := m.Source != p.host && entry != nil && (isLive(m) || !here)
		if left || came {
			done = append(done, m)
		}
	}
	for _, m := range done {
		claim, err := p.cloud.Nova.Claim(ctx, m.UUID)
		if err == nil && len(claim.Providers) > 0 {
			err = p.cloud.Nova.DeleteAllocations(ctx, m.UUID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
