package rollout

import (
	"context"
	"fmt"
	"maps"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/movable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
	"github.com/rackyard/rackyard/pkg/driver"
)

// namedServers keeps a host's message short.
const namedServers = 3

func (p *pass) policy() movable.Policy {
	return movable.Policy{AllowDowntime: p.spec.AllowDowntime, MayReadTenantKeys: p.cloud.Fleet.Spec.MayReadTenantKeys}
}

// blockedByState is what the snapshot alone shows, and so is known for every host long before its turn.
func (p *pass) blockedByState(host *cloud.Host) *obstacle {
	for _, server := range host.Servers {
		choice := movable.Choose(server, movable.Of(server), p.policy(), movable.Predicting)
		if o := choice.Obstacle; o != nil && !o.Passing && o.Reason != hypervisorv1.ReasonUnconfirmedResize {
			return p.cannotMove(hypervisorv1.ReasonBlocked, server, o)
		}
	}
	return nil
}

func (p *pass) cannotMove(reason string, server *nova.Server, why *movable.Obstacle) *obstacle {
	return obstruct(reason, "Server %s cannot move: %s", p.label(server.ID), why.Message())
}

func (p *pass) label(serverID string) string {
	server := p.cloud.Servers[serverID]
	return move.Label(serverID, server.Name, p.cloud.Project(server))
}

// cloudInspector looks up the ports, volumes, images and shares of a host's servers, once in a pass.
type cloudInspector struct {
	*pass

	lookUp      func(...*nova.Server) map[string]movable.Facts
	unconfirmed func(serverID string) (*nova.Migration, error)

	verdicts map[string]*obstacle
	facts    map[string]movable.Facts
	harms    map[string]string
	modeOf   map[string]plan.Mode
}

func (p *pass) newInspector(ctx context.Context) *cloudInspector {
	read := p.known.Get
	if p.spec.DryRun || driver.RetryRequested(p.rollout) {
		read = p.known.Refresh
	}
	return &cloudInspector{
		pass:        p,
		lookUp:      func(servers ...*nova.Server) map[string]movable.Facts { return read(ctx, p.cloud, servers...) },
		unconfirmed: func(id string) (*nova.Migration, error) { return move.Unconfirmed(ctx, p.cloud.Nova, id) },
		verdicts:    map[string]*obstacle{}, facts: map[string]movable.Facts{}, harms: map[string]string{}, modeOf: map[string]plan.Mode{},
	}
}

func (i *cloudInspector) inspect(host string) *obstacle {
	if verdict, known := i.verdicts[host]; known {
		return verdict
	}
	servers := i.cloud.Hosts[host].Servers
	maps.Copy(i.facts, i.lookUp(servers...))
	i.verdicts[host] = nil
	for _, server := range servers {
		if obstacle := i.judge(server); obstacle != nil && (i.verdicts[host] == nil || i.verdicts[host].passes()) {
			i.verdicts[host] = obstacle
		}
	}
	return i.verdicts[host]
}

func (i *cloudInspector) judge(server *nova.Server) *obstacle {
	facts := i.facts[server.ID]
	switch choice := movable.Choose(server, facts, i.policy(), movable.Predicting); {
	case choice.Obstacle == nil:
		i.harms[server.ID], i.modeOf[server.ID] = choice.Harm, movable.Mode(choice.Method, server, facts, i.policy())
		return nil
	case choice.Obstacle.Reason == hypervisorv1.ReasonCheckFailed:
		return i.cannotMove(hypervisorv1.ReasonCheckFailed, server, choice.Obstacle)
	case choice.Obstacle.Passing, choice.Obstacle.Reason == hypervisorv1.ReasonUnconfirmedResize && i.drainSettles(server):
		return nil
	default:
		return i.cannotMove(hypervisorv1.ReasonBlocked, server, choice.Obstacle)
	}
}

// drainSettles reports whether a server's unconfirmed move is one that a drain confirms, or is already ending.
func (i *cloudInspector) drainSettles(server *nova.Server) bool {
	record, err := i.unconfirmed(server.ID)
	return err == nil && (record == nil || move.Ours(i.cloud.Nova, record))
}

func (i *cloudInspector) modes() map[string]plan.Mode { return i.modeOf }

// harm names the servers that would have downtime in some moves.
func (i *cloudInspector) harm(moves []plan.Move) string {
	var sentences []string
	for _, planned := range moves {
		harm := i.harms[planned.Server]
		if planned.Restart {
			harm = movable.HarmRestart
		}
		if harm != "" {
			sentences = append(sentences, "Server "+i.label(planned.Server)+": "+harm)
		}
	}
	if rest := len(sentences) - namedServers; rest > 0 {
		sentences = append(sentences[:namedServers], fmt.Sprintf("Downtime for %d more", rest))
	}
	return strings.Join(sentences, ". ")
}
