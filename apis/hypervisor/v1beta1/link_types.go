package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Hypervisor's conditions for its links. Each is present only with its reference.
const (
	// FenceableCondition is true while a Hypervisor's power may be cut through its BareMetalNode: the
	// node is managed, reachable, claimed by this Hypervisor alone, and known to be this host.
	FenceableCondition = "Fenceable"
	// PatchableCondition is true while a Hypervisor's OpenStackDataPlaneNode is known to reach this host.
	PatchableCondition = "Patchable"
)

// Reasons for those conditions.
const (
	// ReasonMatched means that the machine behind the node identifies itself as this host.
	ReasonMatched = "Matched"
	// ReasonAttested means that a person states that the node is this host.
	ReasonAttested = "Attested"
	// ReasonUnmatched means that nothing shows that the node is this host.
	ReasonUnmatched = "Unmatched"
	// ReasonOtherHost means that the machine behind the node is another host.
	ReasonOtherHost = "OtherHost"
	// ReasonNodeNotControllable means that the BareMetalNode is missing, unmanaged or unreachable.
	ReasonNodeNotControllable = "NodeNotControllable"
	// ReasonNotIdentified means that the machine behind the OpenStackDataPlaneNode has yet to be read over SSH.
	ReasonNotIdentified = "NotIdentified"
	// ReasonUnreadable means that the machine behind the OpenStackDataPlaneNode could not be read over SSH.
	ReasonUnreadable = "Unreadable"
)

// Contradiction returns the condition of a link that leads to another machine, or nil.
func (h *Hypervisor) Contradiction() *metav1.Condition {
	for _, link := range []string{FenceableCondition, PatchableCondition} {
		if c := h.Status.Condition(link); c != nil && c.Reason == ReasonOtherHost {
			return c
		}
	}
	return nil
}
