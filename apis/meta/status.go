package meta

import (
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition types that every kind reports.
const (
	// ReadyCondition is true when the outside world matches the spec.
	ReadyCondition = "Ready"
	// ReconcilingCondition is present while the operator works, waits or retries.
	ReconcilingCondition = "Reconciling"
	// StalledCondition is present when nothing will change until a person acts.
	StalledCondition = "Stalled"
	// PausedCondition is true while the operator leaves the object alone.
	PausedCondition = "Paused"
)

// Condition reasons that any kind may report.
const (
	// ReasonSucceeded means that nothing is left to do.
	ReasonSucceeded = "Succeeded"
	// ReasonRetrying means that a step failed and is repeated with back-off.
	ReasonRetrying = "Retrying"
	// ReasonPaused means that the object, or its Cluster, is paused.
	ReasonPaused = "Paused"
	// ReasonNotPaused is the reason of a false Paused condition.
	ReasonNotPaused = "NotPaused"
	// ReasonUnreachable means that an outside system gave no usable answer.
	ReasonUnreachable = "Unreachable"
	// ReasonCertificateUntrusted means that an outside system's certificate failed verification.
	ReasonCertificateUntrusted = "CertificateUntrusted"
	// ReasonCredentialsRejected means that an outside system refused the login.
	ReasonCredentialsRejected = "CredentialsRejected"
	// ReasonPermissionDenied means that the account may not do what is needed.
	ReasonPermissionDenied = "PermissionDenied"
	// ReasonNameTaken means that an object to be generated exists and has another owner.
	ReasonNameTaken = "NameTaken"
	// ReasonSpecInvalid means that the spec has a fault which its schema cannot catch.
	ReasonSpecInvalid = "SpecInvalid"
	// ReasonSecretMissing means that a referenced Secret does not exist.
	ReasonSecretMissing = "SecretMissing"
	// ReasonSecretInvalid means that a referenced Secret lacks a usable value.
	ReasonSecretInvalid = "SecretInvalid"
	// ReasonCRDMissing means that the object refers to a kind that is not installed.
	ReasonCRDMissing = "CRDMissing"
	// ReasonExpired means that a request had not started by its startBefore.
	ReasonExpired = "Expired"
	// ReasonStatusRejected means that the API server refuses the object's status, as a rule for its size.
	ReasonStatusRejected = "StatusRejected"
	// ReasonReplayed means that a request is a copy of one that already started.
	ReasonReplayed = "Replayed"
)

// Status is the part of the status that every kind shares.
type Status struct {
	// observedGeneration is the generation of the spec that the status describes,
	// or -1 before the first reconciliation.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled, which follow kstatus,
	// and the kind's own conditions.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=64
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// lastHandledReconcileAt is the value of the rackyard.io/reconcile-at
	// annotation that was last acted on.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	LastHandledReconcileAt string `json:"lastHandledReconcileAt,omitempty"`
}

// Condition returns the condition of that type, or nil.
func (s *Status) Condition(conditionType string) *metav1.Condition {
	return apimeta.FindStatusCondition(s.Conditions, conditionType)
}

// IsReady reports whether the object is Ready at the given generation.
func (s *Status) IsReady(generation int64) bool {
	return s.holds(ReadyCondition, generation)
}

// IsStalled reports whether the object is Stalled at the given generation.
func (s *Status) IsStalled(generation int64) bool {
	return s.holds(StalledCondition, generation)
}

func (s *Status) holds(conditionType string, generation int64) bool {
	c := s.Condition(conditionType)
	return c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == generation
}
