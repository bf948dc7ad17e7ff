package plugin

import (
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

// objects are all that status has listed. They tell which problems are live, and which only repeat another.
type objects struct {
	byKey map[objectKey]driver.Object
	// hypervisorOf is keyed by the Hypervisor's data plane node.
	hypervisorOf map[objectKey]*hypervisorv1.Hypervisor
	// holders hold a host, and troubled have a part that is not Ready.
	holders, troubled map[objectKey]bool
	// failedInRollout has the Hypervisors whose failure a rollout reports.
	failedInRollout map[objectKey]bool
	// lastPowered has the end of each BareMetalNode's last successful action, and lastFailover each Hypervisor's newest Failover.
	lastPowered, lastFailover map[objectKey]time.Time
}

type objectKey struct{ kind, namespace, name string }

func keyOf(obj driver.Object) objectKey {
	return objectKey{reflect.TypeOf(obj).Elem().Name(), obj.GetNamespace(), obj.GetName()}
}

// beside names an object in the same namespace.
func beside(obj driver.Object, kind, name string) objectKey {
	return objectKey{kind, obj.GetNamespace(), name}
}

func newObjects(all []driver.Object) objects {
	o := objects{
		byKey: map[objectKey]driver.Object{}, hypervisorOf: map[objectKey]*hypervisorv1.Hypervisor{},
		holders: map[objectKey]bool{}, troubled: map[objectKey]bool{}, failedInRollout: map[objectKey]bool{},
		lastPowered: map[objectKey]time.Time{}, lastFailover: map[objectKey]time.Time{},
	}
	for _, obj := range all {
		o.byKey[keyOf(obj)] = obj
		if owner := metav1.GetControllerOf(obj); owner != nil && owner.Kind == "OpenStackDataPlane" && assess(obj).Health != ready {
			o.troubled[beside(obj, owner.Kind, owner.Name)] = true
		}
		o.note(obj)
	}
	return o
}

func (o objects) note(obj driver.Object) {
	latest := func(times map[objectKey]time.Time, key objectKey, t time.Time) {
		if t.After(times[key]) {
			times[key] = t
		}
	}
	switch obj := obj.(type) {
	case *hypervisorv1.Hypervisor:
		kind, name, _ := strings.Cut(obj.Status.HeldBy, "/")
		o.holders[beside(obj, kind, name)] = true
		o.hypervisorOf[beside(obj, "OpenStackDataPlaneNode", nameIn(obj.Spec.DataPlaneNodeRef))] = obj
	case *dataplanev1.OpenStackDataPlaneNode:
		if assess(obj).Health != ready {
			o.troubled[beside(obj, "OpenStackDataPlaneRole", obj.Spec.Role)] = true
		}
	case *hypervisorv1.HypervisorRollout:
		for _, host := range obj.Status.Hosts {
			if obj.Status.Phase == hypervisorv1.RolloutHalted && (host.Reason == hypervisorv1.ReasonPatchFailed || host.Reason == hypervisorv1.ReasonNotStarted) {
				o.failedInRollout[beside(obj, "Hypervisor", host.Name)] = true
			}
		}
	case *baremetalv1.PowerAction:
		if obj.Status.Phase == baremetalv1.PowerActionSucceeded && obj.Status.CompletionTime != nil {
			latest(o.lastPowered, beside(obj, "BareMetalNode", obj.Spec.NodeRef.Name), obj.Status.CompletionTime.Time)
		}
	case *hypervisorv1.Failover:
		if !obj.Spec.DryRun {
			latest(o.lastFailover, beside(obj, "Hypervisor", obj.Spec.Hypervisor), obj.CreationTimestamp.Time)
		}
	}
}

// isOver reports whether a request is a plan, or has failed without leaving anything that no other object shows.
func (o objects) isOver(obj driver.Object) bool {
	if o.holders[keyOf(obj)] {
		return false
	}
	switch obj := obj.(type) {
	case *baremetalv1.PowerAction:
		// One that was cut short may have left the server off.
		node, start := beside(obj, "BareMetalNode", obj.Spec.NodeRef.Name), obj.Status.StartTime
		return obj.Status.Phase == baremetalv1.PowerActionFailed && (start == nil || o.byKey[node] == nil || !o.lastPowered[node].Before(start.Time))
	case *dataplanev1.OpenStackDataPlaneDeployment:
		return obj.Status.Phase == dataplanev1.DeploymentFailed // Its Nodes show what is still wrong.
	case *hypervisorv1.Eviction:
		return obj.Spec.DryRun || obj.Status.Phase == hypervisorv1.EvictionFailed
	case *hypervisorv1.HypervisorRollout:
		return obj.Spec.DryRun || obj.Status.Phase == hypervisorv1.RolloutFailed
	case *hypervisorv1.Failover:
		host := beside(obj, "Hypervisor", obj.Spec.Hypervisor)
		stillDown := needsFailover(o.byKey[host]) && !o.lastFailover[host].After(obj.CreationTimestamp.Time)
		return obj.Spec.DryRun || obj.Status.Phase == hypervisorv1.FailoverFailed && !stillDown
	default:
		return false
	}
}

// isEcho reports whether another object's row already tells an object's state.
func (o objects) isEcho(obj driver.Object) bool {
	notReady := func(kind, name string) bool {
		cause := o.byKey[beside(obj, kind, name)]
		return cause != nil && assess(cause).Health != ready
	}
	switch obj := obj.(type) {
	case *hypervisorv1.Eviction, *baremetalv1.PowerAction, *baremetalv1.BareMetalNodeClaim, *dataplanev1.OpenStackDataPlaneDeployment:
		owner := metav1.GetControllerOf(obj)
		return owner != nil && o.byKey[beside(obj, owner.Kind, owner.Name)] != nil
	case *dataplanev1.OpenStackDataPlane, *dataplanev1.OpenStackDataPlaneRole:
		return o.troubled[keyOf(obj)]
	case *dataplanev1.OpenStackDataPlaneNode:
		hv := o.hypervisorOf[keyOf(obj)]
		return hv != nil && obj.Status.State == dataplanev1.NodeFailed && o.failedInRollout[keyOf(hv)]
	case *baremetalv1.BareMetalNode:
		return notReady(string(obj.Spec.EndpointRef.Kind), obj.Spec.EndpointRef.Name)
	case *hypervisorv1.Hypervisor:
		reason := assess(obj).Reason
		return reason == hypervisorv1.ReasonFleetNotReady && notReady("Fleet", obj.Spec.FleetRef.Name) ||
			reason == hypervisorv1.ReasonDataPlaneNodeNotReady && notReady("OpenStackDataPlaneNode", nameIn(obj.Spec.DataPlaneNodeRef))
	default:
		return false
	}
}

// rank puts first what can harm the wrong server, then the hosts whose servers are down.
func rank(obj driver.Object, h health) int {
	switch hv, _ := obj.(*hypervisorv1.Hypervisor); {
	case hv != nil && hv.Contradiction() != nil:
		return -2
	case needsFailover(obj):
		return -1
	default:
		return slices.Index(byUrgency, h)
	}
}

// stepsFor also knows whether a data plane node has tenants.
func (o objects) stepsFor(obj driver.Object) []step {
	if node, ok := obj.(*dataplanev1.OpenStackDataPlaneNode); ok {
		return nodeSteps(node, o.hypervisorOf[keyOf(node)])
	}
	return stepsFor(obj)
}
