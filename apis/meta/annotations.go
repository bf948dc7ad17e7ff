package meta

const (
	// PausedAnnotation stops all work on an object, its deletion included.
	// Any value but "false" pauses.
	PausedAnnotation = "rackyard.io/paused"

	// ReconcileAtAnnotation retries an object at once whenever its value changes.
	// The value is echoed in status.lastHandledReconcileAt.
	ReconcileAtAnnotation = "rackyard.io/reconcile-at"

	// StartedAsAnnotation holds the UID that a one-shot request had when it
	// started. A copy with another UID only observes.
	StartedAsAnnotation = "rackyard.io/started-as"

	// WatchFilterLabel assigns an object to the operator whose --watch-filter
	// has the same value. Generated objects inherit it.
	WatchFilterLabel = "rackyard.io/watch-filter"
)
