package failover

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
	"github.com/rackyard/rackyard/pkg/driver"
)

// launch checks that the pending servers fit somewhere, and requests as many evacuations as it may.
// The check matters: an evacuation that finds no host puts its server in ERROR.
func (p *pass) launch(ctx context.Context, s survey) error {
	slots := int(p.failover.Spec.MaxParallel) - p.count(moving)
	if slots <= 0 || p.count(pending) == 0 {
		return nil
	}
	p.launching.Lock()
	defer p.launching.Unlock()
	groups, err := p.groups(ctx, s)
	if err != nil {
		return err
	}
	fresh, err := p.cloud.WithFreshCapacity(ctx)
	if err != nil {
		return err
	}
	ready := p.route(fresh, groups, s)
	if ready = ready[:min(len(ready), slots)]; len(ready) == 0 {
		return nil
	}
	if err := p.requireFence(ctx); err != nil {
		return err
	}
	for _, entry := range ready {
		if err := p.request(ctx, entry, s); err != nil {
			return err
		}
	}
	return nil
}

// groups returns the groups of the pending servers, and adds their other members to the survey.
func (p *pass) groups(ctx context.Context, s survey) ([]nova.ServerGroup, error) {
	groups, err := p.cloud.Nova.ServerGroups(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(group nova.ServerGroup) bool {
		return !slices.ContainsFunc(group.Members, func(id string) bool { return p.entry(id) != nil && pending(p.entry(id)) })
	})
	for _, group := range groups {
		for _, id := range group.Members {
			if err := p.look(ctx, s, id); err != nil {
				return nil, err
			}
		}
	}
	return groups, nil
}

// route gives each pending server a destination or a blocker, and returns those that may go now.
func (p *pass) route(fresh *cloud.Cloud, groups []nova.ServerGroup, s survey) (ready []*hypervisorv1.ServerEvacuation) {
	planner := plan.New(model(fresh, groups, s))
	options := plan.Options{Stay: map[string]bool{}, Avoid: map[string][]string{}}
	for i := range p.status.Servers {
		entry := &p.status.Servers[i]
		options.Stay[entry.ID], options.Avoid[entry.ID] = !pending(entry), entry.FailedDestinations
		if entry.Attempt != nil {
			planner.Underway(entry.ID, entry.Destination, entry.Attempt.Step != "" && entry.Attempt.Step != nova.MigrationAccepted)
		}
	}
	waits := p.groupLocks(fresh, groups, s)
	for _, move := range planner.Drain(p.host, options) {
		switch entry := p.entry(move.Server); {
		case move.Blocker == nil:
			if !waits(entry.ID) {
				entry.Destination, ready = move.Destination, append(ready, entry)
			}
		case len(entry.FailedDestinations) > 0:
			entry.FailedDestinations = nil // Nowhere else is left, so those deserve another try.
		case move.Blocker.HardAffinity:
			mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonHardAffinity, move.Blocker.Message+": recover the host, or have its owner recreate them")
		default:
			mark(entry, hypervisorv1.ServerBlocked, hypervisorv1.ReasonNoDestination, move.Blocker.Message+": make room, or enable another host")
		}
	}
	return ready
}

// model has every host's free capacity, and only the servers that matter: those of the survey.
func model(fresh *cloud.Cloud, groups []nova.ServerGroup, s survey) plan.Cloud {
	m := fresh.Model()
	m.Groups, m.Servers = cloud.ModelGroups(groups), nil
	for _, server := range s.servers {
		if on := fresh.Hosts[server.Host]; on != nil {
			m.Servers = append(m.Servers, cloud.ModelServer(server, on.Zone))
		}
	}
	return m
}

// groupLocks returns a function that lets one member of each group move at a time, since Nova's
// scheduler does not see the others on their way. It says true to a server that has to wait.
func (p *pass) groupLocks(fresh *cloud.Cloud, groups []nova.ServerGroup, s survey) func(id string) bool {
	onTheMove := func(id string) bool {
		server := s.servers[id]
		if entry := p.entry(id); entry != nil || server == nil {
			return entry != nil && moving(entry)
		}
		// A migration from a host that is down will never end.
		host := fresh.Hosts[server.Host]
		return rebuilding(server) || (host != nil && host.Up && (server.Status == nova.StatusMigrating || server.Status == nova.StatusResize))
	}
	groupOf, busy := map[string]string{}, map[string]bool{}
	for _, group := range groups {
		busy[group.ID] = slices.ContainsFunc(group.Members, onTheMove)
		for _, id := range group.Members {
			groupOf[id] = group.ID
		}
	}
	return func(id string) bool {
		group, grouped := groupOf[id]
		wasBusy := busy[group]
		busy[group] = grouped
		return wasBusy
	}
}

// request asks Nova for one evacuation. It returns an error only if the cloud is at fault, rather than the server.
func (p *pass) request(ctx context.Context, entry *hypervisorv1.ServerEvacuation, s survey) error {
	entry.Attempts++
	entry.Attempt = &hypervisorv1.MoveAttempt{LastProgressTime: metav1.Now()}
	if previous := s.records[entry.ID]; previous != nil {
		entry.Attempt.AfterMigration = int64(previous.ID)
	}
	mark(entry, hypervisorv1.ServerMoving, "", "")
	if err := driver.Save(ctx); err != nil {
		return err
	}
	err := p.prepare(ctx, s.servers[entry.ID], s.cutShort)
	if err == nil {
		err = p.cloud.Nova.Evacuate(ctx, entry.ID, entry.Destination)
	}
	switch {
	case err == nil || nova.OutcomeUnknown(err):
		return err // The attempt stands until Nova shows whether it arrived.
	case errors.Is(err, nova.ErrConflict), errors.Is(err, nova.ErrRejected), errors.Is(err, nova.ErrNotFound):
		failAttempt(entry, err.Error())
		return nil
	default:
		entry.Attempts--
		entry.Attempt, entry.Outcome = nil, hypervisorv1.ServerPending
		return err
	}
}

// prepare clears what would spoil a server's evacuation. A migration that was cut short holds resources on the dead
// host, and has the server hold them on a destination that it never reached; Nova would release neither.
func (p *pass) prepare(ctx context.Context, server *nova.Server, cutShort []nova.Migration) error {
	for _, migration := range cutShort {
		if migration.ServerID != server.ID || migration.Destination == "" {
			continue
		}
		for _, consumer := range []string{migration.UUID, server.ID} {
			if err := p.cloud.Nova.DeleteAllocations(ctx, consumer); err != nil {
				return err
			}
		}
	}
	if powerStates[server.VMState] == hypervisorv1.ServerPowerPaused {
		return p.cloud.Nova.ResetToError(ctx, server.ID)
	}
	return nil
}
