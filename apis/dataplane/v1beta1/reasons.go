package v1beta1

// Annotations that the operator keeps on a Node, where a restore preserves them.
const (
	// RecordAnnotation holds what was applied to the host, and its last failure.
	RecordAnnotation = "dataplane.rackyard.io/record"
	// HostKeyAnnotation holds the host key that was pinned on first use. Remove
	// it to trust the next key seen.
	HostKeyAnnotation = "dataplane.rackyard.io/host-key"
	// HeldByAnnotation names the Deployment that has the host to itself.
	HeldByAnnotation = "dataplane.rackyard.io/held-by"
)

// Labels of the Jobs and pods in which Ansible runs.
const (
	// DeploymentLabel holds the Deployment's name.
	DeploymentLabel = "dataplane.rackyard.io/deployment"
	// ServiceLabel holds the Service's label or name.
	ServiceLabel = "dataplane.rackyard.io/service"
)

// Reasons for inputs that are missing or invalid.
const (
	ReasonConfigMapMissing  = "ConfigMapMissing"
	ReasonRoleMissing       = "RoleMissing"
	ReasonNodeMissing       = "NodeMissing"
	ReasonServiceMissing    = "ServiceMissing"
	ReasonServiceInvalid    = "ServiceInvalid"
	ReasonVariablesInvalid  = "VariablesInvalid"
	ReasonSpecInvalid       = "SpecInvalid"
	ReasonDuplicateHost     = "DuplicateHost"
	ReasonBareMetalNotReady = "BareMetalNotReady"
	ReasonInputsTooLarge    = "InputsTooLarge"
)

// Reasons of a Node, Role or DataPlane.
const (
	ReasonNotDeployed      = "NotDeployed"
	ReasonDeploying        = "Deploying"
	ReasonStale            = "Stale"
	ReasonDrifted          = "Drifted"
	ReasonNoNodes          = "NoNodes"
	ReasonChildrenNotReady = "ChildrenNotReady"
	ReasonNameTaken        = "NameTaken"
)

// Reasons of a Deployment.
const (
	ReasonRunning               = "Running"
	ReasonHostsBusy             = "HostsBusy"
	ReasonPodNotStarted         = "PodNotStarted"
	ReasonCanaryFailed          = "CanaryFailed"
	ReasonFailureBudgetExceeded = "FailureBudgetExceeded"
	ReasonHostsFailed           = "HostsFailed"
	ReasonInputsLost            = "InputsLost"
)

// Reasons of a Failure, which are also those of a failed Node.
const (
	ReasonTaskFailed      = "TaskFailed"
	ReasonHostUnreachable = "HostUnreachable"
	ReasonHostKeyChanged  = "HostKeyChanged"
	ReasonNoResult        = "NoResult"
	ReasonImagePullFailed = "ImagePullFailed"
	ReasonJobRejected     = "JobRejected"
	ReasonJobEvicted      = "JobEvicted"
	ReasonJobDeleted      = "JobDeleted"
	ReasonJobTimedOut     = "JobTimedOut"
)
