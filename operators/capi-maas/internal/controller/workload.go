package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// workloadClusters joins the monitor of workload clusters to the controllers that report on them.
type workloadClusters struct {
	*provider
	availability, nodes poll.Waker
}

func setupWorkloads(mgr manager.Manager, p *provider) error {
	clusters := &workloadClusters{provider: p}
	p.workloads = workload.NewMonitor(clusters, p.PollInterval, p.SweepInterval)
	c := driver.New(mgr, "maascluster-apiserver", &availabilityReconciler{p}, driver.WithCondition(maasv1.APIServerAvailableCondition))
	c.Builder().WatchesRawSource(&clusters.availability)
	return errors.Join(mgr.Add(p.workloads), c.Complete(), setupNodes(mgr, p, &clusters.nodes))
}

func (w *workloadClusters) Kubeconfig(ctx context.Context, key client.ObjectKey) ([]byte, error) {
	var cluster clusterv1.Cluster
	if err := w.client.Get(ctx, key, &cluster); err != nil {
		return nil, err
	}
	if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		return nil, errors.New("its infrastructure is not provisioned")
	}
	var secret corev1.Secret
	if err := w.live.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name + "-kubeconfig"}, &secret); err != nil {
		return nil, fmt.Errorf("reading its kubeconfig: %w", err)
	}
	return secret.Data["value"], nil
}

func (w *workloadClusters) Exists(ctx context.Context, key client.ObjectKey) bool {
	return len(w.maasClusters(ctx, key)) > 0 || len(w.machines(ctx, key, anyMachine)) > 0
}

func (w *workloadClusters) AwaitsNode(ctx context.Context, key client.ObjectKey) bool {
	return len(w.machines(ctx, key, func(m *maasv1.MaasMachine) bool {
		linked := m.Status.Condition(maasv1.NodeLinkedCondition)
		return linked != nil && (linked.Reason == maasv1.ReasonWaitingForNode || linked.Reason == maasv1.ReasonProviderIDConflict)
	})) > 0
}

func (w *workloadClusters) ConnectionChanged(ctx context.Context, key client.ObjectKey) {
	wakeAll(&w.availability, w.maasClusters(ctx, key))
	wakeAll(&w.nodes, w.machines(ctx, key, anyMachine))
}

func (w *workloadClusters) NodesChanged(ctx context.Context, key client.ObjectKey, names map[string]bool) {
	wakeAll(&w.nodes, w.machines(ctx, key, func(m *maasv1.MaasMachine) bool {
		return slices.ContainsFunc(nodeNames(m), func(name string) bool { return names[name] })
	}))
}

func (w *workloadClusters) maasClusters(ctx context.Context, key client.ObjectKey) []reconcile.Request {
	return w.requests(ctx, &maasv1.MaasClusterList{}, key.Namespace, func(c client.Object) bool { return clusterName(c) == key.Name })
}

func (w *workloadClusters) machines(ctx context.Context, key client.ObjectKey, wanted func(*maasv1.MaasMachine) bool) []reconcile.Request {
	return w.requests(ctx, &maasv1.MaasMachineList{}, key.Namespace, func(obj client.Object) bool {
		m, _ := obj.(*maasv1.MaasMachine)
		return clusterName(m) == key.Name && wanted(m)
	})
}

func anyMachine(*maasv1.MaasMachine) bool { return true }

func wakeAll(waker *poll.Waker, requests []reconcile.Request) {
	for _, request := range requests {
		waker.Wake(request.NamespacedName)
	}
}

func workloadKey(obj client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: clusterName(obj)}
}

func notConnected(obj client.Object, cause error) *outcome.Outcome {
	return outcome.Wait(maasv1.ReasonNotConnected,
		"The API server of Cluster %s does not answer (%v): wait for its control plane, or check that the provider can reach the endpoint", clusterName(obj), cause)
}

// availabilityReconciler reports what the monitor finds.
type availabilityReconciler struct{ *provider }

func (*availabilityReconciler) Ignores(c *maasv1.MaasCluster) bool {
	return annotations.IsExternallyManaged(c) || !c.Status.Initialization.Provisioned
}

func (r *availabilityReconciler) PausedBy(ctx context.Context, c *maasv1.MaasCluster) (string, error) {
	return pausedBy(ctx, r.client, c)
}

func (r *availabilityReconciler) Reconcile(_ context.Context, c *maasv1.MaasCluster) error {
	switch _, err := r.workloads.Client(workloadKey(c)); {
	case errors.Is(err, workload.ErrUntried):
		return driver.ErrNoNews
	case err != nil:
		return notConnected(c, err)
	default:
		return outcome.Done(maasv1.ReasonConnected, "The API server answers")
	}
}
