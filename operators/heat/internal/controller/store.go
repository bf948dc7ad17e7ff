package controller

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

const (
	specHashAnnotation = "heat.rackyard.io/spec-hash"
	// nameRecheck is how often a taken name is tried again: other people's objects are not watched.
	nameRecheck = 30 * time.Second
)

// store reads live. A Heat has few objects, and a stale read could start a
// second migration or generate a second key.
type store struct {
	client.Client

	live client.Reader
}

func newStore(mgr manager.Manager) store {
	return store{Client: mgr.GetClient(), live: mgr.GetAPIReader()}
}

func (s store) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return s.live.Get(ctx, key, obj, opts...)
}

// apply creates or updates the owner's object `name`, as mutate edits obj. It
// writes only if that changed something, and leaves obj as it is stored.
func (s store) apply(ctx context.Context, owner client.Object, name string, obj client.Object, mutate func()) error {
	obj.SetNamespace(owner.GetNamespace())
	obj.SetName(name)
	_, err := controllerutil.CreateOrUpdate(ctx, s, obj, func() error {
		if err := s.claim(owner, obj); err != nil {
			return err
		}
		mutate()
		return nil
	})
	return explainWrite(obj, err)
}

// claim goes by labels, not UIDs, so that a restored or re-applied owner takes its objects back.
func (s store) claim(owner, obj client.Object) error {
	ours := workload.Labels(owner.GetName())
	foreign := obj.GetResourceVersion() != "" && !metav1.IsControlledBy(obj, owner) && !ours.AsSelector().Matches(labels.Set(obj.GetLabels()))
	if foreign || driver.Own(owner, obj, s.Scheme()) != nil {
		return outcome.Stall(meta.ReasonNameTaken, "it exists and belongs to something else: remove it, or give the Heat another name").
			After(nameRecheck)
	}
	obj.SetLabels(labels.Merge(obj.GetLabels(), ours))
	return nil
}

func explainWrite(obj client.Object, err error) error {
	if err == nil {
		return nil
	}
	if apierrors.IsInvalid(err) {
		return outcome.Stall(meta.ReasonSpecInvalid, "The Heat's spec needs correcting: %w", err)
	}
	return fmt.Errorf("%s %q: %w", kindOf(obj), obj.GetName(), err)
}

func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }

// setSpec replaces a spec that the API server fills with defaults, and which so
// never equals what was asked for. The hash reveals fields that were dropped
// from want, and the comparison reveals edits by others.
func setSpec[S any](obj *metav1.ObjectMeta, live *S, want S) {
	hash := workload.Hash(want)
	if obj.Annotations[specHashAnnotation] != hash || !equality.Semantic.DeepDerivative(want, *live) {
		*live = want
		metav1.SetMetaDataAnnotation(obj, specHashAnnotation, hash)
	}
}

func (s store) applySecret(ctx context.Context, owner client.Object, name string, data map[string][]byte) error {
	secret := &corev1.Secret{}
	return s.apply(ctx, owner, name, secret, func() { secret.Data = data })
}

func (s store) pods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := s.live.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(selector.MatchLabels)); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}
