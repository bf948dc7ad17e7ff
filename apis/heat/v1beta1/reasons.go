package v1beta1

// Annotations by which the owner of a Heat consents to a risky change. Each
// names its target, so one that is left behind consents to nothing else.
const (
	// DatabaseMigrationAnnotation accepts the database that it names, as host:port/name.
	DatabaseMigrationAnnotation = "heat.rackyard.io/database-migration"
	// DatabaseUserAnnotation lets the operator set the password of the database user
	// that it names, as username@host:port, though the operator did not create it.
	DatabaseUserAnnotation = "heat.rackyard.io/database-user"
	// ForceReleaseAnnotation accepts the release that it names, even as a
	// downgrade, a skip, or for an image that reports another version.
	ForceReleaseAnnotation = "heat.rackyard.io/force-release"
)

// Reasons for the conditions of a Heat and its components, beside those of package meta.
const (
	// ReasonBackendInUse means that another Heat uses the same database or virtual host.
	ReasonBackendInUse = "BackendInUse"

	// ReasonEncryptionKeyInvalid means that the key is not 32 ASCII characters.
	ReasonEncryptionKeyInvalid = "EncryptionKeyInvalid"
	// ReasonEncryptionKeyChanged means that the stacks were written with another key.
	ReasonEncryptionKeyChanged = "EncryptionKeyChanged"
	// ReasonEncryptionKeyMissing means that the database is in use and its key was not supplied.
	ReasonEncryptionKeyMissing = "EncryptionKeyMissing"
	// ReasonDatabaseChanged means that the database is not the one that holds the stacks.
	ReasonDatabaseChanged = "DatabaseChanged"
	// ReasonReleaseRefused means that spec.release is a downgrade, or further on than Heat can upgrade in one step.
	ReasonReleaseRefused = "ReleaseRefused"

	// ReasonDatabaseUnavailable means that the database is unreachable or refuses the login.
	ReasonDatabaseUnavailable = "DatabaseUnavailable"
	// ReasonBrokerUnavailable means that the broker is unreachable or refuses the login.
	ReasonBrokerUnavailable = "BrokerUnavailable"
	// ReasonKeystoneUnavailable means that Keystone is unreachable or refuses a request.
	ReasonKeystoneUnavailable = "KeystoneUnavailable"
	// ReasonKeystoneConflict means that a user or an endpoint belongs to another installation.
	ReasonKeystoneConflict = "KeystoneConflict"

	// ReasonSchemaSyncing means that the schema Job has not finished.
	ReasonSchemaSyncing = "SchemaSyncing"
	// ReasonSchemaSyncFailed means that the schema Job failed. No pod was replaced.
	ReasonSchemaSyncFailed = "SchemaSyncFailed"
	// ReasonRollingOut means that not every pod is current and available yet.
	ReasonRollingOut = "RollingOut"
	// ReasonRolloutFailed means that a Deployment has stopped making progress.
	ReasonRolloutFailed = "RolloutFailed"
	// ReasonScaledToZero means that the spec asks for no API or no engine.
	ReasonScaledToZero = "ScaledToZero"
	// ReasonVerifying means that the first call to the new pods is under way.
	ReasonVerifying = "Verifying"
	// ReasonNotAnswering means that the pods run, but an authenticated call gets no answer.
	ReasonNotAnswering = "NotAnswering"
)
