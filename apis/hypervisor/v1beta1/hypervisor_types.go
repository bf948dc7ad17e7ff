package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/apis/meta"
)

// Reasons for a Hypervisor's conditions.
const (
	// ReasonAmbiguousHost means that a name fits more than one host.
	ReasonAmbiguousHost = "AmbiguousHost"
	// ReasonDuplicateHost means that another Hypervisor already stands for the host.
	ReasonDuplicateHost = "DuplicateHost"
	// ReasonHostMissing means that Nova has no compute host of that name, or no longer the one to which it was resolved.
	ReasonHostMissing = "HostMissing"
	// ReasonHostDown means that the host's nova-compute does not report in, is forced down, or has lost libvirt.
	ReasonHostDown = "HostDown"
	// ReasonDataPlaneNodeNotReady means that the host's OpenStackDataPlaneNode is not deployed yet.
	ReasonDataPlaneNodeNotReady = "DataPlaneNodeNotReady"
	// ReasonNodeNotClaimed means that the host's BareMetalNode could not be claimed yet.
	ReasonNodeNotClaimed = "NodeNotClaimed"
	// ReasonOnboarding means that the host has not finished onboarding.
	ReasonOnboarding = "Onboarding"
	// ReasonOnboardingFailed means that the host failed its smoke test, and stays disabled.
	ReasonOnboardingFailed = "OnboardingFailed"
	// ReasonInMaintenance means that the host is drained, as asked.
	ReasonInMaintenance = "InMaintenance"
	// ReasonDisabled means that the host is healthy, but takes no new servers.
	ReasonDisabled = "Disabled"
	// ReasonReturning means that the host is on its way back from maintenance.
	ReasonReturning = "Returning"
)

// MaintenanceMode says who asked for a host's maintenance.
// +kubebuilder:validation:Enum="";manual;auto
type MaintenanceMode string

const (
	// MaintenanceManual is maintenance that a person asked for. It needs a reason.
	MaintenanceManual MaintenanceMode = "manual"
	// MaintenanceAuto is maintenance that a program asked for.
	MaintenanceAuto MaintenanceMode = "auto"
)

