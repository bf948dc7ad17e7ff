package v1beta1

const (
	// FailoverLatchAnnotation is put on a Fleet when more hosts are down than maxDownHosts allows.
	// Nothing is failed over automatically until a person removes it.
	FailoverLatchAnnotation = "hypervisor.rackyard.io/failover-latched"
	// AutomaticLabel marks a Failover that the operator created.
	AutomaticLabel = "hypervisor.rackyard.io/automatic"
)

// AutomaticFailoverCondition is true while a Fleet in mode Automatic watches for dead hosts.
const AutomaticFailoverCondition = "AutomaticFailover"

// Reasons for the AutomaticFailover condition.
const (
	// ReasonWatching means that no host with servers is down.
	ReasonWatching = "Watching"
	// ReasonHostsDown means that hosts are down. The message says what is done about each.
	ReasonHostsDown = "HostsDown"
	// ReasonLatched means that too many hosts were down, and that a person has yet to acknowledge it.
	ReasonLatched = "Latched"
)

// Reasons for a Failover's conditions, and for its servers' outcomes.
const (
	// ReasonExternalFailover means that the Fleet leaves fencing to another system.
	ReasonExternalFailover = "ExternalFailover"
	// ReasonNotFenceable means that the Hypervisor's Fenceable condition is not true.
	ReasonNotFenceable = "NotFenceable"
	// ReasonHostUp means that Nova hears from the host.
	ReasonHostUp = "HostUp"
	// ReasonNoHostUp means that Nova hears from no host at all, so the fault is probably not this host's.
	ReasonNoHostUp = "NoHostUp"
	// ReasonNothingToRecover means that the host may be running its servers, and that none of them could be evacuated.
	ReasonNothingToRecover = "NothingToRecover"
	// ReasonFencing means that the BMC has yet to confirm that the host is off.
	ReasonFencing = "Fencing"
	// ReasonFenceFailed means that the BMC did not confirm that the host is off.
	ReasonFenceFailed = "FenceFailed"
	// ReasonFenceLost means that someone lifted the fence, so the host's servers may be running.
	ReasonFenceLost = "FenceLost"
	// ReasonEvacuating means that servers are being rebuilt elsewhere.
	ReasonEvacuating = "Evacuating"
	// ReasonRecovering means that the host is on its way back into service.
	ReasonRecovering = "Recovering"
	// ReasonRecoveryFailed means that the host could not be unfenced or powered on.
	ReasonRecoveryFailed = "RecoveryFailed"
	// ReasonUnsafeRecovery means that the host stays off, since its start would erase a server or let one run twice.
	ReasonUnsafeRecovery = "UnsafeRecovery"
	// ReasonRecovered means that the host is back.
	ReasonRecovered = "Recovered"
	// ReasonNeedsDataLoss means that evacuating the server could lose a disk.
	ReasonNeedsDataLoss = "NeedsDataLoss"
	// ReasonExcluded means that the Failover or its Fleet leaves the server out.
	ReasonExcluded = "Excluded"
	// ReasonEvacuationFailed means that Nova refused or failed the evacuation.
	ReasonEvacuationFailed = "EvacuationFailed"
	// ReasonMayRunElsewhere means that a move of the server was cut short, and may have left it running on its destination.
	ReasonMayRunElsewhere = "MayRunElsewhere"
	// ReasonLeftoversUnknown means that the operator cannot read what a migration of the server left in Neutron or Cinder.
	ReasonLeftoversUnknown = "LeftoversUnknown"
	// ReasonCleanupRefused means that the operator may not delete what a migration of the server left in Neutron or Cinder.
	ReasonCleanupRefused = "CleanupRefused"
	// ReasonWouldBeErased means that the server is still on the host, which would destroy it on starting.
	ReasonWouldBeErased = "WouldBeErased"
	// ReasonNeedsRepair means that the server has stayed on the recovered host, and that an unfinished move has left it in disorder.
	ReasonNeedsRepair = "NeedsRepair"
	// ReasonPowerNotRestored means that the server has moved, but is not in its old power state.
	ReasonPowerNotRestored = "PowerNotRestored"
)
