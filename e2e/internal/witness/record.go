package witness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

// Record is what the witness knows of one guest.
type Record struct {
	// Boots has the guest's boot IDs, in the order in which they were first heard.
	Boots []string
	// Connections counts the TCP connections that were needed to keep hearing it.
	Connections int
	// Answered is when it last reported over TCP, and FirstAnswered when its latest boot first did.
	Answered, FirstAnswered time.Time
	// LongestSilence is the longest time between two reports over TCP.
	LongestSilence time.Duration
	// LastWrite is the last write that it acknowledged.
	LastWrite uint64
	// Found is the last write that its latest boot found on the disk.
	Found uint64
	// LostWrites counts the acknowledged writes that a later boot did not find.
	LostWrites uint64
	// RanTwice, if not empty, is the evidence that two copies ran.
	RanTwice string
}

// Undisturbed returns an error unless the guest is Intact, and has kept its boot and its connection.
func (r Record) Undisturbed() error {
	switch {
	case len(r.Boots) != 1:
		return fmt.Errorf("it has had %d boots: %v", len(r.Boots), r.Boots)
	case r.Connections != 1:
		return fmt.Errorf("it has needed %d TCP connections", r.Connections)
	}
	return r.Intact()
}

// Intact returns an error if the guest has lost an acknowledged write, or has ever run twice.
func (r Record) Intact() error {
	switch {
	case r.RanTwice != "":
		return errors.New("two copies ran: " + r.RanTwice)
	case r.LostWrites > 0:
		return fmt.Errorf("it has lost %d acknowledged writes", r.LostWrites)
	}
	return nil
}

// history makes a Record of a guest's reports.
type history struct {
	Record
	// uptimes has the uptime at which the latest boot made each write.
	uptimes map[uint64]time.Duration
	// answering is the boot that last reported over TCP.
	answering string
}

// hear takes a report, however it came. It returns whether that is the first of a boot.
func (h *history) hear(r report.Report) (booted bool) {
	switch i := slices.Index(h.Boots, r.BootID); {
	case i < 0:
		booted = true
		h.LostWrites += h.LastWrite - min(r.Found, h.LastWrite)
		h.Boots, h.Found, h.LastWrite, h.uptimes = append(h.Boots, r.BootID), r.Found, r.Write, map[uint64]time.Duration{}
	case i < len(h.Boots)-1:
		h.RanTwice = fmt.Sprintf("boot %s was heard after boot %s", r.BootID, h.Boots[len(h.Boots)-1])
		return false
	}
	if uptime, heard := h.uptimes[r.Write]; heard && uptime != r.Uptime {
		h.RanTwice = fmt.Sprintf("boot %s made write %d twice", r.BootID, r.Write)
	}
	if r.Overwritten {
		h.RanTwice = fmt.Sprintf("boot %s found another's write on its disk", r.BootID)
	}
	h.uptimes[r.Write], h.LastWrite = r.Uptime, max(h.LastWrite, r.Write)
	return booted
}

// answer takes a report that came over TCP.
func (h *history) answer(r report.Report, now time.Time) {
	h.hear(r)
	if !h.Answered.IsZero() {
		h.LongestSilence = max(h.LongestSilence, now.Sub(h.Answered))
	}
	if h.Answered = now; r.BootID != h.answering {
		h.answering, h.FirstAnswered = r.BootID, now
	}
}
