package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get,resourceNames=maasclusters.infrastructure.cluster.x-k8s.io;maasmachines.infrastructure.cluster.x-k8s.io;clusters.cluster.x-k8s.io;machines.cluster.x-k8s.io;machinesets.cluster.x-k8s.io;machinedeployments.cluster.x-k8s.io;kubeadmcontrolplanes.controlplane.cluster.x-k8s.io

// cascading are the CRDs whose deletion deletes our objects, or their owners.
var cascading = []struct {
	name string
	// owns is set for a CRD that need not be installed. It reports whether a Machine descends from that kind.
	owns func(clusterv1.Machine) bool
}{
	{name: "maasmachines.infrastructure.cluster.x-k8s.io"},
	{name: "maasclusters.infrastructure.cluster.x-k8s.io"},
	{name: "machines.cluster.x-k8s.io"},
	{name: "clusters.cluster.x-k8s.io"},
	{name: "machinesets.cluster.x-k8s.io", owns: controlledBy("MachineSet")},
	{name: "machinedeployments.cluster.x-k8s.io", owns: inDeployment},
	{name: "kubeadmcontrolplanes.controlplane.cluster.x-k8s.io", owns: controlledBy("KubeadmControlPlane")},
}

func controlledBy(kind string) func(clusterv1.Machine) bool {
	return func(m clusterv1.Machine) bool {
		controller := metav1.GetControllerOf(&m)
		return controller != nil && controller.Kind == kind
	}
}

func inDeployment(m clusterv1.Machine) bool {
	return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineDeploymentNameLabel)
}

// uninstalled names a CRD above obj that is going or has gone, or returns "". It reads live, since
// a cache may show an object's deletion before that of its CRD.
func (p *provider) uninstalled(ctx context.Context, obj client.Object) (string, error) {
	for _, kind := range cascading {
		crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
		err := p.live.Get(ctx, client.ObjectKey{Name: kind.name}, crd)
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading the CRD %s: %w", kind.name, err)
		}
		gone := apierrors.IsNotFound(err)
		if gone && kind.owns != nil { // The garbage collector may reach the Machines only after the CRD has gone.
			machines, err := p.machinesOf(ctx, obj)
			if err != nil {
				return "", fmt.Errorf("reading Machines: %w", err)
			}
			gone = slices.ContainsFunc(machines, kind.owns)
		}
		if gone || !crd.DeletionTimestamp.IsZero() {
			return kind.name, nil
		}
	}
	return "", nil
}

// machinesOf returns a MaasMachine's Machine, or those of a MaasCluster's control plane.
func (p *provider) machinesOf(ctx context.Context, obj client.Object) ([]clusterv1.Machine, error) {
	if m, isMachine := obj.(*maasv1.MaasMachine); isMachine {
		owner, err := util.GetOwnerMachine(ctx, p.client, m.ObjectMeta)
		if err != nil || owner == nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []clusterv1.Machine{*owner}, nil
	}
	var machines clusterv1.MachineList
	err := p.client.List(ctx, &machines, client.InNamespace(obj.GetNamespace()),
		client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName(obj)}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	return machines.Items, err
}

// unlessUninstalling cleans up after a deleted object. The deletion of a CRD says nothing of what
// its objects stand for, so then the object goes and MAAS is left as it is.
func (p *provider) unlessUninstalling(ctx context.Context, obj client.Object, cleanUp func() error) error {
	crd, err := p.uninstalled(ctx, obj)
	switch {
	case err != nil:
		return err
	case crd == "":
		return cleanUp()
	}
	p.recorder.Eventf(obj, nil, corev1.EventTypeWarning, maasv1.ReasonUninstalling, "Delete",
		"The CRD %s is being deleted, so what this object holds in MAAS is left as it is: restore the object, or clean up in MAAS", crd)
	return nil
}
