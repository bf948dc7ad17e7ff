package v1beta1

// Reasons for an Eviction's conditions.
const (
	// ReasonHypervisorNotReady means that no Hypervisor of that name is resolved to a Nova host.
	ReasonHypervisorNotReady = "HypervisorNotReady"
	// ReasonHostHeld means that another holder has the host.
	ReasonHostHeld = "HostHeld"
	// ReasonBudgetExhausted means that the Fleet allows no more hosts to be out of service.
	ReasonBudgetExhausted = "BudgetExhausted"
	// ReasonPlanned means that a dry run has reported its plan.
	ReasonPlanned = "Planned"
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
	// ReasonServerError means that the server is in ERROR.
	ReasonServerError = "ServerError"
	// ReasonUnconfirmedResize means that someone else's resize awaits confirmation.
	ReasonUnconfirmedResize = "UnconfirmedResize"
	// ReasonUnsupportedState means that Nova migrates no server in this state.
	ReasonUnsupportedState = "UnsupportedState"
	// ReasonHardAffinity means that the server must stay with the rest of its group.
	ReasonHardAffinity = "HardAffinity"
	// ReasonNeedsDowntime means that the server's flavor rules out live migration.
	ReasonNeedsDowntime = "NeedsDowntime"
	// ReasonNoDestination means that no other host can take the server.
	ReasonNoDestination = "NoDestination"
	// ReasonMigrationFailed means that Nova refused or failed the move.
	ReasonMigrationFailed = "MigrationFailed"
	// ReasonMigrationStalled means that the move stayed at one step for longer than the stall timeout.
	ReasonMigrationStalled = "MigrationStalled"
)
