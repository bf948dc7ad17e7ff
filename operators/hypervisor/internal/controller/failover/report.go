package failover

import (
	"fmt"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
)

// namedServers keeps a message short; status.servers has them all.
const namedServers = 3

func hasCaveat(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Outcome == hypervisorv1.ServerMoved && entry.Message != ""
}

func needsRepair(entry *hypervisorv1.ServerEvacuation) bool {
	return entry.Reason == hypervisorv1.ReasonNeedsRepair
}

// nameServers returns sentences to append to a message, with the messages of the servers that match.
func (p *pass) nameServers(matches func(*hypervisorv1.ServerEvacuation) bool) string {
	var sentences []string
	for i := range p.status.Servers {
		if entry := &p.status.Servers[i]; matches(entry) {
			sentences = append(sentences, aboutServer(entry, entry.Message))
		}
	}
	return firstOf(sentences)
}

func aboutServer(entry *hypervisorv1.ServerEvacuation, text string) string {
	return fmt.Sprintf(". Server %s: %s", move.Evacuation(entry).Label(), text)
}

func firstOf(sentences []string) string {
	if len(sentences) <= namedServers {
		return strings.Join(sentences, "")
	}
	return fmt.Sprintf("%s. See status.servers for %d more", strings.Join(sentences[:namedServers], ""), len(sentences)-namedServers)
}
