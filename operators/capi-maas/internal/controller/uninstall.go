package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get,resourceNames=maasclusters.infrastructure.cluster.x-k8s.io;maasmachines.infrastructure.cluster.x-k8s.io;clusters.cluster.x-k8s.io;machines.cluster.x-k8s.io;machinesets.cluster.x-k8s.io;machinedeployments.cluster.x-k8s.io;kubeadmcontrolplanes.controlplane.cluster.x-k8s.io

// cascading are the CRDs whose deletion deletes our objects, or their owners.
var cascading = []struct {
	name     string
	optional bool
}{
	{name: "maasmachines.infrastructure.cluster.x-k8s.io"},
	{name: "maasclusters.infrastructure.cluster.x-k8s.io"},
	{name: "machines.cluster.x-k8s.io"},
	{name: "clusters.cluster.x-k8s.io"},
	{name: "machinesets.cluster.x-k8s.io", optional: true},
	{name: "machinedeployments.cluster.x-k8s.io", optional: true},
	{name: "kubeadmcontrolplanes.controlplane.cluster.x-k8s.io", optional: true},
}

// uninstalled names a CRD that is going or has gone, or returns "". It reads live, since a cache
// may show an object's deletion before that of its CRD.
func (p *provider) uninstalled(ctx context.Context) (string, error) {
	for _, kind := range cascading {
		crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
		err := p.live.Get(ctx, client.ObjectKey{Name: kind.name}, crd)
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading the CRD %s: %w", kind.name, err)
		}
		if !crd.DeletionTimestamp.IsZero() || (apierrors.IsNotFound(err) && !kind.optional) {
			return kind.name, nil
		}
	}
	return "", nil
}

// unlessUninstalling cleans up after a deleted object. The deletion of a CRD says nothing of what
// its objects stand for, so then the object goes and MAAS is left as it is.
func (p *provider) unlessUninstalling(ctx context.Context, obj client.Object, cleanUp func() error) error {
	crd, err := p.uninstalled(ctx)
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
