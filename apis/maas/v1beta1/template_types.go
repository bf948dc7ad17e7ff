package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/apis/meta"
)

// Templates stay mutable: ClusterClass detects changes with server-side dry runs, which a CEL
// rule cannot tell from real updates.

// MaasClusterTemplateResource describes the MaasCluster to make.
type MaasClusterTemplateResource struct {
	// Metadata is copied to the MaasCluster.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`

	// Spec is the MaasCluster's spec.
	Spec MaasClusterSpec `json:"spec"`
}

// MaasClusterTemplateSpec holds the template.
type MaasClusterTemplateSpec struct {
	// Template describes the MaasCluster to make.
	Template MaasClusterTemplateResource `json:"template"`
}

// MaasClusterTemplate is what a ClusterClass makes MaasClusters from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=rackyard;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:annotations={"kustomize.toolkit.fluxcd.io/prune=disabled","argocd.argoproj.io/sync-options=Prune=false,Delete=false"}
// +kubebuilder:printcolumn:name="Domain",type=string,JSONPath=`.spec.template.spec.dnsDomain`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type MaasClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the template.
	Spec MaasClusterTemplateSpec `json:"spec"`
}

// MaasClusterTemplateList is a list of MaasClusterTemplates.
//
// +kubebuilder:object:root=true
type MaasClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MaasClusterTemplate `json:"items"`
}

// MaasMachineTemplateResource describes the MaasMachines to make.
type MaasMachineTemplateResource struct {
	// Metadata is copied to each MaasMachine.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`

	// Spec is each MaasMachine's spec.
	// +kubebuilder:validation:XValidation:rule="!has(self.providerID)",message="a template cannot set providerID; ask for one server with hostname or systemID"
	Spec MaasMachineSpec `json:"spec"`
}

// MaasMachineTemplateSpec holds the template.
type MaasMachineTemplateSpec struct {
	// Template describes the MaasMachines to make. A change affects only those made later.
	Template MaasMachineTemplateResource `json:"template"`
}

// MaasMachineTemplateStatus lets the cluster autoscaler scale a group up from zero.
type MaasMachineTemplateStatus struct {
	meta.Status `json:",inline"`

	// Capacity is the least that a server will have: minCPU and minMemory.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`

	// NodeInfo describes the Nodes to expect.
	// +optional
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
}

// MaasMachineTemplate is what control planes and MachineDeployments make MaasMachines from.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=rackyard;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:annotations={"kustomize.toolkit.fluxcd.io/prune=disabled","argocd.argoproj.io/sync-options=Prune=false,Delete=false"}
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.spec.template.spec.image`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.capacity.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.capacity.memory`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type MaasMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the template.
	Spec MaasMachineTemplateSpec `json:"spec"`

	// Status is derived from the template.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status MaasMachineTemplateStatus `json:"status,omitzero"`
}

// CommonStatus returns the part of the status that every kind has.
func (t *MaasMachineTemplate) CommonStatus() *meta.Status { return &t.Status.Status }

// MaasMachineTemplateList is a list of MaasMachineTemplates.
//
// +kubebuilder:object:root=true
type MaasMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MaasMachineTemplate `json:"items"`
}
