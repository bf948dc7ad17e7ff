// Package v1beta1 is the API of the dataplane operator: hosts, the Ansible
// services that configure them, and runs of those services.
//
// +kubebuilder:object:generate=true
// +groupName=dataplane.rackyard.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "dataplane.rackyard.io", Version: "v1beta1"}

var schemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&OpenStackDataPlane{}, &OpenStackDataPlaneList{},
		&OpenStackDataPlaneRole{}, &OpenStackDataPlaneRoleList{},
		&OpenStackDataPlaneNode{}, &OpenStackDataPlaneNodeList{},
		&OpenStackDataPlaneService{}, &OpenStackDataPlaneServiceList{},
		&OpenStackDataPlaneDeployment{}, &OpenStackDataPlaneDeploymentList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
})

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error { return schemeBuilder.AddToScheme(scheme) }