// HypervisorSpec names a Nova compute host and says how it should be.
// +kubebuilder:validation:XValidation:rule="has(self.host) == has(oldSelf.host) && (!has(self.host) || self.host == oldSelf.host)",message="host is immutable"
// +kubebuilder:validation:XValidation:rule="!has(self.maintenance) || self.maintenance != 'manual' || (has(self.maintenanceReason) && size(self.maintenanceReason) > 0)",message="maintenance: manual needs a maintenanceReason"
// +kubebuilder:validation:XValidation:rule="!(has(self.bareMetalNodeAttested) && self.bareMetalNodeAttested) || has(self.bareMetalNodeRef)",message="bareMetalNodeAttested needs the bareMetalNodeRef that it vouches for"
// +kubebuilder:validation:XValidation:rule="!(has(self.bareMetalNodeAttested) && self.bareMetalNodeAttested && has(oldSelf.bareMetalNodeAttested) && oldSelf.bareMetalNodeAttested) || !has(self.bareMetalNodeRef) || self.bareMetalNodeRef == oldSelf.bareMetalNodeRef",message="bareMetalNodeAttested vouches for the old bareMetalNodeRef: turn it off with this change, check the new node, and turn it on again"
// +kubebuilder:validation:XValidation:rule="!(has(self.dataPlaneNodeAttested) && self.dataPlaneNodeAttested) || has(self.dataPlaneNodeRef)",message="dataPlaneNodeAttested needs a dataPlaneNodeRef"
// +kubebuilder:validation:XValidation:rule="!(has(self.dataPlaneNodeAttested) && self.dataPlaneNodeAttested && has(oldSelf.dataPlaneNodeAttested) && oldSelf.dataPlaneNodeAttested) || !has(self.dataPlaneNodeRef) || self.dataPlaneNodeRef == oldSelf.dataPlaneNodeRef",message="dataPlaneNodeAttested is about the old dataPlaneNodeRef: turn it off with this change, check the new node, and turn it on again"
type HypervisorSpec struct {
	// FleetRef names the Fleet that the host belongs to.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="fleetRef is immutable"
	FleetRef meta.LocalObjectReference `json:"fleetRef"`

	// Host is the host's name in Nova, short or fully qualified. It defaults to the object's name.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Host string `json:"host,omitempty"`

	// NodeRef names the Kubernetes Node that runs on the host.
	// +optional
	NodeRef *meta.LocalObjectReference `json:"nodeRef,omitempty"`

	// DataPlaneNodeRef names the OpenStackDataPlaneNode that configures the host.
	// The Hypervisor waits for it, and rollouts patch the host through it.
	// +optional
	DataPlaneNodeRef *meta.LocalObjectReference `json:"dataPlaneNodeRef,omitempty"`

	// DataPlaneNodeAttested states that the OpenStackDataPlaneNode is this host, where neither the
	// machine's host name nor its compute_id shows that. If that is wrong, a rollout patches another server.
	// It lapses when another machine answers there.
	// +optional
	DataPlaneNodeAttested bool `json:"dataPlaneNodeAttested,omitempty"`

	// BareMetalNodeRef names the host's BareMetalNode. The Hypervisor claims it once Nova has the host,
	// and rollouts and failovers control the host's power through it.
	// +optional
	BareMetalNodeRef *meta.LocalObjectReference `json:"bareMetalNodeRef,omitempty"`

	// BareMetalNodeAttested vouches that the BareMetalNode is this host, where its BMC does not
	// report the host's name. If that is wrong, a reboot or a fence hits another server.
	// It lapses when the node's hardware changes.
	// +optional
	BareMetalNodeAttested bool `json:"bareMetalNodeAttested,omitempty"`

	// LifecycleEnabled has a host that is not yet in service onboarded: tested, then enabled.
	// Discovery sets it to false.
	// +optional
	// +kubebuilder:default=true
	LifecycleEnabled *bool `json:"lifecycleEnabled,omitempty"`

	// SkipTests leaves out the smoke test.
	// +optional
	SkipTests bool `json:"skipTests,omitempty"`

	// HighAvailability lets the host be failed over automatically, or by the instance-HA service.
	// +optional
	// +kubebuilder:default=true
	HighAvailability *bool `json:"highAvailability,omitempty"`

	// Zone is the availability zone that the host belongs in. An aggregate that
	// defines it is created if there is none. A host with servers never changes zone.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[^:]*$`
	Zone string `json:"zone,omitempty"`

	// Aggregates are host aggregates that the host belongs to. Missing ones are
	// created. Memberships that others added are left alone.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	Aggregates []string `json:"aggregates,omitempty"`

	// CustomTraits are Placement traits that the host has. Missing ones are
	// created. Traits that others added are left alone.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	CustomTraits []string `json:"customTraits,omitempty"`

	// Maintenance drains the host through an Eviction. Clearing it returns the host to service.
	// +optional
	Maintenance MaintenanceMode `json:"maintenance,omitempty"`

	// MaintenanceReason says why the host is in maintenance. Nova shows it too.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	MaintenanceReason string `json:"maintenanceReason,omitempty"`

	// Decommission drains the host, then removes it from its aggregates, from Nova and from Placement.
	// +optional
	Decommission bool `json:"decommission,omitempty"`
}

// OnboardingPhase is how far a host has come on its way into service.
// +kubebuilder:validation:Enum=Initial;Testing;Completed;Failed
type OnboardingPhase string

// The phases of onboarding.
const (
	OnboardingInitial   OnboardingPhase = "Initial"
	OnboardingTesting   OnboardingPhase = "Testing"
	OnboardingCompleted OnboardingPhase = "Completed"
	OnboardingFailed    OnboardingPhase = "Failed"
)

// HostState is whether a host's nova-compute reports in.
// +kubebuilder:validation:Enum=Up;Down;ForcedDown
type HostState string

// The states of a host.
const (
	HostUp         HostState = "Up"
	HostDown       HostState = "Down"
	HostForcedDown HostState = "ForcedDown"
)

