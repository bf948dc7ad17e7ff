package v1beta1

import (
	"bytes"
	"encoding/json"
)

// Cluster API reads the types in this file by their JSON paths. Declaring them here spares
// importers of this module a dependency on Cluster API.

// APIEndpoint is where a cluster's Kubernetes API is served.
type APIEndpoint struct {
	// Host is a DNS name or an IP address.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Host string `json:"host,omitempty"`

	// Port defaults to the Cluster's spec.clusterNetwork.apiServerPort, or else to 6443.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// Initialization tells Cluster API that the first provisioning is over.
type Initialization struct {
	// Provisioned stays true once it is set. The Ready condition reports present health.
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
}

// FailureDomain is a MAAS availability zone.
type FailureDomain struct {
	// Name is the zone's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// ControlPlane is true if control-plane machines are spread over this zone.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// FailureDomains is a list of zones.
// +listType=map
// +listMapKey=name
// +kubebuilder:validation:MaxItems=100
type FailureDomains []FailureDomain

// UnmarshalJSON discards the map that providers on the v1beta1 contract stored under the same
// API version. One such object would otherwise make every MaasCluster listing fail.
func (d *FailureDomains) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		*d = nil
		return nil
	}
	return json.Unmarshal(data, (*[]FailureDomain)(d))
}

// MachineAddress is a name or an address of a server.
type MachineAddress struct {
	// Type is the kind of address.
	// +kubebuilder:validation:Enum=Hostname;ExternalIP;InternalIP;ExternalDNS;InternalDNS
	Type string `json:"type"`

	// Address is the name or the IP address.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Address string `json:"address"`
}

// TemplateMetadata is copied to each object that is made from a template.
type TemplateMetadata struct {
	// Labels to set.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations to set.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Annotations map[string]string `json:"annotations,omitempty"`
}

// NodeInfo describes the Nodes that a template yields.
type NodeInfo struct {
	// Architecture is the Node's CPU architecture, as Kubernetes names it.
	// +optional
	// +kubebuilder:validation:Enum=amd64;arm64;s390x;ppc64le
	Architecture string `json:"architecture,omitempty"`

	// OperatingSystem is the Node's operating system, as Kubernetes names it.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	OperatingSystem string `json:"operatingSystem,omitempty"`
}
