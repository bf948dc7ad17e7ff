// Package fenceable decides whether a Hypervisor's power may be cut through its BareMetalNode.
package fenceable

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/peer"
)

// +kubebuilder:rbac:groups=baremetal.rackyard.io,resources=baremetalnodes,verbs=get;list;watch

// matchedAnnotation remembers the hardware whose BMC reported the host's name.
// Many BMCs learn that name from the operating system, and forget it when it dies.
const matchedAnnotation = "hypervisor.rackyard.io/matched-hardware"

type reconciler struct {
	client client.Client
	clouds *cloud.Registry
}

// Setup adds the controller.
func Setup(mgr manager.Manager, clouds *cloud.Registry) error {
	c := driver.New(mgr, "fenceable", &reconciler{client: mgr.GetClient(), clouds: clouds}, driver.WithCondition(hypervisorv1.FenceableCondition))
	lifecycle.WatchCloud(c, clouds)
	c.Builder().WatchesRawSource(peer.Source(mgr, &baremetalv1.BareMetalNode{}, c.Referrers(func(hv *hypervisorv1.Hypervisor) []string {
		if hv.Spec.BareMetalNodeRef == nil {
			return nil
		}
		return []string{hv.Spec.BareMetalNodeRef.Name}
	})))
	return c.Complete()
}

// Require returns nil if the Hypervisor's power may be cut, and else a Wait that says why not.
func Require(hv *hypervisorv1.Hypervisor) error {
	why := "its BareMetalNode has yet to be checked"
	switch c := hv.Status.Condition(hypervisorv1.FenceableCondition); {
	case hv.Spec.BareMetalNodeRef == nil:
		why = "set its spec.bareMetalNodeRef"
	case driver.IsPaused(hv):
		why = "it is paused"
	case c == nil || c.ObservedGeneration != hv.Generation:
	case c.Status == metav1.ConditionTrue:
		return nil
	default:
		why = c.Message
	}
	return outcome.Wait(hypervisorv1.ReasonNotFenceable, "The power of Hypervisor %q cannot be controlled: %s", hv.Name, why)
}

func (r *reconciler) Reconcile(ctx context.Context, hv *hypervisorv1.Hypervisor) error {
	if hv.Spec.BareMetalNodeRef == nil {
		return lifecycle.NotApplicable(hv, hypervisorv1.FenceableCondition)
	}
	c, host, err := lifecycle.HostOf(ctx, r.clouds, hv)
	if err != nil {
		return err
	}
	node := &baremetalv1.BareMetalNode{}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: hv.Namespace, Name: hv.Spec.BareMetalNodeRef.Name}, node); apierrors.IsNotFound(err) {
		return outcome.Wait(hypervisorv1.ReasonNodeNotControllable, "BareMetalNode %q does not exist: enrol its BMC", hv.Spec.BareMetalNodeRef.Name)
	} else if err != nil {
		return err
	}

	reported, _ := c.Resolve(node.Status.HostName)
	if reported != nil {
		matched := ""
		if reported == host {
			matched = hardwareOf(node)
		}
		if err := lifecycle.Record(ctx, hv, matchedAnnotation, matched); err != nil {
			return err
		}
	}
	if reported != nil && reported != host {
		return outcome.Stall(hypervisorv1.ReasonOtherHost,
			"the BMC of BareMetalNode %q says that it is host %s: correct spec.bareMetalNodeRef, or the name in the BMC", node.Name, reported.Host)
	}
	return judge(hv, node)
}

func hardwareOf(node *baremetalv1.BareMetalNode) string {
	return node.Name + "/" + node.Annotations[baremetalv1.FingerprintAnnotation]
}

func judge(hv *hypervisorv1.Hypervisor, node *baremetalv1.BareMetalNode) *outcome.Outcome {
	switch controllable := node.Status.Condition(baremetalv1.ControllableCondition); {
	case controllable == nil:
		return outcome.Wait(hypervisorv1.ReasonNodeNotControllable, "the BMC of BareMetalNode %q has yet to be read", node.Name)
	case controllable.Status != metav1.ConditionTrue:
		return outcome.Wait(hypervisorv1.ReasonNodeNotControllable, "BareMetalNode %q is not controllable: %s", node.Name, controllable.Message)
	case len(node.Status.Claims) > 1:
		return outcome.Wait(hypervisorv1.ReasonNodeNotClaimed,
			"BareMetalNode %q has the claims %s: delete all but this Hypervisor's", node.Name, strings.Join(node.Status.Claims, " and "))
	case !slices.Contains(node.Status.Claims, hv.Status.BareMetalNodeClaim):
		return outcome.Wait(hypervisorv1.ReasonNodeNotClaimed, "BareMetalNode %q does not show this Hypervisor's claim yet", node.Name)
	case hv.Annotations[matchedAnnotation] == hardwareOf(node):
		return outcome.Done(hypervisorv1.ReasonMatched, "The BMC of BareMetalNode %q has reported the host's name", node.Name)
	case hv.Spec.BareMetalNodeAttested:
		return outcome.Done(hypervisorv1.ReasonAttested, "A person vouches that BareMetalNode %q is the host", node.Name)
	default:
		return outcome.Stall(hypervisorv1.ReasonUnmatched,
			"the BMC of BareMetalNode %q reports the host name %q, not %s: check that it is this host, then set spec.bareMetalNodeAttested",
			node.Name, node.Status.HostName, hv.Status.Host)
	}
}
