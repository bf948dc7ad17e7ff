package v1beta1

// Conditions of a BareMetalNode, beside Ready, Reconciling and Stalled.
const (
	// ReachableCondition is true while the BMC answers for this system.
	ReachableCondition = "Reachable"
	// ControllableCondition is true while the operator may write to the BMC:
	// the node is managed and reachable, holds the hardware that it pinned, and
	// is the only node for that server. Fences and claims don't change it.
	ControllableCondition = "Controllable"
)

// Labels that the operator keeps on a BareMetalNode.
const (
	// VendorLabel holds the manufacturer, in lower case with dashes.
	VendorLabel = "baremetal.rackyard.io/vendor"
	// ModelLabel holds the model, in lower case with dashes.
	ModelLabel = "baremetal.rackyard.io/model"
)

// Annotations that the operator keeps on a BareMetalNode. They are not status
// because a restore must bring them back.
const (
	// FingerprintAnnotation pins the hardware. Remove it to accept a replacement.
	FingerprintAnnotation = "baremetal.rackyard.io/fingerprint"
	// FenceAnnotation is present while the node is fenced.
	FenceAnnotation = "baremetal.rackyard.io/fence"
)

// Reasons why a BMC can't be used. Endpoints report them, and their nodes and
// power actions repeat them.
const (
	ReasonConnecting           = "Connecting"
	ReasonInvalidAddress       = "InvalidAddress"
	ReasonInvalidTLS           = "InvalidTLS"
	ReasonUnreachable          = "Unreachable"
	ReasonNotABMC              = "NotABMC"
	ReasonCertificateUntrusted = "CertificateUntrusted"
	ReasonCredentialsRejected  = "CredentialsRejected"
	ReasonAccountLocked        = "AccountLocked"
	ReasonPermissionDenied     = "PermissionDenied"
	ReasonSessionLimit         = "SessionLimit"
	ReasonBMCBusy              = "BMCBusy"
	ReasonBMCError             = "BMCError"
	ReasonSystemNotFound       = "SystemNotFound"
	ReasonUnsupported          = "Unsupported"
	ReasonNodeNameTaken        = "NodeNameTaken"
)

// Reasons of nodes, claims and power actions.
const (
	ReasonEndpointNotFound = "EndpointNotFound"
	ReasonNodeNotFound     = "NodeNotFound"
	ReasonNotManaged       = "NotManaged"
	ReasonInspecting       = "Inspecting"
	ReasonHardwareChanged  = "HardwareChanged"
	ReasonDuplicateNode    = "DuplicateNode"
	ReasonFenced           = "Fenced"
	ReasonClaimed          = "Claimed"
	ReasonClaimContested   = "ClaimContested"
	ReasonNodeBusy         = "NodeBusy"
	ReasonPowerConflict    = "PowerConflict"
	ReasonPoweringOn       = "PoweringOn"
	ReasonPoweringOff      = "PoweringOff"
	ReasonTimedOut         = "TimedOut"
	ReasonInterrupted      = "Interrupted"
	ReasonInstalling       = "Installing"
	ReasonInstallRefused   = "InstallRefused"
)
