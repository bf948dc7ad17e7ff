// Package meta holds what every Rackyard kind has in common: the status that
// kstatus reads, references, annotations and labels.
// +kubebuilder:object:generate=true
package meta
