package v1beta1

// Reasons for an Eviction's conditions.
const (
	// ReasonHypervisorNotReady means that no Hypervisor of that name is resolved to a Nova host.
	ReasonHypervisorNotReady = "HypervisorNotReady"
	// ReasonHostHeld means that another holder has the host.
	ReasonHostHeld = "HostHeld"
	// ReasonBudgetExhausted means that the Fleet allows no more hosts to be out of service.
	ReasonBudgetExhausted = "BudgetExhausted"
	// ReasonPlanned means that a dry run has reported its plan. It is never Ready, since no work was done.
	ReasonPlanned = "Planned"
	// ReasonTooLarge means that a request covers more servers or hosts than its status can list.
	ReasonTooLarge = "TooLarge"
	// ReasonDraining means that servers are moving.
	ReasonDraining = "Draining"
	// ReasonBlocked means that the servers that are left need a person.
	ReasonBlocked = "Blocked"
	// ReasonNotEmpty means that no server is listed on the host, but a migration or an allocation remains.
	ReasonNotEmpty = "NotEmpty"
	// ReasonPreempted means that a failover took the host.
	ReasonPreempted = "Preempted"
	// ReasonHostInUse means that a drained host was enabled, or got a server, afterwards.
	ReasonHostInUse = "HostInUse"
)

// Reasons for a server's outcome.
const (
	// ReasonServerBusy means that the server is being built, deleted or otherwise worked on.
	ReasonServerBusy = "ServerBusy"
	// ReasonServerSuspended means that the server is suspended, which Nova cannot migrate.
	ReasonServerSuspended = "ServerSuspended"
	// ReasonServerRescued means that the server is in rescue mode.
	ReasonServerRescued = "ServerRescued"
	// ReasonServerShelved means that the server is shelved, but still has its disks on the host.
	ReasonServerShelved = "ServerShelved"
	// ReasonServerSoftDeleted means that the server is deleted, but can still be restored from its disks on the host.
	ReasonServerSoftDeleted = "ServerSoftDeleted"
	// ReasonServerError means that the server is in ERROR.
	ReasonServerError = "ServerError"
	// ReasonUnconfirmedResize means that someone else's resize awaits confirmation.
	ReasonUnconfirmedResize = "UnconfirmedResize"
	// ReasonUnsupportedState means that Nova migrates no server in this state.
	ReasonUnsupportedState = "UnsupportedState"
	// ReasonHardAffinity means that the server must stay with the rest of its group.
	ReasonHardAffinity = "HardAffinity"
	// ReasonNeedsDowntime means that the server cannot move without a restart, or without losing its network for a while.
	ReasonNeedsDowntime = "NeedsDowntime"
	// ReasonNeedsTenantKey means that moving the server takes a key of its owner's, which the Fleet's user may not read.
	ReasonNeedsTenantKey = "NeedsTenantKey"
	// ReasonUnmovable means that the server has a device or a share with which Nova refuses the move.
	ReasonUnmovable = "Unmovable"
	// ReasonCheckFailed means that Neutron, Cinder or Glance did not answer whether the move would harm the server.
	ReasonCheckFailed = "CheckFailed"
	// ReasonMovesHalted means that the server is held back, because a move of the same kind left another in ERROR.
	ReasonMovesHalted = "MovesHalted"
	// ReasonNoDestination means that no other host can take the server.
	ReasonNoDestination = "NoDestination"
	// ReasonMigrationFailed means that Nova refused or failed the move.
	ReasonMigrationFailed = "MigrationFailed"
	// ReasonMigrationStalled means that the move made no progress for longer than the stall timeout.
	ReasonMigrationStalled = "MigrationStalled"
)
