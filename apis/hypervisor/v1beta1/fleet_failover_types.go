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
	// is a second sign of death, beside a BMC that shows the power off and a kubelet that is silent.
	// Any answer, even a refusal, shows that the host lives.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	ProbePort int32 `json:"probePort,omitempty"`

	// AllowDataLoss lets automatic failovers rebuild servers with local disks from their images.
	// +optional
	AllowDataLoss bool `json:"allowDataLoss,omitempty"`
}
