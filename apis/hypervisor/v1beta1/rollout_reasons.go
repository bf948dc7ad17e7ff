package v1beta1

// Reasons for a HypervisorRollout's conditions.
const (
	// ReasonNoHostsSelected means that the selector matches none of the Fleet's Hypervisors.
	ReasonNoHostsSelected = "NoHostsSelected"
	// ReasonServiceUnusable means that one of the services does not exist, or is not Ready.
	ReasonServiceUnusable = "ServiceUnusable"
	// ReasonRolling means that hosts are under way.
	ReasonRolling = "Rolling"
	// ReasonOutsideWindow means that the next host waits for a maintenance window.
	ReasonOutsideWindow = "OutsideWindow"
	// ReasonCanaryFailed means that a canary failed.
	ReasonCanaryFailed = "CanaryFailed"
	// ReasonHostsFailed means that more hosts failed than maxFailures allows, or that only failed hosts are left.
	ReasonHostsFailed = "HostsFailed"
)

// Reasons why one host of a rollout is blocked or has failed, beside those of an Eviction's servers.
const (
	// ReasonNoReserve means that draining the host would use up the capacity of reserveHosts.
	ReasonNoReserve = "NoReserve"
	// ReasonDataPlaneNodeMissing means that the Hypervisor has no dataPlaneNodeRef to run services through.
	ReasonDataPlaneNodeMissing = "DataPlaneNodeMissing"
	// ReasonNotPatchable means that the Hypervisor's Patchable condition is not true.
	ReasonNotPatchable = "NotPatchable"
	// ReasonNotStarted means that the patch or the reboot failed before it changed anything, so the host is back in service.
	ReasonNotStarted = "NotStarted"
	// ReasonPatchFailed means that a service failed on the host.
	ReasonPatchFailed = "PatchFailed"
	// ReasonRebootFailed means that the BMC did not show the host off and on again.
	ReasonRebootFailed = "RebootFailed"
	// ReasonComputeNotBack means that nova-compute sent no heartbeat within the timeout.
	ReasonComputeNotBack = "ComputeNotBack"
	// ReasonSmokeTestFailed means that the smoke server did not come up on the host.
	ReasonSmokeTestFailed = "SmokeTestFailed"
)
