package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rackyard/rackyard/pkg/driver"
)

// requests returns a request for each cached object of the list's kind that wanted accepts.
func (p *provider) requests(ctx context.Context, like client.ObjectList, namespace string, wanted func(client.Object) bool) []reconcile.Request {
	list, _ := like.DeepCopyObject().(client.ObjectList)
	var requests []reconcile.Request
	err := p.client.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	if err == nil {
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			if obj, ok := item.(client.Object); ok && wanted(obj) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
			}
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the objects to wake")
	}
	return requests
}

// inCluster maps an object to those of the list's kind in the cluster that nameOf gives for it.
func (p *provider) inCluster(like client.ObjectList, nameOf func(client.Object) string) handler.MapFunc {
	return func(ctx context.Context, changed client.Object) []reconcile.Request {
		return p.requests(ctx, like, changed.GetNamespace(), func(obj client.Object) bool { return clusterName(obj) == nameOf(changed) })
	}
}

// watchCredentials wakes an object when its Secret changes, be that its own or the default.
func watchCredentials[T driver.Object](c *driver.Controller[T], p *provider, like client.ObjectList) {
	c.WatchSecrets(func(obj T) []string { return []string{credentialsOf(obj)} })
	c.Builder().WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, secret client.Object) []reconcile.Request {
		if client.ObjectKeyFromObject(secret) != p.DefaultCredentials {
			return nil
		}
		return p.requests(ctx, like, corev1.NamespaceAll, func(obj client.Object) bool { return credentialsOf(obj) == "" })
	}))
}
