package failover

import (
	"cmp"
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/movable"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// terms are what a Failover and its Fleet say about which servers may be evacuated.
type terms struct {
	allowDataLoss bool
	consent       hypervisorv1.FailoverConsent
	exclude       [2]*hypervisorv1.ServerSelector
	// sharesStorage has the hosts that share the dead host's storage, itself included. It is empty unless the Fleet declares that.
	sharesStorage map[string]bool
}

func termsOf(spec *hypervisorv1.FailoverSpec, c *cloud.Cloud, host string) terms {
	return terms{
		allowDataLoss: spec.AllowDataLoss, consent: *cmp.Or(spec.Consent, &hypervisorv1.FailoverConsent{}),
		exclude: [...]*hypervisorv1.ServerSelector{spec.Exclude, c.Fleet.Spec.Failover.Exclude}, sharesStorage: c.SharingStorageWith(host),
	}
}

// losesData reports whether evacuating a server makes one of its disks anew.
func (t terms) losesData(server *nova.Server) bool {
	return server.HasHostDisks() && len(t.sharesStorage) == 0
}

func (t terms) mayLoseData(server *nova.Server) bool {
	return t.allowDataLoss || slices.Contains(t.consent.DataLoss, server.ID) || slices.Contains(t.consent.DataLossProjects, hypervisorv1.ProjectID(server.ProjectID))
}

// exclusion says why a server is left out, or returns "".
func (t terms) exclusion(server *nova.Server) string {
	return cmp.Or(movable.Exclusion(t.exclude[0], server), movable.Exclusion(t.exclude[1], server))
}

// withoutItsDisks returns the hosts that could not reach a server's disks on shared storage.
func (t terms) withoutItsDisks(server *nova.Server, hosts map[string]*cloud.Host) (names []string) {
	if !server.HasHostDisks() || len(t.sharesStorage) == 0 {
		return nil
	}
	for name := range hosts {
		if !t.sharesStorage[name] {
			names = append(names, name)
		}
	}
	return names
}
