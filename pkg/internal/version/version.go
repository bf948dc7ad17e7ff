// Package version holds the version that every binary reports.
package version

// Version is set by the linker in release builds.
var Version = "dev"
