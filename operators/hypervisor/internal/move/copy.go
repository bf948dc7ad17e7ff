package move

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const (
	bytesPerMiB = 1 << 20
	// countsEvery is how often nova-compute saves a migration's byte counts.
	countsEvery = 5 * time.Second
	// maxEstimate keeps a copy that has all but stopped from overflowing a duration.
	maxEstimate = 365 * 24 * time.Hour
)

// noteCopy records Nova's byte counts, and counts a new low as progress. Memory and disks each have their
// own low, since QEMU copies the disks first and counts no memory until then.
func (r Rules) noteCopy(attempt *hypervisorv1.MoveAttempt, counts nova.Progress, flavor nova.Flavor) {
	if counts.Total() == 0 {
		return
	}
	total, remaining := counts.Total(), counts.Remaining()
	if counts.MemoryTotal == 0 {
		memory := int64(flavor.MemoryMiB) * bytesPerMiB
		total, remaining = total+memory, remaining+memory
	}
	if attempt.Copy == nil {
		attempt.Copy = &hypervisorv1.CopyProgress{StartTime: metav1.NewTime(r.Now), StartBytes: remaining}
	}
	c := attempt.Copy
	c.TotalBytes, c.RemainingBytes = total, remaining
	lessMemory := counts.MemoryTotal > 0 && lower(&c.LowestMemoryBytes, counts.MemoryRemaining)
	lessDisk := counts.DiskTotal > 0 && lower(&c.LowestDiskBytes, counts.DiskRemaining)
	switch {
	case lessMemory || lessDisk:
		attempt.LastProgressTime, c.TimeLeft = metav1.NewTime(r.Now), estimate(c, r.Now)
	case c.TimeLeft != nil && r.Now.Sub(attempt.LastProgressTime.Time) > min(c.TimeLeft.Duration, time.Minute)+2*countsEvery:
		c.TimeLeft = nil
	}
}

func lower(lowest **int64, value int64) bool {
	if *lowest != nil && value >= **lowest {
		return false
	}
	*lowest = &value
	return true
}

func estimate(c *hypervisorv1.CopyProgress, now time.Time) *metav1.Duration {
	copied := c.StartBytes - c.RemainingBytes
	if copied <= 0 {
		return nil
	}
	left := float64(now.Sub(c.StartTime.Time)) * float64(c.RemainingBytes) / float64(copied)
	return &metav1.Duration{Duration: max(time.Duration(min(left, float64(maxEstimate))).Round(time.Second), time.Second)}
}
