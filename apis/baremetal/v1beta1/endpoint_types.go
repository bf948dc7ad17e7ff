package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/apis/meta"
)

// EndpointStatus is what a BMC showed when it was last read.
type EndpointStatus struct {
	meta.Status `json:",inline"`

	// DiscoveredSystems lists the systems behind the BMC, ordered by path. It
	// keeps its last value while the BMC can't be read.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	DiscoveredSystems []DiscoveredSystem `json:"discoveredSystems,omitempty"`

	// Login carries what the operator knows of its account across a restart.
	// +optional
	Login LoginStatus `json:"login,omitzero"`
}

// DiscoveredSystem is one system behind a BMC.
type DiscoveredSystem struct {
	// Path is the system's Redfish path. It is empty for IPMI.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Path string `json:"path,omitempty"`

	// Name is the BMC's name for the system.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`

	// UUID is the system's UUID, if it has one.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	UUID string `json:"uuid,omitempty"`

	// NodeName names the BareMetalNode for the system.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// LoginStatus keeps a restarted operator from locking the account or filling
// the BMC's session table.
type LoginStatus struct {
	// Rejections counts the logins that the BMC has refused in a row.
	// +optional
	Rejections int32 `json:"rejections,omitempty"`

	// NextAttemptTime is when rejected credentials are tried again.
	// +optional
	NextAttemptTime *metav1.Time `json:"nextAttemptTime,omitempty"`

	// SecretVersion is the resourceVersion of the Secret that was rejected.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	SecretVersion string `json:"secretVersion,omitempty"`

	// SessionPath is the operator's latest Redfish session. After a crash, the
	// next run closes it.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	SessionPath string `json:"sessionPath,omitempty"`
}
