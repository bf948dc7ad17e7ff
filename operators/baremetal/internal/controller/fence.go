package controller

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// unfencedAnnotation names the action that lifted the last fence.
const unfencedAnnotation = "baremetal.rackyard.io/unfenced-by"

// fenceOf returns a node's fence, or nil. A restore keeps the annotation and
// loses the status, and `kubectl replace` does the opposite, so either one holds.
// Only on a node that is being deleted can a person lift it by hand.
func fenceOf(node *bmv1.BareMetalNode) *bmv1.Fence {
	if fence, latched := annotation[bmv1.Fence](node, bmv1.FenceAnnotation); latched {
		return &fence
	}
	if _, lifted := node.Annotations[unfencedAnnotation]; lifted || node.DeletionTimestamp != nil {
		return nil
	}
	return node.Status.Fence
}

func setFence(node *bmv1.BareMetalNode, fence bmv1.Fence) {
	annotate(node, bmv1.FenceAnnotation, fence)
	delete(node.Annotations, unfencedAnnotation)
	controllerutil.AddFinalizer(node, bmv1.NodeFinalizer)
}

func liftFence(node *bmv1.BareMetalNode, action string) {
	delete(node.Annotations, bmv1.FenceAnnotation)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, unfencedAnnotation, action)
}

func awaitUnfence(node *bmv1.BareMetalNode) *outcome.Outcome {
	return outcome.Stall(bmv1.ReasonFenced, "Deletion waits because node %q is fenced: create a PowerAction with action Unfence. "+
		"If the namespace is being deleted, remove the node's annotation %s instead", node.Name, bmv1.FenceAnnotation)
}
