package failover

import (
	"context"
	"errors"
	"fmt"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// namedBlockers keeps the message short; status.servers has them all.
const namedBlockers = 3

// survey is the host's servers as Nova shows them now, wherever they are.
type survey struct {
	servers map[string]*nova.Server
	// records has each server's newest evacuation from the host.
	records map[string]*nova.Migration
	// cutShort has the migrations from the host that its death left unfinished.
	cutShort []nova.Migration
}

// evacuate returns nil only when it is time to bring the host back.
func (p *pass) evacuate(ctx context.Context) error {
	if err := p.forceDown(ctx); err != nil {
		return err
	}
	if driver.RetryRequested(p.failover) {
		p.forgetFailures()
	}
	s, err := p.update(ctx)
	if err == nil && !p.failover.Spec.Recover {
		err = p.launch(ctx, s)
	}
	if err == nil && p.count(moving) == 0 {
		err = p.releaseLeftovers(ctx, s)
	}
	if p.tally(); err != nil {
		return err
	}
	switch {
	case p.count(moving) > 0, p.count(pending) > 0 && !p.failover.Spec.Recover:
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
func (p *pass) releaseLeftovers(ctx context.Context, s survey) error {
	host := p.cloud.Hosts[p.host]
	if host == nil || len(s.cutShort) == 0 {
		return nil
	}
	allocations, err := p.cloud.Nova.Allocations(ctx, host.HypervisorID)
	if err != nil {
		return err
	}
	for _, migration := range s.cutShort {
		server := s.servers[migration.ServerID]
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
		if entry := &p.status.Servers[i]; entry.Reason == hypervisorv1.ReasonEvacuationFailed {
			entry.Attempts, entry.FailedDestinations = 0, nil
			mark(entry, hypervisorv1.ServerPending, "", "")
		}
	}
}

// update assesses every server, and restores power states. One server's error does not stop the others.
func (p *pass) update(ctx context.Context) (survey, error) {
	s, err := p.survey(ctx)
	if err != nil {
		return s, err
	}
	calls := map[followUp]func(context.Context, string) error{
		start: p.cloud.Nova.StartServer, stop: p.cloud.Nova.StopServer, pause: p.cloud.Nova.PauseServer,
	}
	var errs []error
	for i := range p.status.Servers {
		entry := &p.status.Servers[i]
		if left(entry) && s.servers[entry.ID] == nil {
			continue
		}
		if call := calls[p.rules.assess(entry, s.servers[entry.ID], s.records[entry.ID])]; call != nil {
			if err := call(ctx, entry.ID); !errors.Is(err, nova.ErrConflict) && !errors.Is(err, nova.ErrNotFound) {
				errs = append(errs, err)
			}
		}
	}
	return s, errors.Join(errs...)
}

// survey reads the records first, so that the servers are never older than what the records say of them.
func (p *pass) survey(ctx context.Context) (survey, error) {
	s := survey{servers: map[string]*nova.Server{}, records: map[string]*nova.Migration{}}
	records, err := p.cloud.Nova.Migrations(ctx, nova.MigrationFilter{Source: p.host})
	if err != nil {
		return s, err
	}
	for _, record := range records {
		switch known := s.records[record.ServerID]; {
		case record.Type != nova.TypeEvacuation && record.InProgress():
			s.cutShort = append(s.cutShort, record)
		case record.Type == nova.TypeEvacuation && (known == nil || record.ID > known.ID):
			s.records[record.ServerID] = &record
		}
	}
	residents, err := p.cloud.Nova.Servers(ctx, nova.ServerFilter{Host: p.host})
	if err != nil {
		return s, err
	}
	for _, server := range residents {
		s.servers[server.ID] = &server
		if p.entry(server.ID) == nil {
			p.status.Servers = append(p.status.Servers, hypervisorv1.ServerEvacuation{
				ID: server.ID, Name: server.Name, Outcome: hypervisorv1.ServerPending, PowerState: powerStates[server.VMState],
			})
		}
	}
	for i := range p.status.Servers {
		if entry := &p.status.Servers[i]; !left(entry) {
			if err := p.look(ctx, s, entry.ID); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// look adds a server to a survey, unless it is there already or deleted.
func (p *pass) look(ctx context.Context, s survey, id string) error {
	if s.servers[id] != nil {
		return nil
	}
	server, err := p.cloud.Nova.Server(ctx, id)
	if errors.Is(err, nova.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if server.Status == nova.StatusUnknown {
		return fmt.Errorf("the cell of server %s is down", id)
	}
	s.servers[id] = &server
	return nil
}

func (p *pass) entry(id string) *hypervisorv1.ServerEvacuation {
	for i := range p.status.Servers {
		if p.status.Servers[i].ID == id {
			return &p.status.Servers[i]
		}
	}
	return nil
}

func (p *pass) count(matches func(*hypervisorv1.ServerEvacuation) bool) int {
	n := 0
	for i := range p.status.Servers {
		if matches(&p.status.Servers[i]) {
			n++
		}
	}
	return n
}

func (p *pass) tally() {
	p.status.Progress, p.status.Blockers = fmt.Sprintf("%d/%d", p.count(left), len(p.status.Servers)), int32(p.count(stuck))
}

func (p *pass) describe() string {
	parts := []string{p.status.Progress + " servers have left " + p.host}
	for i := range p.status.Servers {
		if entry := &p.status.Servers[i]; stuck(entry) && len(parts) <= namedBlockers {
			parts = append(parts, fmt.Sprintf("Server %q (%s): %s", entry.Name, entry.ID, entry.Message))
		}
	}
	if rest := int(p.status.Blockers) - namedBlockers; rest > 0 {
		parts = append(parts, fmt.Sprintf("See status.servers for %d more", rest))
	}
	return strings.Join(parts, ". ")
}
