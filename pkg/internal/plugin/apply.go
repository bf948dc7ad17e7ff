package plugin

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/rackyard/rackyard/apis/meta"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	pluginName     = "kubectl-rackyard"
)

// upsert creates obj, or updates one that the plugin made. It never overwrites
// another's object, which might hold the only copy of a password.
func (a *app) upsert(ctx context.Context, c client.Client, obj client.Object, fill func()) (controllerutil.OperationResult, error) {
	return controllerutil.CreateOrPatch(ctx, c, obj, func() error {
		if obj.GetResourceVersion() != "" && obj.GetLabels()[managedByLabel] != pluginName {
			return fail(exitBadInput, "%s exists, and this plugin did not make it: choose another name", a.ref(obj))
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{managedByLabel: pluginName}))
		fill()
		return nil
	})
}

func (a *app) patch(ctx context.Context, obj client.Object, mutate func()) error {
	before, _ := obj.DeepCopyObject().(client.Object)
	mutate()
	return a.client.Patch(ctx, obj, client.MergeFrom(before))
}

// requestRetry has the operator look again. follow waits until it has.
func requestRetry(obj client.Object) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{meta.ReconcileAtAnnotation: time.Now().Format(time.RFC3339Nano)}))
}
