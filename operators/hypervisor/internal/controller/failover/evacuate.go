package failover

import (
	"context"
	"errors"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// evacuate returns nil only when it is time to bring the host back.
func (p *pass) evacuate(ctx context.Context) error {
	if err := p.forceDown(ctx); err != nil {
		return err
	}
	if driver.RetryRequested(p.failover) {
		p.forgetFailures()
	}
	t, err := p.update(ctx)
	if err == nil && !p.failover.Spec.Recover {
		err = p.launch(ctx, t)
	}
	if err == nil && p.moving() == 0 {
		err = p.releaseLeftovers(ctx, t)
	}
	if p.tally(); err != nil {
		return err
	}
	switch {
	case p.moving() > 0, p.entries().Count(hypervisorv1.ServerPending) > 0 && !p.failover.Spec.Recover:
		p.status.Phase = hypervisorv1.FailoverEvacuating
		return p.wait(hypervisorv1.ReasonEvacuating, "%s", p.describe())
	case p.failover.Spec.Recover:
		p.status.Phase, p.status.CompletionTime = hypervisorv1.FailoverRecovering, nil
		return driver.Save(ctx)
	case p.status.Blockers > 0:
		p.status.Phase = hypervisorv1.FailoverBlocked
		return outcome.Stall(hypervisorv1.ReasonBlocked, "%s", p.describe()).After(max(cloud.Interval(p.cloud.Fleet), lookAgain))
	}
	p.clouds.Refresh(p.cloud.Fleet)
	result := outcome.Done(meta.ReasonSucceeded, "%s, which stays fenced: set spec.recover once it is repaired", p.describe())
	if err := end(ctx, p.failover, hypervisorv1.FailoverSucceeded, result); err != nil {
		return err
	}
	return result
}

// forceDown tells Nova that the host is fenced. That comes before disabling it, which would wait on the dead nova-compute.
func (p *pass) forceDown(ctx context.Context) error {
	if err := p.holds.Acquire(ctx, p.cloud.Fleet, hold.Request{Host: p.host, Holder: p.holder}); err != nil {
		return err
	}
	service, err := p.cloud.Nova.Service(ctx, p.host)
	if errors.Is(err, nova.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if !service.ForcedDown && !p.failover.Spec.Recover {
		if err := p.requireFence(ctx); err != nil {
			return err
		}
		if err := p.cloud.Nova.SetForcedDown(ctx, service.ID, true); err != nil {
			return err
		}
		p.clouds.Refresh(p.cloud.Fleet)
	}
	return p.disable(ctx, service)
}

// releaseLeftovers frees what a live migration holds on the host if the host died after the server had arrived elsewhere.
func (p *pass) releaseLeftovers(ctx context.Context, t *move.Tracker) error {
	host, unfinished := p.cloud.Hosts[p.host], cutShort(t)
	if host == nil || len(unfinished) == 0 {
		return nil
	}
	allocations, err := p.cloud.Nova.Allocations(ctx, host.HypervisorID)
	if err != nil {
		return err
	}
	for _, migration := range unfinished {
		server := t.Server(migration.ServerID)
		if _, held := allocations[migration.UUID]; held && migration.Type == nova.TypeLive && (server == nil || server.Host != p.host) {
			if err := p.cloud.Nova.DeleteAllocations(ctx, migration.UUID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) forgetFailures() {
	for i := range p.status.Servers {
		if entry := &p.status.Servers[i]; entry.Reason == hypervisorv1.ReasonEvacuationFailed && entry.Attempt == nil {
			entry.Attempts, entry.FailedDestinations = 0, nil
			move.Evacuation(entry).Mark(hypervisorv1.ServerPending, "", "")
		}
	}
}

// update brings every server's entry up to date, and restores power states.
func (p *pass) update(ctx context.Context) (*move.Tracker, error) {
	t, err := p.moves.Track(ctx, p.failover, p.cloud, p.rules.Rules)
	if err != nil {
		return nil, err
	}
	for _, server := range t.Residents() {
		if p.entry(server.ID) == nil {
			p.status.Servers = append(p.status.Servers, hypervisorv1.ServerEvacuation{
				ID: server.ID, Outcome: hypervisorv1.ServerPending, PowerState: powerStates[server.VMState],
			})
		}
		p.rules.adopt(p.entry(server.ID), server, t.Newest(server.ID))
	}
	calls := map[followUp]func(context.Context, string) error{
		start: p.cloud.Nova.StartServer, stop: p.cloud.Nova.StopServer, pause: p.cloud.Nova.PauseServer,
	}
	return t, t.Follow(ctx, p.entries(), func(i int, stage move.Stage, seen move.Observation) error {
		call := calls[p.rules.assess(&p.status.Servers[i], stage, seen.Server)]
		if call == nil {
			return nil
		}
		if err := call(ctx, seen.Server.ID); !errors.Is(err, nova.ErrConflict) && !errors.Is(err, nova.ErrNotFound) {
			return err
		}
		return nil
	})
}

// cutShort returns the migrations from the host that its death left unfinished.
func cutShort(t *move.Tracker) []nova.Migration {
	return slices.DeleteFunc(slices.Clone(t.Records), func(m nova.Migration) bool { return m.Type == nova.TypeEvacuation || !m.InProgress() })
}

func (p *pass) entry(id string) *hypervisorv1.ServerEvacuation {
	for i := range p.status.Servers {
		if p.status.Servers[i].ID == id {
			return &p.status.Servers[i]
		}
	}
	return nil
}

func (p *pass) entries() move.Entries { return move.Evacuations(p.status.Servers) }

func (p *pass) moving() int { return p.entries().Count(hypervisorv1.ServerMoving) }

func (p *pass) tally() { p.status.Progress, p.status.Blockers = p.entries().Tally() }

func (p *pass) describe() string { return p.entries().Describe(p.host) }
