package v1beta1

// Labels and annotations on Nodes.
const (
	// EvictionRequiredLabel drains the Node's host for as long as it is present.
	EvictionRequiredLabel = "hypervisor.rackyard.io/eviction-required"
	// EvictionSucceededLabel repeats the value of EvictionRequiredLabel while the host is proven empty.
	EvictionSucceededLabel = "hypervisor.rackyard.io/eviction-succeeded"
	// LifecycleLabel is "skip-tests" to onboard the Node's host untested, or "false" to adopt it as it is.
	LifecycleLabel = "hypervisor.rackyard.io/lifecycle"

	// HostAnnotation gives the host's name in Nova, if that is not the Node's name.
	HostAnnotation = "hypervisor.rackyard.io/host"
	// ZoneAnnotation becomes the Hypervisor's spec.zone.
	ZoneAnnotation = "hypervisor.rackyard.io/zone"
	// AggregatesAnnotation is a comma-separated list that becomes the Hypervisor's spec.aggregates.
	AggregatesAnnotation = "hypervisor.rackyard.io/aggregates"
	// CustomTraitsAnnotation is a comma-separated list that becomes the Hypervisor's spec.customTraits.
	CustomTraitsAnnotation = "hypervisor.rackyard.io/custom-traits"
)

// BlockerLabel marks the pod that holds up a Node's drain. Its value is the Hypervisor's name.
const BlockerLabel = "hypervisor.rackyard.io/blocker"

// A Hypervisor's condition types. Each is present only where it applies.
const (
	// OnboardedCondition is true once the host has entered service.
	OnboardedCondition = "Onboarded"
	// AggregatesUpdatedCondition is true while the host is in its aggregates and zone.
	AggregatesUpdatedCondition = "AggregatesUpdated"
	// TraitsUpdatedCondition is true while the host has its custom traits.
	TraitsUpdatedCondition = "TraitsUpdated"
	// InstanceHAUpdatedCondition is true while the instance-HA service knows whether it may fail the host over.
	InstanceHAUpdatedCondition = "InstanceHAUpdated"
	// NodeLabelsUpdatedCondition is true while the Node's eviction labels reflect the host.
	NodeLabelsUpdatedCondition = "NodeLabelsUpdated"
	// BlockerUpdatedCondition is true while the Node's drain is blocked or released as it should be.
	BlockerUpdatedCondition = "BlockerUpdated"
	// CertificateIssuedCondition is true while the Node's libvirt certificate is current.
	CertificateIssuedCondition = "CertificateIssued"
	// DecommissionedCondition is true while nothing of the host is left in Nova and Placement.
	DecommissionedCondition = "Decommissioned"
)

// Reasons for those conditions.
const (
	// ReasonHostUnresolved means that the Hypervisor is not yet resolved to a Nova host.
	ReasonHostUnresolved = "HostUnresolved"
	// ReasonConfiguring means that the host's aggregates or traits have yet to be checked.
	ReasonConfiguring = "Configuring"
	// ReasonAdopted means that the host was already in service, and so was not tested.
	ReasonAdopted = "Adopted"
	// ReasonDisabledByOthers means that someone else disabled the service, so it is not ours to enable.
	ReasonDisabledByOthers = "DisabledByOthers"
	// ReasonSmokeTestInvalid means that the cloud cannot boot the Fleet's smoke test on any host.
	ReasonSmokeTestInvalid = "SmokeTestInvalid"
	// ReasonZoneChangeRefused means that the change would move a host with servers to another zone.
	ReasonZoneChangeRefused = "ZoneChangeRefused"
	// ReasonZoneConflict means that the host would be in two zones.
	ReasonZoneConflict = "ZoneConflict"
	// ReasonTraitInvalid means that a custom trait has no valid name in Placement.
	ReasonTraitInvalid = "TraitInvalid"
	// ReasonHookInvalid means that the instance-HA hook's URL cannot be used.
	ReasonHookInvalid = "HookInvalid"
	// ReasonHookFailed means that the instance-HA service did not accept a call.
	ReasonHookFailed = "HookFailed"
	// ReasonNodeMissing means that the Node does not exist.
	ReasonNodeMissing = "NodeMissing"
	// ReasonDrainBlocked means that the blocker pod holds up any drain of the Node.
	ReasonDrainBlocked = "DrainBlocked"
	// ReasonDrainReleased means that the host is empty, and the Node may be drained.
	ReasonDrainReleased = "DrainReleased"
	// ReasonBlockerNotRunning means that the blocker pod is not up, so a drain might not be held.
	ReasonBlockerNotRunning = "BlockerNotRunning"
	// ReasonIssuing means that cert-manager has yet to issue the certificate.
	ReasonIssuing = "Issuing"
	// ReasonComputeRunning means that nova-compute must stop first, or it would register again.
	ReasonComputeRunning = "ComputeRunning"
	// ReasonDecommissioning means that the host is being removed from the cloud.
	ReasonDecommissioning = "Decommissioning"
	// ReasonDecommissioned means that the host was removed from the cloud.
	ReasonDecommissioned = "Decommissioned"
	// ReasonHostReturned means that a decommissioned host registered again.
	ReasonHostReturned = "HostReturned"
)
