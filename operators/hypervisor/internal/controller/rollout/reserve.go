package rollout

import (
	"slices"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

var reservedClasses = [...]string{nova.ClassMemory, nova.ClassVCPU, nova.ClassDisk}

// amounts has one amount for each of reservedClasses.
type amounts [len(reservedClasses)]int64

func (a *amounts) add(r plan.Resources) {
	for i, class := range reservedClasses {
		a[i] += r.Amount(class)
	}
}

// reserve keeps each zone able to lose its largest hosts. It compares sums, which no move within
// the zone changes, and so does not depend on where the servers are.
type reserve struct {
	hosts  int
	shares map[string]*share
	zones  map[string][]*share
}

// share is what one host gives to its zone, and takes from it.
type share struct {
	zone           string
	capacity, used amounts
	// gives is set while the host may receive servers, and takes unless its servers stay on it while it may not.
	gives, takes bool
}

func newReserve(hosts int, model plan.Cloud) *reserve {
	r := &reserve{hosts: hosts, shares: map[string]*share{}, zones: map[string][]*share{}}
	for _, h := range model.Hosts {
		s := &share{zone: h.Zone, gives: h.Available, takes: h.Available}
		s.capacity.add(h.Free)
		r.shares[h.Name], r.zones[h.Zone] = s, append(r.zones[h.Zone], s)
	}
	for _, server := range model.Servers {
		r.shares[server.Host].capacity.add(server.Needs)
		r.shares[server.Host].used.add(server.Needs)
	}
	return r
}

func (r *reserve) withdraw(host string) {
	if s := r.shares[host]; s != nil {
		s.gives, s.takes = false, true
	}
}

func (r *reserve) restore(host string) { r.shares[host].gives = true }

func (r *reserve) admit(host string) *obstacle {
	if r.hosts == 0 {
		return nil
	}
	drained := r.shares[host]
	for i, class := range reservedClasses {
		var needed, left int64
		var capacities []int64
		for _, s := range r.zones[drained.zone] {
			if s.takes || s == drained {
				needed += s.used[i]
			}
			if s.gives && s != drained {
				capacities = append(capacities, s.capacity[i])
			}
		}
		slices.Sort(capacities)
		for _, capacity := range capacities[:max(len(capacities)-r.hosts, 0)] {
			left += capacity
		}
		if left < needed {
			return obstruct(hypervisorv1.ReasonNoReserve,
				"Without this host and %d more, zone %s would have %d %s for servers that need %d: add capacity, or lower reserveHosts",
				r.hosts, drained.zone, left, class, needed)
		}
	}
	return nil
}
