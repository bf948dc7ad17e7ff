// Package report is what a guest tells the witness.
package report

import "time"

const (
	// Port is where a guest streams its reports over TCP. It also multicasts each to this UDP port.
	Port = 7000
	// Interval is the pause between two writes of a guest.
	Interval = 200 * time.Millisecond
	// Banner is what a guest prints on its console once its disk and network work.
	Banner = "The guest is up"
)

// Report acknowledges one write: the guest sends it once its disk has taken it.
type Report struct {
	// BootID is the kernel's, and so new at every boot.
	BootID string
	// Write numbers the writes to one disk, across boots.
	Write uint64
	// Found is the last write that the disk had when the guest booted.
	Found uint64
	// Uptime tells apart two copies of one boot, which both make the same write.
	Uptime time.Duration
	// Overwritten means that the guest has found another's write on its disk since it booted.
	Overwritten bool
}
