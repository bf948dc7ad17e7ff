package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// nodeReconciler gives a server's Node its providerID, as a cloud controller manager would.
type nodeReconciler struct {
	*provider
	lanes *lanes
}

func setupNodes(mgr manager.Manager, p *provider, news *poll.Waker) error {
	r := &nodeReconciler{provider: p, lanes: newLanes(mgr, news.Wake)}
	c := driver.New(mgr, "maasmachine-node", r, driver.WithCondition(maasv1.NodeLinkedCondition), driver.WithWorkers(r.lanes.workers()))
	c.Builder().WatchesRawSource(news)
	return c.Complete()
}

func (*nodeReconciler) Ignores(m *maasv1.MaasMachine) bool {
	return !m.Status.Initialization.Provisioned || len(nodeNames(m)) == 0
}

func (r *nodeReconciler) PausedBy(ctx context.Context, m *maasv1.MaasMachine) (string, error) {
	return pausedBy(ctx, r.client, m)
}

// nodeNames are those under which the server's kubelet may register.
func nodeNames(m *maasv1.MaasMachine) (names []string) {
	for _, address := range m.Status.Addresses {
		if address.Type == string(clusterv1.MachineHostName) || address.Type == string(clusterv1.MachineInternalDNS) {
			names = append(names, strings.ToLower(address.Address))
		}
	}
	return names
}

func (r *nodeReconciler) Reconcile(ctx context.Context, m *maasv1.MaasMachine) error {
	switch cluster, err := r.workloads.Client(workloadKey(m)); {
	case errors.Is(err, workload.ErrUntried), err != nil && m.Status.Condition(maasv1.NodeLinkedCondition) != nil:
		return driver.ErrNoNews // The MaasCluster reports it.
	case err != nil:
		return notConnected(m, err)
	default:
		return r.lanes.run(m, func() error { return link(ctx, cluster, nodeNames(m), m.Spec.ProviderID) })
	}
}

func link(ctx context.Context, cluster *workload.Client, names []string, providerID string) error {
	node, err := cluster.Node(ctx, names...)
	switch {
	case err != nil:
		return err
	case node == nil:
		return outcome.Wait(maasv1.ReasonWaitingForNode, "The cluster has no Node named %s yet: if this lasts, read cloud-init's log on the server", strings.Join(names, " or "))
	case node.ProviderID == "":
		if err := cluster.SetProviderID(ctx, node, providerID); err != nil {
			return fmt.Errorf("setting the providerID of Node %s: %w", node.Name, err)
		}
	case node.ProviderID != providerID:
		return outcome.Stall(maasv1.ReasonProviderIDConflict, "Node %s has the providerID %.512s instead of %s: delete that Node, and keep the kubelet from setting one",
			node.Name, node.ProviderID, providerID)
	}
	return outcome.Done(maasv1.ReasonLinked, "Node %s has the providerID", node.Name)
}
