package controller

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/operators/dataplane/internal/inputs"
	"github.com/rackyard/rackyard/operators/dataplane/internal/record"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// assessment compares a Node's inputs with its record.
type assessment struct {
	node *v1.OpenStackDataPlaneNode
	// host is nil if the Node can't even be put in an inventory.
	host    *inputs.Host
	steps   []inputs.Step
	known   record.Record
	trusted []record.HostKey
	// blocked is the outcome of a missing or invalid input.
	blocked error
}

func assess(ctx context.Context, loader *inputs.Loader, node *v1.OpenStackDataPlaneNode) (assessment, error) {
	a := assessment{node: node, known: record.Of(node, 0)}
	if a.host, a.blocked = loader.Host(ctx, node); a.blocked == nil {
		a.known = record.Of(node, a.host.Installation)
		a.trusted, _ = a.host.Trusted(node) // Host has parsed the keys.
		a.steps, a.blocked = loader.Steps(ctx, a.host, a.host.Services)
	}
	if outcome.Of(a.blocked).Kind == outcome.KindRetry {
		return a, a.blocked
	}
	return a, nil
}

// state leaves out Deploying, which depends on who holds the Node.
func (a assessment) state() v1.NodeState {
	switch outdated := len(a.outdated()) > 0; {
	case a.blocked != nil:
		return v1.NodeBlocked
	case a.known.Failure != nil:
		return v1.NodeFailed
	case outdated && a.known.Deployed:
		return v1.NodeStale
	case outdated:
		return v1.NodePending
	case len(a.drifted()) > 0:
		return v1.NodeDrifted
	default:
		return v1.NodeDeployed
	}
}

func (a assessment) outdated() []string {
	var services []string
	for _, step := range a.steps {
		if !step.AppliedIn(a.known) {
			services = append(services, step.Name)
		}
	}
	return services
}

func (a assessment) drifted() []string {
	var services []string
	for _, step := range a.steps {
		if tasks := a.known.Drift[step.Name]; len(tasks) > 0 {
			services = append(services, fmt.Sprintf("%s (%s)", step.Name, strings.Join(tasks, "; ")))
		}
	}
	return services
}

func count(counts *v1.NodeCounts, state v1.NodeState) {
	counts.Total++
	switch state {
	case v1.NodeDeployed:
		counts.Deployed++
	case v1.NodeDrifted:
		counts.Deployed++
		counts.Drifted++
	case v1.NodeStale:
		counts.Stale++
	case v1.NodeFailed:
		counts.Failed++
	}
}