// HypervisorStatus is the host as Nova last showed it.
type HypervisorStatus struct {
	meta.Status `json:",inline"`

	// HypervisorID is the UUID of Nova's hypervisor and of its Placement resource provider.
	// +optional
	HypervisorID string `json:"hypervisorId,omitempty"`

	// ServiceID is the UUID of the host's nova-compute service.
	// +optional
	ServiceID string `json:"serviceId,omitempty"`

	// Host is the name of the host's nova-compute service.
	// +optional
	Host string `json:"host,omitempty"`

	// HypervisorHostname is the name of Nova's hypervisor, usually fully qualified.
	// +optional
	HypervisorHostname string `json:"hypervisorHostname,omitempty"`

	// Zone is the host's availability zone.
	// +optional
	Zone string `json:"zone,omitempty"`

	// State is whether nova-compute reports in.
	// +optional
	State HostState `json:"state,omitempty"`

	// Enabled is whether Nova may put servers on the host.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// DisabledReason is the reason that Nova has for a disabled service.
	// +optional
	DisabledReason string `json:"disabledReason,omitempty"`

	// Servers is the number of servers on the host.
	// +optional
	Servers *int32 `json:"servers,omitempty"`

	// BareMetalNodeClaim names the Hypervisor's claim on its BareMetalNode.
	// +optional
	BareMetalNodeClaim string `json:"bareMetalNodeClaim,omitempty"`

	// HeldBy is who holds the host, as kind/name.
	// +optional
	HeldBy string `json:"heldBy,omitempty"`

	// Evicted is true while the host is in maintenance and proven empty.
	// +optional
	Evicted bool `json:"evicted,omitempty"`

	// Onboarding is how far the host has come on its way into service.
	// +optional
	Onboarding OnboardingPhase `json:"onboarding,omitempty"`

	// SmokeTest is the progress of onboarding's smoke test.
	// +optional
	SmokeTest SmokeTestStatus `json:"smokeTest,omitzero"`

	// InstanceHA is what the instance-HA service last accepted for the host.
	// +optional
	InstanceHA *InstanceHAStatus `json:"instanceHA,omitempty"`
}

// Hypervisor is one Nova compute host. Deleting it never decommissions the host.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=rackyard,shortName=hv
// +kubebuilder:metadata:annotations={"kustomize.toolkit.fluxcd.io/prune=disabled","argocd.argoproj.io/sync-options=Prune=false,Delete=false"}
// +kubebuilder:printcolumn:name="Fleet",type=string,JSONPath=`.spec.fleetRef.name`,priority=1
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.status.zone`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Enabled",type=boolean,JSONPath=`.status.enabled`
// +kubebuilder:printcolumn:name="Servers",type=integer,JSONPath=`.status.servers`
// +kubebuilder:printcolumn:name="Held By",type=string,JSONPath=`.status.heldBy`
// +kubebuilder:printcolumn:name="Fenceable",type=string,JSONPath=`.status.conditions[?(@.type=="Fenceable")].status`
// +kubebuilder:printcolumn:name="Patchable",type=string,JSONPath=`.status.conditions[?(@.type=="Patchable")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Hypervisor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HypervisorSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status HypervisorStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (h *Hypervisor) CommonStatus() *meta.Status { return &h.Status.Status }

// HostNames returns the names that Nova has for the host.
func (h *Hypervisor) HostNames() []string {
	return []string{h.Status.Host, h.Status.HypervisorHostname}
}

// UnexpectedlyDown reports whether the host is down although it has servers, or may get some. A planned reboot has neither.
func (h *Hypervisor) UnexpectedlyDown() bool {
	s := h.Status
	return s.State == HostDown && (s.Enabled != nil && *s.Enabled || s.Servers != nil && *s.Servers > 0)
}

// HypervisorList is a list of Hypervisors.
//
// +kubebuilder:object:root=true
type HypervisorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Hypervisor `json:"items"`
}

func init() { register(&Hypervisor{}, &HypervisorList{}) }
