package publish

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

// Selector chooses one of a server's addresses. A zero field matches any.
type Selector struct {
	Subnet    netip.Prefix
	Interface string
}

// Address returns the first match: on the boot interface before others, IPv4 before IPv6, and
// then the lowest, whatever the order in which MAAS lists them.
func (sel Selector) Address(s maas.Server) (string, bool) {
	type candidate struct {
		remoteness int
		ip         netip.Addr
	}
	var candidates []candidate
	for _, nic := range s.Interfaces {
		remoteness := 1
		if nic.Name == s.BootInterface.Name || slices.Contains(nic.Parents, s.BootInterface.Name) {
			remoteness = 0 // A bond or bridge takes over the addresses of its members.
		}
		for _, link := range nic.Links {
			ip, err := netip.ParseAddr(link.IPAddress)
			if err == nil && (sel.Interface == "" || sel.Interface == nic.Name) && (!sel.Subnet.IsValid() || sel.Subnet.Contains(ip)) {
				candidates = append(candidates, candidate{remoteness, ip})
			}
		}
	}
	if len(candidates) == 0 {
		return "", false
	}
	return slices.MinFunc(candidates, func(a, b candidate) int { return cmp.Or(a.remoteness-b.remoteness, a.ip.Compare(b.ip)) }).ip.String(), true
}

// Member is a control-plane server that is not on its way back to MAAS.
type Member struct {
	maas.Server
	// Draining is true while its Machine is being deleted.
	Draining bool
}

// rank is lowest for the members most likely to answer. Power is left out: it is a cached
// reading, and a blip of the BMC must not take the API server's name away.
func (m Member) rank() int {
	switch {
	case m.Status == maas.StatusDeployed && !m.Draining:
		return 0
	case m.Status != maas.StatusDeploying:
		return 1
	default:
		return 2 // The first server must find itself under the name when it boots.
	}
}

// Addresses returns the sorted addresses of the best-ranked members, and the host names of the
// deployed ones that the selector does not match. Those keep what they have in the record, so
// that a mistyped selector cannot empty it.
func Addresses(members []Member, sel Selector, current []string) (addresses, unmatched []string) {
	if len(members) == 0 {
		return nil, nil
	}
	best := slices.MinFunc(members, func(a, b Member) int { return a.rank() - b.rank() }).rank()
	for _, m := range members {
		if m.rank() != best {
			continue
		}
		if address, ok := sel.Address(m.Server); ok {
			addresses = append(addresses, address)
			continue
		}
		if m.Status == maas.StatusDeployed {
			unmatched = append(unmatched, m.Hostname)
		}
		for _, address := range m.IPAddresses {
			if slices.Contains(current, address) {
				addresses = append(addresses, address)
			}
		}
	}
	slices.Sort(addresses)
	slices.Sort(unmatched)
	return slices.Compact(addresses), unmatched
}
