package cloud

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// ForCleanup is Get for a finalizer. If the Secret went first it makes do with the last
// connection and an empty snapshot. It returns neither a cloud nor an error if there is no way left.
func (r *Registry) ForCleanup(ctx context.Context, live client.Reader, namespace, name string) (*Cloud, error) {
	c, unusable := r.connected(ctx, namespace, name)
	if unusable == nil {
		return c, nil
	}
	fleet, secret := &hypervisorv1.Fleet{}, &corev1.Secret{}
	if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, fleet); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: fleet.Spec.CredentialsRef.Name}, secret); !apierrors.IsNotFound(err) {
		return nil, unusable
	}
	if last := r.LastClient(namespace, name); last != nil {
		return &Cloud{Snapshot: &Snapshot{}, Fleet: fleet, Nova: last}, nil
	}
	return nil, nil
}
