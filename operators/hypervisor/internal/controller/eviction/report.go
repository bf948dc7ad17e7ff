package eviction

import (
	"fmt"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// namedBlockers keeps the message short; status.servers has them all.
const namedBlockers = 3

func tally(status *hypervisorv1.EvictionStatus) {
	gone := 0
	status.Blockers = 0
	for i := range status.Servers {
		switch move := &status.Servers[i]; {
		case left(move):
			gone++
		case stuck(move):
			status.Blockers++
		}
	}
	status.Progress = fmt.Sprintf("%d/%d", gone, len(status.Servers))
}

func describe(status *hypervisorv1.EvictionStatus) string {
	counts := map[hypervisorv1.ServerOutcome]int{}
	for _, move := range status.Servers {
		counts[move.Outcome]++
	}
	parts := []string{status.Progress + " servers have left " + status.Host}
	for _, o := range []hypervisorv1.ServerOutcome{hypervisorv1.ServerMoving, hypervisorv1.ServerPending, hypervisorv1.ServerWaiting} {
		if counts[o] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[o], strings.ToLower(string(o))))
		}
	}
	return strings.Join(parts, ", ") + nameBlockers(status)
}

func nameBlockers(status *hypervisorv1.EvictionStatus) string {
	var text strings.Builder
	named := 0
	for _, move := range status.Servers {
		if stuck(&move) && named < namedBlockers {
			named++
			fmt.Fprintf(&text, ". Server %s: %s", label(move), move.Message)
		}
	}
	if rest := int(status.Blockers) - named; rest > 0 {
		fmt.Fprintf(&text, ". See status.servers for %d more", rest)
	}
	return text.String()
}

func label(move hypervisorv1.ServerMove) string {
	if move.Name == "" {
		return move.ID
	}
	return fmt.Sprintf("%q (%s)", move.Name, move.ID)
}
