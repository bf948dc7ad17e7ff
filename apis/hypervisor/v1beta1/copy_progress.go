package v1beta1

import (
	"fmt"
	"strings"
	"time"
)

// Summary says what is left, as in "1.5 GiB left, about 3m".
func (c *CopyProgress) Summary() string {
	const step = 1024
	size, units := float64(c.RemainingBytes)/step/step, []string{"MiB", "GiB", "TiB"}
	for size >= step && len(units) > 1 {
		size, units = size/step, units[1:]
	}
	text := fmt.Sprintf("%.1f %s left", size, units[0])
	switch {
	case c.TimeLeft == nil:
		return text
	case c.TimeLeft.Duration < time.Minute:
		return text + ", about " + c.TimeLeft.Duration.String()
	default:
		return text + ", about " + strings.TrimSuffix(c.TimeLeft.Round(time.Minute).String(), "0s")
	}
}
