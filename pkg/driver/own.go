package driver

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/rackyard/rackyard/apis/meta"
)

// Own makes owner the controller of child, in memory, and passes on the watch
// filter, without which the owner's operator would not see the child.
//
// The reference does not block the owner's deletion: that would need the right
// to update the owner's finalizers on clusters that enforce it.
func Own(owner, child client.Object, scheme *runtime.Scheme) error {
	if filter, ok := owner.GetLabels()[meta.WatchFilterLabel]; ok {
		child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{meta.WatchFilterLabel: filter}))
	}
	return controllerutil.SetControllerReference(owner, child, scheme, controllerutil.WithBlockOwnerDeletion(false))
}
