package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

type treeNode struct {
	Object string `json:"object"`

	verdict

	Facts    string      `json:"facts,omitempty"`
	Children []*treeNode `json:"children,omitempty"`
}

func (a *app) treeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "tree HOST",
		Short:             "Show one server from its BMC to its hypervisor, and what blocks it",
		Args:              arguments("HOST"),
		ValidArgsFunction: completeNames[hypervisorv1.Hypervisor](a),
		RunE: a.run(func(ctx context.Context, args []string) error {
			all, err := a.layers(ctx)
			if err != nil {
				return err
			}
			s, err := all.find(args[0])
			if err != nil {
				return err
			}
			if s == (server{}) {
				return fail(exitBadInput, "no Hypervisor, OpenStackDataPlaneNode or BareMetalNode %q in namespace %q", args[0], a.namespace)
			}
			root, err := a.tree(ctx, s)
			if err != nil {
				return err
			}
			if err := show(a, root, func() { table(a.Out, a.treeRows(root, "", "")) }); err != nil {
				return err
			}
			if blocker := root.firstBlocker(); blocker != nil {
				return fail(exitProblem, "%s is blocked by %s: %s", args[0], blocker.Object, blocker.Message)
			}
			return nil
		}),
	}
}

// tree hangs each layer under the one that it depends on.
func (a *app) tree(ctx context.Context, s server) (*treeNode, error) {
	b := &treeBuilder{app: a}
	var chain []*treeNode
	if node := s.bareMetal; node != nil {
		var endpoint driver.Object = &baremetalv1.RedfishEndpoint{}
		if node.Spec.EndpointRef.Kind == baremetalv1.EndpointIPMI {
			endpoint = &baremetalv1.IPMIEndpoint{}
		}
		chain = append(chain, b.fetch(ctx, endpoint, node.Spec.EndpointRef.Name), b.bareMetal(ctx, node))
	}
	if node := s.dataPlane; node != nil {
		layer := b.leaf(node, string(node.Status.State))
		if name := node.Status.Deployment; name != "" {
			layer.Children = append(layer.Children, b.fetch(ctx, &dataplanev1.OpenStackDataPlaneDeployment{}, name))
		}
		chain = append(chain, layer)
	}
	if s.hypervisor != nil {
		chain = append(chain, b.hypervisor(ctx, s.hypervisor))
	}
	for i, layer := range chain[1:] {
		chain[i].Children = append(chain[i].Children, layer)
	}
	return chain[0], b.err
}

// treeBuilder keeps the first error, so that the tree reads as a description.
type treeBuilder struct {
	*app

	err error
}

func (b *treeBuilder) leaf(obj driver.Object, facts ...string) *treeNode {
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return &treeNode{Object: b.ref(obj), verdict: assess(obj), Facts: oneLine(strings.Join(facts, ", "))}
}

func (b *treeBuilder) fetch(ctx context.Context, obj driver.Object, name string) *treeNode {
	obj.SetName(name)
	err := b.client.Get(ctx, client.ObjectKey{Namespace: b.namespace, Name: name}, obj)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return &treeNode{Object: b.ref(obj), verdict: verdict{Health: waiting, Message: "It does not exist"}}
	}
	b.err = cmp.Or(b.err, err)
	return b.leaf(obj)
}

func (b *treeBuilder) bareMetal(ctx context.Context, node *baremetalv1.BareMetalNode) *treeNode {
	facts := []string{node.Status.Hardware.Model, "power " + cmp.Or(string(node.Status.PowerState), "Unknown")}
	if node.Status.Fence != nil {
		facts = append(facts, "fenced")
	}
	layer := b.leaf(node, facts...)
	actions, err := list[baremetalv1.PowerAction](ctx, b.app)
	b.err = cmp.Or(b.err, err)
	for _, action := range actions {
		if action.Spec.NodeRef.Name == node.Name && action.Status.CompletionTime == nil {
			layer.Children = append(layer.Children, b.leaf(action, string(action.Spec.Action)))
		}
	}
	return layer
}

func (b *treeBuilder) hypervisor(ctx context.Context, hv *hypervisorv1.Hypervisor) *treeNode {
	facts := []string{string(hv.Status.State)}
	if hv.Status.Enabled != nil && !*hv.Status.Enabled {
		facts = append(facts, "disabled")
	}
	if hv.Status.Servers != nil {
		facts = append(facts, count(int(*hv.Status.Servers), "server"))
	}
	for _, link := range []string{hypervisorv1.FenceableCondition, hypervisorv1.PatchableCondition} {
		if c := hv.Status.Condition(link); c != nil && c.Status != metav1.ConditionTrue {
			facts = append(facts, fmt.Sprintf("not %s (%s)", strings.ToLower(link), c.Reason))
		}
	}
	layer := b.leaf(hv, facts...)

	switch kind, name, _ := strings.Cut(hv.Status.HeldBy, "/"); hypervisorv1.HolderKind(kind) {
	case hypervisorv1.HolderRollout:
		layer.Children = append(layer.Children, b.fetch(ctx, &hypervisorv1.HypervisorRollout{}, name))
	case hypervisorv1.HolderFailover:
		layer.Children = append(layer.Children, b.fetch(ctx, &hypervisorv1.Failover{}, name))
	}
	evictions, err := b.evictionsOf(ctx, hv)
	b.err = cmp.Or(b.err, err)
	for _, eviction := range evictions {
		layer.Children = append(layer.Children, b.leaf(eviction, string(eviction.Status.Phase), eviction.Status.Progress))
	}
	return layer
}

// firstBlocker returns the problem nearest the hardware, which usually causes the others.
func (n *treeNode) firstBlocker() *treeNode {
	if n.Health.needsAttention() {
		return n
	}
	for _, child := range n.Children {
		if blocker := child.firstBlocker(); blocker != nil {
			return blocker
		}
	}
	return nil
}

func (a *app) treeRows(n *treeNode, branch, indent string) [][]string {
	rows := [][]string{{branch + n.Object, n.Facts, fmt.Sprint(n.Health.mark(a.Out), " ", n.Message)}}
	for i, child := range n.Children {
		if i == len(n.Children)-1 {
			rows = append(rows, a.treeRows(child, indent+"└─ ", indent+"   ")...)
		} else {
			rows = append(rows, a.treeRows(child, indent+"├─ ", indent+"│  ")...)
		}
	}
	return rows
}
