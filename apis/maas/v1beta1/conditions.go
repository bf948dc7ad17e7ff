package v1beta1

// Conditions besides Ready, Reconciling, Stalled and Paused.
const (
	// APIServerAvailableCondition, on a MaasCluster, is true while the workload cluster answers.
	APIServerAvailableCondition = "APIServerAvailable"
	// ServerObservedCondition, on a deployed MaasMachine, is false while MAAS cannot be asked about
	// the server. A true Ready condition then stays as it was.
	ServerObservedCondition = "ServerObserved"
	// NodeLinkedCondition, on a MaasMachine, is true once the Node has the providerID.
	NodeLinkedCondition = "NodeLinked"
	// SpentServersReleasedCondition, on a MaasMachine, is false while MAAS has yet to take back the
	// server of a failed attempt, and absent otherwise.
	SpentServersReleasedCondition = "SpentServersReleased"
)

// Reasons of both kinds.
const (
	// ReasonWaitingForOwner means that Cluster API has not taken up the object yet.
	ReasonWaitingForOwner = "WaitingForOwner"
	// ReasonWrongEndpoint means that what answers at the endpoint is not the MAAS API.
	ReasonWrongEndpoint = "WrongEndpoint"
	// ReasonUnavailable means that MAAS is busy or has failed.
	ReasonUnavailable = "Unavailable"
	// ReasonRejected means that MAAS refused a request for a cause without a reason of its own.
	ReasonRejected = "Rejected"
	// ReasonUnknownZone means that MAAS has no such zone.
	ReasonUnknownZone = "UnknownZone"
	// ReasonLXDUnsupported means that the object asks for LXD.
	ReasonLXDUnsupported = "LXDUnsupported"
	// ReasonNamespaceNotAllowed means that the default Secret does not list the object's namespace.
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
	// ReasonUninstalling means that a CRD is being deleted, so that MAAS is left as it is.
	ReasonUninstalling = "Uninstalling"
)

// Reasons of a MaasCluster.
const (
	// ReasonProvisioned means that the endpoint and the failure domains are in place.
	ReasonProvisioned = "Provisioned"
	// ReasonWaitingForEndpoint means that there is neither a dnsDomain nor an endpoint.
	ReasonWaitingForEndpoint = "WaitingForEndpoint"
	// ReasonUnknownDomain means that MAAS has no such DNS domain.
	ReasonUnknownDomain = "UnknownDomain"
	// ReasonNoMatchingAddress means that a control-plane server has no address to publish.
	ReasonNoMatchingAddress = "NoMatchingAddress"
	// ReasonRecordInUse means that the endpoint's DNS record is another cluster's.
	ReasonRecordInUse = "RecordInUse"
	// ReasonWaitingForMachines means that the deletion waits for the cluster's MaasMachines.
	ReasonWaitingForMachines = "WaitingForMachines"
	// ReasonConnected is the reason of a true APIServerAvailable.
	ReasonConnected = "Connected"
	// ReasonNotConnected means that the workload cluster's API server does not answer.
	ReasonNotConnected = "NotConnected"
)

// Reasons of a MaasMachine.
const (
	// ReasonWaitingForCluster means that the cluster's infrastructure is not provisioned yet.
	ReasonWaitingForCluster = "WaitingForCluster"
	// ReasonWaitingForBootstrapData means that the Machine has no bootstrap data yet.
	ReasonWaitingForBootstrapData = "WaitingForBootstrapData"
	// ReasonNoCapacity means that no Ready server matches the constraints.
	ReasonNoCapacity = "NoCapacity"
	// ReasonFailureDomainConflict means that the Machine and the MaasMachine name different zones.
	ReasonFailureDomainConflict = "FailureDomainConflict"
	// ReasonAllocationUnanswered means that MAAS may still carry out a request that timed out.
	ReasonAllocationUnanswered = "AllocationUnanswered"
	// ReasonUnknownTag means that MAAS has no such tag.
	ReasonUnknownTag = "UnknownTag"
	// ReasonUnknownPool means that MAAS has no such resource pool.
	ReasonUnknownPool = "UnknownPool"
	// ReasonUnknownArchitecture means that MAAS has no image for the architecture.
	ReasonUnknownArchitecture = "UnknownArchitecture"
	// ReasonUnknownImage means that MAAS has no such image.
	ReasonUnknownImage = "UnknownImage"
	// ReasonUnknownKernel means that the kernel does not exist or does not suit the image.
	ReasonUnknownKernel = "UnknownKernel"
	// ReasonImageMismatch means that MAAS chose another image than the one named.
	ReasonImageMismatch = "ImageMismatch"
	// ReasonDeploying means that MAAS is installing the server.
	ReasonDeploying = "Deploying"
	// ReasonDeploymentRefused means that MAAS did not start to install the server, and is asked again.
	ReasonDeploymentRefused = "DeploymentRefused"
	// ReasonDeployed means that the server is installed.
	ReasonDeployed = "Deployed"
	// ReasonDeploymentFailed means that no deployment attempt is left.
	ReasonDeploymentFailed = "DeploymentFailed"
	// ReasonPoweredOff means that MAAS reports the deployed server as off.
	ReasonPoweredOff = "PoweredOff"
	// ReasonRescueMode means that someone put the server into rescue mode.
	ReasonRescueMode = "RescueMode"
	// ReasonUnexpectedState means that the server is in a state that the provider did not ask for.
	ReasonUnexpectedState = "UnexpectedState"
	// ReasonServerLost means that the server was released, deleted or given to someone else.
	ReasonServerLost = "ServerLost"
	// ReasonAdoptionRefused means that the server which providerID names may be someone else's.
	ReasonAdoptionRefused = "AdoptionRefused"
	// ReasonLocked means that the server is locked in MAAS, and so cannot be released.
	ReasonLocked = "Locked"
	// ReasonReleasing means that MAAS is erasing the server or powering it off.
	ReasonReleasing = "Releasing"
	// ReasonReleaseFailed means that MAAS could not erase the server or power it off.
	ReasonReleaseFailed = "ReleaseFailed"
	// ReasonEraseOverridden means that MAAS would erase the disks less well than the spec asks.
	ReasonEraseOverridden = "EraseOverridden"
	// ReasonLeftBroken is the reason of the event that says that a Broken server was not released.
	ReasonLeftBroken = "LeftBroken"
	// ReasonObserved is the reason of a true ServerObserved.
	ReasonObserved = "Observed"
	// ReasonLinked is the reason of a true NodeLinked.
	ReasonLinked = "Linked"
	// ReasonWaitingForNode means that the server has not joined the workload cluster.
	ReasonWaitingForNode = "WaitingForNode"
	// ReasonProviderIDConflict means that the Node already has another providerID.
	ReasonProviderIDConflict = "ProviderIDConflict"
)
