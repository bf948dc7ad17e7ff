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

// AbandonBMCAnnotation lets a deletion or the state NotManaged go ahead although the
// BMC may still boot an installer. A person sets it to "true" on a BareMetalNode.
const AbandonBMCAnnotation = "baremetal.rackyard.io/abandon-bmc"

// ActionFinalizer holds a running PowerAction until the server is on again.
const ActionFinalizer = "baremetal.rackyard.io/action"

// Finalizers. Each waits while a node is fenced or rebooting, or its BMC may still boot an installer.
const (
	// EndpointFinalizer holds a RedfishEndpoint or an IPMIEndpoint.
	EndpointFinalizer = "baremetal.rackyard.io/endpoint"
	// NodeFinalizer holds a BareMetalNode.
	NodeFinalizer = "baremetal.rackyard.io/node"
)

// Reasons why a BMC can't be used, beside those of package meta. Endpoints
// report them, and their nodes and power actions repeat them.
const (
	ReasonConnecting     = "Connecting"
	ReasonAddressInvalid = "AddressInvalid"
	ReasonTLSInvalid     = "TLSInvalid"
	ReasonNotABMC        = "NotABMC"
	ReasonAccountLocked  = "AccountLocked"
	ReasonSessionLimit   = "SessionLimit"
	ReasonBMCBusy        = "BMCBusy"
	ReasonBMCError       = "BMCError"
	ReasonSystemMissing  = "SystemMissing"
	ReasonUnsupported    = "Unsupported"
)

// Reasons of nodes, claims and power actions.
const (
	ReasonEndpointMissing = "EndpointMissing"
	ReasonNodeMissing     = "NodeMissing"
	ReasonNotManaged      = "NotManaged"
	ReasonInspecting      = "Inspecting"
	ReasonHardwareChanged = "HardwareChanged"
	ReasonDuplicateNode   = "DuplicateNode"
	ReasonFenced          = "Fenced"
	ReasonClaimed         = "Claimed"
	ReasonClaimContested  = "ClaimContested"
	ReasonNodeBusy        = "NodeBusy"
	ReasonPowerConflict   = "PowerConflict"
	ReasonPoweringOn      = "PoweringOn"
	ReasonPoweringOff     = "PoweringOff"
	ReasonTimedOut        = "TimedOut"
	ReasonInterrupted     = "Interrupted"
	ReasonInstalling      = "Installing"
	ReasonInstallRefused  = "InstallRefused"
)
