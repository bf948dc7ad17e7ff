package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// WatchSecrets wakes an object when a Secret that it names changes. Only the
// Secrets' metadata is cached.
func (c *Controller[T]) WatchSecrets(names func(T) []string) {
	c.builder.WatchesMetadata(&corev1.Secret{}, c.Referrers(names))
}

// Referrers returns a handler that wakes every object which names the changed
// object, within its namespace.
func (c *Controller[T]) Referrers(names func(T) []string) handler.EventHandler {
	c.indexes++
	index := fmt.Sprintf("%s/references/%d", c.name, c.indexes)
	// The cache has not started, so indexing does not block and needs no deadline.
	err := c.mgr.GetFieldIndexer().IndexField(context.Background(), c.newObject(), index, func(o client.Object) []string {
		obj, _ := o.(T)
		return names(obj)
	})
	c.setupErr = errors.Join(c.setupErr, err)

	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		var requests []reconcile.Request
		err := c.eachCached(ctx, func(obj T) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
		}, client.InNamespace(changed.GetNamespace()), client.MatchingFields{index: changed.GetName()})
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot list the objects that refer to a changed one", "name", changed.GetName())
		}
		return requests
	})
}

// eachCached visits the cache's own objects, which must not be modified.
func (c *Controller[T]) eachCached(ctx context.Context, visit func(T), opts ...client.ListOption) error {
	gvk, err := apiutil.GVKForObject(c.newObject(), c.mgr.GetScheme())
	if err != nil {
		return err
	}
	created, err := c.mgr.GetScheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return err
	}
	list, _ := created.(client.ObjectList)
	if err := c.mgr.GetCache().List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		return err
	}
	return apimeta.EachListItem(list, func(o runtime.Object) error {
		obj, _ := o.(T)
		visit(obj)
		return nil
	})
}

// wakes keeps the main controller's own status writes from waking it, which
// would defeat the back-off whenever an error's text varies.
func (c *Controller[T]) wakes() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, _ := e.ObjectOld.(T)
		updated, _ := e.ObjectNew.(T)
		statusLost := updated.CommonStatus().ObservedGeneration < old.CommonStatus().ObservedGeneration
		resync := old.GetResourceVersion() == updated.GetResourceVersion()
		return !c.isMain() || statusLost || resync || inputsChanged(old, updated)
	}}
}

func inputsChanged(old, updated client.Object) bool {
	return old.GetUID() != updated.GetUID() ||
		old.GetGeneration() != updated.GetGeneration() ||
		!old.GetDeletionTimestamp().Equal(updated.GetDeletionTimestamp()) ||
		!maps.Equal(old.GetAnnotations(), updated.GetAnnotations()) ||
		!maps.Equal(old.GetLabels(), updated.GetLabels()) ||
		!equality.Semantic.DeepEqual(old.GetOwnerReferences(), updated.GetOwnerReferences()) ||
		slices.ContainsFunc(old.GetFinalizers(), func(f string) bool { return !slices.Contains(updated.GetFinalizers(), f) })
}
