package v1beta1

// HostKeyAnnotation holds the key of a Node's host, as pinned on first use.
// Remove it, and it alone, to trust the next key seen.
const HostKeyAnnotation = "dataplane.rackyard.io/host-key"

// Finalizers.
const (
	// NodeFinalizer keeps a Node while a Deployment holds its host.
	NodeFinalizer = "dataplane.rackyard.io/hold"
	// DeploymentFinalizer keeps a Deployment until its current Job has ended.
	DeploymentFinalizer = "dataplane.rackyard.io/current-job"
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
	ReasonConfigMapMissing      = "ConfigMapMissing"
	ReasonRoleMissing           = "RoleMissing"
	ReasonNodeMissing           = "NodeMissing"
	ReasonServiceMissing        = "ServiceMissing"
	ReasonServiceInvalid        = "ServiceInvalid"
	ReasonVariablesInvalid      = "VariablesInvalid"
	ReasonDuplicateHost         = "DuplicateHost"
	ReasonBareMetalNodeNotReady = "BareMetalNodeNotReady"
	ReasonInputsTooLarge        = "InputsTooLarge"
)

// Reasons of a Node, Role or DataPlane.
const (
	ReasonNotDeployed      = "NotDeployed"
	ReasonDeploying        = "Deploying"
	ReasonStale            = "Stale"
	ReasonDrifted          = "Drifted"
	ReasonNoNodes          = "NoNodes"
	ReasonChildrenNotReady = "ChildrenNotReady"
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

// Reasons of a Failure, which but for TagsUnmatched are also those of a failed Node.
const (
	ReasonTaskFailed      = "TaskFailed"
	ReasonHostUnreachable = "HostUnreachable"
	ReasonHostKeyChanged  = "HostKeyChanged"
	ReasonWrongHost       = "WrongHost"
	ReasonNeedsAllHosts   = "NeedsAllHosts"
	ReasonNoResult        = "NoResult"
	ReasonTagsUnmatched   = "TagsUnmatched"
	ReasonImagePullFailed = "ImagePullFailed"
	ReasonJobRejected     = "JobRejected"
	ReasonJobEvicted      = "JobEvicted"
	ReasonJobDeleted      = "JobDeleted"
	ReasonJobTimedOut     = "JobTimedOut"
)
