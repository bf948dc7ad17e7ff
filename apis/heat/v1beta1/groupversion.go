// Package v1beta1 holds the kinds that run OpenStack Heat, the orchestration service.
//
// +kubebuilder:object:generate=true
// +groupName=heat.rackyard.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "heat.rackyard.io", Version: "v1beta1"}

var schemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Heat{}, &HeatList{},
		&HeatAPI{}, &HeatAPIList{},
		&HeatCfnAPI{}, &HeatCfnAPIList{},
		&HeatEngine{}, &HeatEngineList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
})

// AddToScheme registers this API's kinds with a scheme.
func AddToScheme(scheme *runtime.Scheme) error { return schemeBuilder.AddToScheme(scheme) }
