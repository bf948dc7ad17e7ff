package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rackyard/rackyard/apis/meta"
)

// FleetLabel names the Fleet that made a Hypervisor.
const FleetLabel = "hypervisor.rackyard.io/fleet"

// InstanceHAGoneAnnotation on a Fleet states that an instance-HA service which its spec no longer names is turned off,
// so that a failure to tell it to leave the hosts alone does not matter.
const InstanceHAGoneAnnotation = "hypervisor.rackyard.io/instance-ha-gone"

// DegradedCondition is on a Fleet that works, but not for all of its hosts or in every case. It is absent otherwise.
const DegradedCondition = "Degraded"

// Reasons for a Fleet's conditions.
const (
	// ReasonCloudConfigInvalid means that the Secret holds no usable clouds.yaml entry.
	ReasonCloudConfigInvalid = "CloudConfigInvalid"
	// ReasonCatalogIncomplete means that the catalog lacks Nova or Placement in this region.
	ReasonCatalogIncomplete = "CatalogIncomplete"
	// ReasonUnsupportedCloud means that Nova or Placement is older than OpenStack Zed.
	ReasonUnsupportedCloud = "UnsupportedCloud"
	// ReasonConnecting means that the first reading of the cloud is under way.
	ReasonConnecting = "Connecting"
	// ReasonHostsHeld means that a deleted Fleet waits for its hosts to be released.
	ReasonHostsHeld = "HostsHeld"
	// ReasonCellDown means that the database of a Nova cell does not answer, so that nothing is known of its hosts.
	ReasonCellDown = "CellDown"
	// ReasonRoleMissing means that the Fleet's user lacks a Keystone role that some of the work needs.
	ReasonRoleMissing = "RoleMissing"
	// ReasonDuplicateFleet means that an older Fleet has one of this Fleet's hosts.
	ReasonDuplicateFleet = "DuplicateFleet"
	// ReasonFleetNotReady means that an object's Fleet is missing or cannot reach its cloud.
	ReasonFleetNotReady = "FleetNotReady"
)

// FleetSpec says how to reach one cloud region, and what may happen to its hosts.
// +kubebuilder:validation:XValidation:rule="!has(self.instanceHA) || self.failover.mode == 'External'",message="instanceHA needs failover.mode External, so that two systems never both fence"
type FleetSpec struct {
	// CredentialsRef names a Secret with the key `clouds.yaml`, which holds an
	// administrator's password or application credential. The optional key
	// `ca.crt` holds the certificate authority of the cloud's endpoints.
	CredentialsRef meta.LocalObjectReference `json:"credentialsRef"`

	// Cloud is the entry of clouds.yaml to use. It may be left out if there is only one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Cloud string `json:"cloud,omitempty"`

	// Region overrides the `region_name` of clouds.yaml.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Region string `json:"region,omitempty"`

	// Discover makes a Hypervisor for every Nova compute host that has none.
	// Such hosts are adopted as they are: nothing in the cloud changes.
	// +optional
	Discover bool `json:"discover,omitempty"`

	// MayReadTenantKeys declares that the key manager lets the Fleet's user read the secrets of
	// all projects, which Barbican's default policy does not. Nova fetches the key of a vTPM or an
	// encrypted volume as that user, and a cold migration or evacuation that cannot leaves the
	// server in ERROR. Without this, such moves are not tried.
	// +optional
	MayReadTenantKeys bool `json:"mayReadTenantKeys,omitempty"`

	// PollInterval is the time between two readings of the cloud.
	// +optional
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('100ms') && duration(self) <= duration('8760h')",message="must be a duration from 100ms to 8760h, such as 30s"
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`

	// Limits bound how much happens at once.
	// +optional
	// +kubebuilder:default={}
	Limits FleetLimits `json:"limits,omitzero"`

	// Nodes makes a Hypervisor for each selected Kubernetes Node.
	// +optional
	Nodes *NodeIntegration `json:"nodes,omitempty"`

	// SmokeTest describes the server that proves a new or patched host.
	// Without it, hosts enter service untested.
	// +optional
	SmokeTest *SmokeTest `json:"smokeTest,omitempty"`

	// Failover says who recovers the servers of a dead host.
	// +optional
	// +kubebuilder:default={}
	Failover FailoverPolicy `json:"failover,omitzero"`

	// InstanceHA is the outside service that recovers dead hosts in failover mode External.
	// +optional
	InstanceHA *InstanceHA `json:"instanceHA,omitempty"`
}

// FleetLimits bound how much happens at once in a Fleet.
type FleetLimits struct {
	// MaxUnavailable is how many hosts evictions and rollouts may
	// hold at once: a number, or a percentage of the hosts, rounded up.
	// A drained host counts until it is returned to service.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be 0 to 1000000 hosts, or a percentage such as 10%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// MaxFailovers is how many hosts failovers may hold at once, on top of maxUnavailable.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	MaxFailovers int32 `json:"maxFailovers,omitempty"`

	// MovesPerSource is how many migrations may be leaving one host, queued ones
	// included. Keep it above Nova's max_concurrent_live_migrations, so that Nova is never idle.
	// +optional
	// +kubebuilder:default=8
	// +kubebuilder:validation:Minimum=1
	MovesPerSource int32 `json:"movesPerSource,omitempty"`

	// MovesPerDestination is how many migrations may be bound for one host.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	MovesPerDestination int32 `json:"movesPerDestination,omitempty"`

	// MovesPerFleet is how many migrations may be under way in the region, whoever started them.
	// +optional
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=1
	MovesPerFleet int32 `json:"movesPerFleet,omitempty"`
}

// FleetStatus is what was last read from the cloud, and who holds its hosts.
type FleetStatus struct {
	meta.Status `json:",inline"`

	// Hosts is the number of Nova compute hosts.
	// +optional
	Hosts int32 `json:"hosts"`

	// HostsUp is the number of hosts whose nova-compute reports in.
	// +optional
	HostsUp int32 `json:"hostsUp"`

	// HostsEnabled is the number of hosts that accept new servers.
	// +optional
	HostsEnabled int32 `json:"hostsEnabled"`

	// DownHosts has the hosts that are down while failover is in mode Automatic.
	// +optional
	// +listType=map
	// +listMapKey=host
	// +kubebuilder:validation:MaxItems=100
	DownHosts []DownHost `json:"downHosts,omitempty"`

	// Ledger records who holds which host. If it is lost, it is rebuilt from the
	// reasons for which Nova's services are disabled; no host is granted until then.
	// +optional
	Ledger *Ledger `json:"ledger,omitempty"`
}

// Fleet is one region of an OpenStack cloud.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=rackyard
// +kubebuilder:metadata:annotations={"kustomize.toolkit.fluxcd.io/prune=disabled","argocd.argoproj.io/sync-options=Prune=false,Delete=false"}
// +kubebuilder:printcolumn:name="Hosts",type=integer,JSONPath=`.status.hosts`
// +kubebuilder:printcolumn:name="Up",type=integer,JSONPath=`.status.hostsUp`
// +kubebuilder:printcolumn:name="Enabled",type=integer,JSONPath=`.status.hostsEnabled`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status FleetStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (f *Fleet) CommonStatus() *meta.Status { return &f.Status.Status }

// FleetList is a list of Fleets.
//
// +kubebuilder:object:root=true
type FleetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Fleet `json:"items"`
}

func init() { register(&Fleet{}, &FleetList{}) }
