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
	// Unmarked is true until it is adopted. It may by now run something else.
	Unmarked bool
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

// among returns those of the addresses that are the member's.
func (m Member) among(addresses []string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !slices.Contains(m.IPAddresses, address) })
}

// Addresses returns the sorted addresses of the best-ranked members, and the host names of the
// deployed ones that the selector does not match. Those keep what they have in the record, so
// that a mistyped selector cannot empty it. So do unmarked ones, whose adoption needs the name to resolve.
func Addresses(members []Member, sel Selector, current []string) (addresses, unmatched []string) {
	members = slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Unmarked && len(m.among(current)) == 0 })
	if len(members) == 0 {
		return nil, nil
	}
	best := slices.MinFunc(members, func(a, b Member) int { return a.rank() - b.rank() }).rank()
	for _, m := range members {
		if m.rank() != best {
			continue
		}
		address, matched := sel.Address(m.Server)
		if matched && !m.Unmarked {
			addresses = append(addresses, address)
			continue
		}
		if !matched && m.Status == maas.StatusDeployed {
			unmatched = append(unmatched, m.Hostname)
		}
		addresses = append(addresses, m.among(current)...)
	}
	slices.Sort(addresses)
	slices.Sort(unmatched)
	return slices.Compact(addresses), unmatched
}
