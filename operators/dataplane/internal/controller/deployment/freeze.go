package deployment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/operators/dataplane/internal/inputs"
	"github.com/rackyard/rackyard/operators/dataplane/internal/record"
	"github.com/rackyard/rackyard/operators/dataplane/internal/rollout"
	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// maxHosts is the bound of status.hosts.
const maxHosts = 2000

// newPlan resolves the inputs as they are now. It reads past the cache, so that
// a Deployment made right after an edit runs that edit.
func (r *run) newPlan(ctx context.Context) (*plan, error) {
	spec := r.deployment.Spec
	var list v1.OpenStackDataPlaneNodeList
	if err := r.live.List(ctx, &list, client.InNamespace(r.deployment.Namespace)); err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	if err := r.requireRoles(ctx); err != nil {
		return nil, err
	}
	selected, err := selectNodes(spec, list.Items)
	if err != nil {
		return nil, err
	}

	p := &plan{Image: r.RunnerImage, HostNames: inputs.HostNames(list.Items)}
	if spec.AnsibleExtraVars != nil {
		if p.ExtraVars, err = vars.Parse(spec.AnsibleExtraVars.Raw); err != nil {
			return nil, outcome.Stall(v1.ReasonVariablesInvalid, "ansibleExtraVars is invalid (%w): create a new Deployment", err)
		}
	}
	loader := inputs.NewLoader(r.live, r.client, r.deployment.Namespace)
	for _, node := range selected {
		if err := p.addTarget(ctx, loader, spec, node); err != nil {
			return nil, fmt.Errorf("%w (needed by Node %q)", err, node.Name)
		}
	}
	if err := r.requireFreeHost(ctx, p, selected); err != nil {
		return nil, err
	}
	if err := p.addPeers(ctx, loader, selected, list.Items); err != nil {
		return nil, err
	}
	p.Shared = loader.Shared
	p.Policy = rollout.NewPolicy(inputs.InheritRollout(spec.Rollout, p.host(0).Strategy().Rollout), len(selected), spec.DryRun)
	return p, nil
}

func (r *run) requireRoles(ctx context.Context) error {
	for _, name := range r.deployment.Spec.Roles {
		if err := r.live.Get(ctx, r.key(name), &v1.OpenStackDataPlaneRole{}); apierrors.IsNotFound(err) {
			return outcome.Wait(v1.ReasonRoleMissing, "OpenStackDataPlaneRole %q does not exist: create it", name)
		} else if err != nil {
			return fmt.Errorf("reading Role %q: %w", name, err)
		}
	}
	return nil
}

// selectNodes returns the Nodes named, and then each Role's in order of name.
func selectNodes(spec v1.OpenStackDataPlaneDeploymentSpec, all []v1.OpenStackDataPlaneNode) ([]*v1.OpenStackDataPlaneNode, error) {
	slices.SortFunc(all, func(a, b v1.OpenStackDataPlaneNode) int { return cmp.Compare(a.Name, b.Name) })
	var selected []*v1.OpenStackDataPlaneNode
	add := func(node *v1.OpenStackDataPlaneNode) {
		if !slices.Contains(selected, node) && rollout.Limit(spec.AnsibleLimit, inputs.Aliases(node)...) {
			selected = append(selected, node)
		}
	}
	for _, name := range spec.Nodes {
		i, found := slices.BinarySearchFunc(all, name, func(n v1.OpenStackDataPlaneNode, name string) int { return cmp.Compare(n.Name, name) })
		if !found {
			return nil, outcome.Wait(v1.ReasonNodeMissing, "OpenStackDataPlaneNode %q does not exist: create it", name)
		}
		add(&all[i])
	}
	for _, role := range spec.Roles {
		for i := range all {
			if all[i].Spec.Role == role {
				add(&all[i])
			}
		}
	}
	switch {
	case len(selected) == 0:
		return nil, outcome.Wait(v1.ReasonNoNodes, "No Node is selected: check the Roles' Nodes, and ansibleLimit")
	case len(selected) > maxHosts:
		return nil, outcome.Stall(v1.ReasonInputsTooLarge, "%d Nodes are selected, and a Deployment takes %d: split it", len(selected), maxHosts)
	default:
		return selected, nil
	}
}

func (p *plan) addTarget(ctx context.Context, loader *inputs.Loader, spec v1.OpenStackDataPlaneDeploymentSpec, node *v1.OpenStackDataPlaneNode) error {
	host, err := loader.Host(ctx, node)
	if err != nil {
		return err
	}
	own, err := loader.Steps(ctx, host, host.Services)
	if spec.Identify && outcome.Of(err).Kind != outcome.KindRetry {
		probe, err := loader.Probe(ctx, host, own)
		p.Hosts, p.Targets = append(p.Hosts, host), append(p.Targets, target{UID: node.UID, Steps: []inputs.Step{probe}})
		return err
	}
	steps := slices.Clone(own)
	if len(spec.ServicesOverride) > 0 && outcome.Of(err).Kind != outcome.KindRetry {
		// A fault in the Node's own services doesn't concern this run.
		steps, err = loader.Steps(ctx, host, spec.ServicesOverride)
	}
	if err != nil {
		return err
	}

	known := record.Of(node, host.Installation)
	if spec.Scope == v1.ScopeOutdated {
		steps = slices.DeleteFunc(steps, func(s inputs.Step) bool { return known.Current(s.Name, s.Revision) })
	}
	if spec.Adopt && len(steps) > 0 && known.Untouched(host.Services) {
		steps = slices.Insert(steps, 0, inputs.Step{Service: steps[0].Service, Settings: steps[0].Settings})
	}
	p.Hosts = append(p.Hosts, host)
	p.Targets = append(p.Targets, target{UID: node.UID, Steps: steps, Inputs: inputs.Digest(own)})
	return nil
}

// addPeers completes the inventory of each Role. A peer with a bad input is left out.
func (p *plan) addPeers(ctx context.Context, loader *inputs.Loader, selected []*v1.OpenStackDataPlaneNode, all []v1.OpenStackDataPlaneNode) error {
	roles := map[string]bool{}
	for _, node := range selected {
		roles[node.Spec.Role] = node.Spec.Role != ""
	}
	for i := range all {
		if node := &all[i]; roles[node.Spec.Role] && !slices.Contains(selected, node) {
			if host, err := loader.Host(ctx, node); err == nil {
				p.Hosts = append(p.Hosts, host)
			} else if outcome.Of(err).Kind == outcome.KindRetry {
				return err
			}
		}
	}
	return nil
}

// requireFreeHost keeps a run Pending, and so able to expire, while it could do nothing.
func (r *run) requireFreeHost(ctx context.Context, p *plan, selected []*v1.OpenStackDataPlaneNode) error {
	var waiting error
	for i, node := range selected {
		if len(p.Targets[i].Steps) == 0 {
			continue
		}
		if waiting = r.busy(ctx, node); waiting == nil {
			return nil
		}
	}
	return waiting
}
