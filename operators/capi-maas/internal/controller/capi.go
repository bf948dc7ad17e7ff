package controller

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// clusterName is the name of the Cluster that an object belongs to, or "".
func clusterName(obj client.Object) string {
	for _, owner := range obj.GetOwnerReferences() {
		if schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == clusterKind {
			return owner.Name
		}
	}
	return obj.GetLabels()[clusterv1.ClusterNameLabel]
}

var clusterKind = clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind).GroupKind()

func isControlPlane(obj client.Object) bool {
	_, labeled := obj.GetLabels()[clusterv1.MachineControlPlaneLabel]
	return labeled
}

// clusterOf returns nil if there is no such Cluster, or no Cluster API at all.
func clusterOf(ctx context.Context, reader client.Reader, obj client.Object) (*clusterv1.Cluster, error) {
	name := clusterName(obj)
	if name == "" {
		return nil, nil
	}
	cluster := &clusterv1.Cluster{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}, cluster)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return cluster, err
}

// maasClusterOf returns nil if the object's cluster has no MaasCluster. It does without the
// Cluster where that has gone.
func (p *provider) maasClusterOf(ctx context.Context, obj client.Object) (*maasv1.MaasCluster, error) {
	cluster, err := clusterOf(ctx, p.client, obj)
	var list maasv1.MaasClusterList
	if err := errors.Join(err, p.client.List(ctx, &list, client.InNamespace(obj.GetNamespace()))); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(list.Items, func(c maasv1.MaasCluster) bool {
		if cluster != nil {
			return cluster.Spec.InfrastructureRef.Kind == "MaasCluster" && cluster.Spec.InfrastructureRef.Name == c.Name
		}
		return clusterName(&c) != "" && clusterName(&c) == clusterName(obj)
	})
	if i < 0 {
		return nil, nil
	}
	return &list.Items[i], nil
}

// requireClusterAPI fails with an error that the driver words as "install Cluster API".
func (p *provider) requireClusterAPI() error {
	_, err := p.client.RESTMapper().RESTMapping(clusterKind, clusterv1.GroupVersion.Version)
	return err
}

// announceClusterAPI tells whoever reads the log of a provider without objects what it waits for.
func (p *provider) announceClusterAPI(ctx context.Context, log logr.Logger) {
	if p.requireClusterAPI() == nil {
		return
	}
	log.Info("Waiting for Cluster API: no CRD serves " + clusterv1.GroupVersion.String() + " yet; install it with clusterctl init")
	served := func(context.Context) (bool, error) { return p.requireClusterAPI() == nil, nil }
	if wait.PollUntilContextCancel(ctx, p.PollInterval, false, served) == nil {
		log.Info("Cluster API is installed")
	}
}

func (p *provider) awaitOwner(kind string) error {
	if err := p.requireClusterAPI(); err != nil {
		return err
	}
	return outcome.Wait(maasv1.ReasonWaitingForOwner, "No %s owns this object yet: name it in a %[1]s's spec.infrastructureRef", kind)
}

func pausedBy(ctx context.Context, reader client.Reader, obj client.Object) (string, error) {
	// The Cluster, and its pause, may have gone by the time that we hear of such a deletion.
	if _, moved := obj.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]; moved {
		return "clusterctl move", nil
	}
	if annotations.HasPaused(obj) {
		return "the annotation " + clusterv1.PausedAnnotation, nil
	}
	cluster, err := clusterOf(ctx, reader, obj)
	if err == nil && cluster != nil && annotations.IsPaused(cluster, obj) {
		return "spec.paused of Cluster " + cluster.Name, nil
	}
	return "", err
}

// confirm asks the API server, just before an allocation or a removal, that the cache has not
// hidden a change to obj or a pause. A move that begins later carries the token along.
func (p *provider) confirm(ctx context.Context, obj client.Object) error {
	latest, _ := obj.DeepCopyObject().(client.Object)
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(obj), latest); err != nil {
		return err
	}
	paused, err := pausedBy(ctx, p.live, obj)
	if err == nil && (paused != "" || latest.GetResourceVersion() != obj.GetResourceVersion()) {
		return apierrors.NewConflict(schema.GroupResource{Group: maasv1.GroupVersion.Group}, obj.GetName(), errors.New("the cache is behind"))
	}
	return err
}

// dropInherited removes the conditions of the provider that ran before, which nothing updates.
func dropInherited(obj driver.Object) {
	own := []string{
		meta.ReadyCondition, meta.ReconcilingCondition, meta.StalledCondition, meta.PausedCondition,
		maasv1.APIServerAvailableCondition, maasv1.ServerObservedCondition, maasv1.NodeLinkedCondition, maasv1.SpentServersReleasedCondition,
	}
	status := obj.CommonStatus()
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool {
		return c.Reason == "" || !slices.Contains(own, c.Type)
	})
}

func refuseLXD(lxd *maasv1.LXD) error {
	if lxd == nil || !lxd.Enabled {
		return nil
	}
	return outcome.Stall(maasv1.ReasonLXDUnsupported,
		"LXD hosts and virtual machines are not supported, because MAAS is removing VM hosts: move the workload to bare-metal machines")
}
