package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

const nodeController = "maasmachine-node"

// nodeReconciler gives a server's Node its providerID, as a cloud controller manager would.
type nodeReconciler struct {
	*provider
	workloads clustercache.ClusterCache
	watcher   *lateWatcher
}

func setupNodes(ctx context.Context, mgr manager.Manager, p *provider, workloads clustercache.ClusterCache) error {
	connections, err := drained(ctx, workloads.GetClusterSource(nodeController, p.inCluster(&maasv1.MaasMachineList{}, client.Object.GetName)))
	if err != nil {
		return err
	}
	r := &nodeReconciler{provider: p, workloads: workloads, watcher: &lateWatcher{}}
	c := driver.New(mgr, nodeController, r, driver.WithCondition(maasv1.NodeLinkedCondition))
	c.Builder().WatchesRawSource(r.watcher).WatchesRawSource(connections)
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
	workload, err := r.connect(ctx, workloadKey(m))
	switch {
	case errors.Is(err, clustercache.ErrClusterNotConnected) && m.Status.Condition(maasv1.NodeLinkedCondition) != nil:
		return driver.ErrNoNews // As after every restart. The MaasCluster reports it.
	case errors.Is(err, clustercache.ErrClusterNotConnected):
		return notConnected(m)
	case err != nil:
		return err
	}

	names := nodeNames(m)
	for _, name := range names {
		var node corev1.Node
		if err := workload.Get(ctx, client.ObjectKey{Name: name}, &node); err == nil {
			return link(ctx, workload, &node, m.Spec.ProviderID)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading Node %s: %w", name, err)
		}
	}
	return outcome.Wait(maasv1.ReasonWaitingForNode, "The cluster has no Node named %s yet: if this lasts, read cloud-init's log on the server", strings.Join(names, " or "))
}

func link(ctx context.Context, workload client.Client, node *corev1.Node, providerID string) error {
	switch node.Spec.ProviderID {
	case providerID:
	case "":
		before := node.DeepCopy()
		node.Spec.ProviderID = providerID
		if err := workload.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("setting the providerID of Node %s: %w", node.Name, err)
		}
	default:
		return outcome.Stall(maasv1.ReasonProviderIDConflict, "Node %s has the providerID %s instead of %s: delete that Node, and keep the kubelet from setting one",
			node.Name, node.Spec.ProviderID, providerID)
	}
	return outcome.Done(maasv1.ReasonLinked, "Node %s has the providerID", node.Name)
}

// connect also watches the cluster's Nodes, which the cache does once for each connection.
func (r *nodeReconciler) connect(ctx context.Context, cluster client.ObjectKey) (client.Client, error) {
	err := r.workloads.Watch(ctx, cluster, clustercache.NewWatcher(clustercache.WatcherOptions{
		Name:    nodeController,
		Watcher: r.watcher,
		Kind:    &corev1.Node{},
		EventHandler: handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
			return r.requests(ctx, &maasv1.MaasMachineList{}, cluster.Namespace, func(obj client.Object) bool {
				m, _ := obj.(*maasv1.MaasMachine)
				return clusterName(m) == cluster.Name && slices.Contains(nodeNames(m), node.GetName())
			})
		}),
		Predicates: []predicate.Predicate{predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
		}}},
	}))
	if err != nil {
		return nil, err
	}
	return r.workloads.GetClient(ctx, cluster)
}
