package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FailoverMode says who decides that a host is dead.
// +kubebuilder:validation:Enum=Manual;Automatic;External
type FailoverMode string

const (
	// FailoverModeManual leaves it to a person to create a Failover.
	FailoverModeManual FailoverMode = "Manual"
	// FailoverModeAutomatic creates a Failover when two signals agree that a host is dead.
	FailoverModeAutomatic FailoverMode = "Automatic"
	// FailoverModeExternal leaves fencing to the instance-HA service, and refuses Failovers.
	FailoverModeExternal FailoverMode = "External"
)

// ProjectID is the ID of a Keystone project. A name is refused, since it would match nothing.
// +kubebuilder:validation:Pattern=`^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`
type ProjectID string

// ServerSelector picks each server that fits any of its entries.
type ServerSelector struct {
	// Projects picks all servers of these projects.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	Projects []ProjectID `json:"projects,omitempty"`

	// Metadata picks the servers that have any of these keys with its value, in any letter case.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Metadata map[string]string `json:"metadata,omitempty"`
}

// SharedStorage declares that servers' root and ephemeral disks outlast their host, as on Ceph or NFS.
// Nova's API does not show that. If it is wrong, an evacuation makes those disks anew.
type SharedStorage struct {
	// Aggregates names host aggregates, each of whose hosts share storage with each other. A server with
	// such a disk is evacuated only within its aggregate. Without any, all hosts share the same storage.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	Aggregates []string `json:"aggregates,omitempty"`
}

// DownHost is a host that Nova does not hear from.
type DownHost struct {
	// Host is the name of the compute service.
	Host string `json:"host"`

	// Message says what automatic failover does about it, or why nothing.
	Message string `json:"message"`
}

// FailoverPolicy says who recovers the servers of a dead host.
type FailoverPolicy struct {
	// Mode says who decides that a host is dead.
	// +optional
	// +kubebuilder:default=Manual
	Mode FailoverMode `json:"mode,omitempty"`

	// GracePeriod is how long a host must be seen dead, without a gap, before an automatic failover.
	// +optional
	// +kubebuilder:default="2m0s"
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('8760h')",message="must be a positive duration of at most 8760h, such as 2m"
	GracePeriod *metav1.Duration `json:"gracePeriod,omitempty"`

	// MaxDownHosts is the most hosts that may be down at once. Above it,
	// automatic failover stops until a person acknowledges the outage.
	// +optional
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	MaxDownHosts int32 `json:"maxDownHosts,omitempty"`

	// ProbePort is a TCP port, such as 22, on the address that Nova has for each host. Silence there
	// is a second sign of death, beside a BMC that shows the power off and a kubelet that is silent,
	// if the port answered while the host was up.
	// Any answer, even a refusal, shows that the host lives.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	ProbePort int32 `json:"probePort,omitempty"`

	// AllowDataLoss lets automatic failovers rebuild servers with local disks from their images.
	// +optional
	AllowDataLoss bool `json:"allowDataLoss,omitempty"`

	// DataLossProjects lets automatic failovers do that to the servers of these projects only.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	DataLossProjects []ProjectID `json:"dataLossProjects,omitempty"`

	// Exclude picks servers that no Failover evacuates, such as those that another service replaces.
	// +optional
	Exclude *ServerSelector `json:"exclude,omitempty"`

	// SharedStorage spares Failovers the consent to data loss.
	// +optional
	SharedStorage *SharedStorage `json:"sharedStorage,omitempty"`
}
