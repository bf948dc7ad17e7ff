package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// runWorkloads adds the controllers that talk to workload clusters. Cluster API's cluster cache
// cannot start without the Cluster CRD, so they wait for it.
func runWorkloads(ctx context.Context, mgr manager.Manager, p *provider) error {
	if p.requireClusterAPI() != nil {
		mgr.GetLogger().Info("Waiting for Cluster API: no CRD serves " + clusterv1.GroupVersion.String() + " yet; install it with clusterctl init")
		served := func(context.Context) (bool, error) { return p.requireClusterAPI() == nil, nil }
		if wait.Interrupted(wait.PollUntilContextCancel(ctx, p.PollInterval, false, served)) {
			return nil
		}
		mgr.GetLogger().Info("Cluster API is installed")
	}

	workloads, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient:  p.live,
		ClusterFilter: func(c *clusterv1.Cluster) bool { return c.Spec.InfrastructureRef.Kind == "MaasCluster" },
		Cache:         clustercache.CacheOptions{DefaultTransform: slimNode},
		Client:        clustercache.ClientOptions{UserAgent: "rackyard-capi-maas"},
	}, controller.Options{})
	if err == nil {
		p.connections.Store(&workloads)
		err = errors.Join(setupAvailability(ctx, mgr, p, workloads), setupNodes(ctx, mgr, p, workloads))
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("connecting to workload clusters: %w", err)
	}
	<-ctx.Done()
	if connections, ok := workloads.(interface{ Shutdown() }); ok {
		connections.Shutdown()
	}
	return nil
}

// slimNode keeps what linking needs, out of the tens of kilobytes that a Node has.
func slimNode(in any) (any, error) {
	node, ok := in.(*corev1.Node)
	if !ok {
		return in, nil
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion},
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
	}, nil
}

func workloadKey(obj client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: clusterName(obj)}
}

func notConnected(obj client.Object) *outcome.Outcome {
	return outcome.Wait(maasv1.ReasonNotConnected,
		"The API server of Cluster %s does not answer: wait for its control plane, or check that the provider can reach the endpoint", clusterName(obj))
}

// availabilityReconciler reports what the cluster cache's health probe finds.
type availabilityReconciler struct {
	*provider
	workloads clustercache.ClusterCache
}

func setupAvailability(ctx context.Context, mgr manager.Manager, p *provider, workloads clustercache.ClusterCache) error {
	const name = "maascluster-apiserver"
	// Without the option, a first attempt to connect that fails would wake nothing.
	connections, err := drained(ctx, workloads.GetClusterSource(name, p.inCluster(&maasv1.MaasClusterList{}, client.Object.GetName),
		clustercache.WatchForProbeFailure(time.Minute)))
	if err != nil {
		return err
	}
	c := driver.New(mgr, name, &availabilityReconciler{provider: p, workloads: workloads}, driver.WithCondition(maasv1.APIServerAvailableCondition))
	c.Builder().WatchesRawSource(connections)
	return c.Complete()
}

func (*availabilityReconciler) Ignores(c *maasv1.MaasCluster) bool {
	return annotations.IsExternallyManaged(c) || !c.Status.Initialization.Provisioned
}

func (r *availabilityReconciler) PausedBy(ctx context.Context, c *maasv1.MaasCluster) (string, error) {
	return pausedBy(ctx, r.client, c)
}

func (r *availabilityReconciler) Reconcile(ctx context.Context, c *maasv1.MaasCluster) error {
	if _, err := r.workloads.GetReader(ctx, workloadKey(c)); err == nil {
		return outcome.Done(maasv1.ReasonConnected, "The API server answers")
	}
	if r.workloads.GetHealthCheckingState(ctx, workloadKey(c)).ConsecutiveFailures == 0 && conditions.IsTrue(c, maasv1.APIServerAvailableCondition) {
		return driver.ErrNoNews // The provider has restarted, and has yet to try.
	}
	return notConnected(c)
}
