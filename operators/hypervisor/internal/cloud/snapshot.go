package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackyard/rackyard/internal/hostname"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// Snapshot is one complete reading of a cloud. It is shared, so nobody may change it.
// It is up to one interval old: read Nova itself before doing anything that needs the truth.
type Snapshot struct {
	// Time is when the reading began. It reflects every write that was answered before then.
	Time time.Time
	// Took is how long the reading lasted.
	Took time.Duration
	// UnbrokenSince is the Time of the first reading since one failed, or since the operator started.
	UnbrokenSince time.Time
	// Hosts are keyed by the name of their compute service.
	Hosts      map[string]*Host
	Servers    map[string]*nova.Server
	Aggregates []nova.Aggregate
	Groups     []nova.ServerGroup
	// Unknown names the hosts whose cell is down, in order.
	Unknown []string
	// Unlisted says that Nova could not list its hypervisors, so that Hosts has only those that were known before.
	Unlisted bool

	// projects maps IDs to names, as of the last listing of all servers.
	projects map[string]string
	// groupsUnknown says that Groups only stands in for those that Nova has never listed.
	groupsUnknown bool
	// exact and loose find hosts by a name in lower case.
	exact, loose map[string][]*Host
	byID         map[string]*Host
}

// Host is a compute service with its one hypervisor. While CellDown is set, all else is as it was last seen.
type Host struct {
	nova.Service

	// HypervisorID is also the UUID of the resource provider.
	HypervisorID string
	// Hostname is the hypervisor's name, usually fully qualified.
	Hostname string
	// HostIP is the address that the host reports, or "" if it is not known.
	HostIP string
	// HypervisorVersion is that of QEMU, or 0 if it is not known. Nova live-migrates to no lower one.
	HypervisorVersion int
	// Aggregates holds sorted names.
	Aggregates []string
	// Traits are sorted. They are nil for a host without any free memory, which the bulk reading leaves out.
	Traits  []string
	Free    plan.Resources
	Servers []*nova.Server
}

// reading is what Nova and Placement answered.
type reading struct {
	services    []nova.Service
	hypervisors []nova.Hypervisor
	aggregates  []nova.Aggregate
	groups      []nova.ServerGroup
	servers     map[string]*nova.Server
	providers   map[string]nova.ProviderSummary

	// known is set while a cell is down, and fills in what Nova does not tell then.
	known *Snapshot
	// groupsFailed is only ever set with known.
	groupsFailed bool
}

func (r reading) snapshot() *Snapshot {
	s := &Snapshot{Hosts: r.hosts(), Servers: r.servers, Aggregates: r.aggregates, Groups: r.groups, Unknown: unknownHosts(r.services)}
	s.Unlisted = r.known != nil
	if r.groupsFailed {
		if s.Groups, s.groupsUnknown = r.known.Groups, r.known.groupsUnknown; s.groupsUnknown {
			s.Groups = oneGroup(r.servers)
		}
	}
	for _, server := range r.servers {
		if host := s.Hosts[server.Host]; host != nil {
			host.Servers = append(host.Servers, server)
		}
	}
	for _, aggregate := range r.aggregates {
		for _, name := range aggregate.Hosts {
			if host := s.Hosts[name]; host != nil {
				host.Aggregates = append(host.Aggregates, aggregate.Name)
			}
		}
	}
	capacities := capacityByRoot(r.providers)
	for _, host := range s.Hosts {
		host.Free, host.Traits = capacities[host.HypervisorID].free, capacities[host.HypervisorID].traits
		slices.Sort(host.Aggregates)
		slices.SortFunc(host.Servers, func(a, b *nova.Server) int { return cmp.Compare(a.ID, b.ID) })
	}
	s.indexNames()
	return s
}

// hosts leaves out services that are not yet mapped to a cell, and Ironic's, whose servers cannot move.
func (r reading) hosts() map[string]*Host {
	if r.known != nil {
		return r.knownHosts()
	}
	nodes := map[string][]nova.Hypervisor{}
	for _, node := range r.hypervisors {
		nodes[node.ServiceID] = append(nodes[node.ServiceID], node)
	}
	hosts := make(map[string]*Host, len(r.services))
	for _, service := range r.services {
		if own := nodes[service.ID]; len(own) == 1 && own[0].Type != "ironic" {
			node := own[0]
			hosts[service.Host] = &Host{Service: service, HypervisorID: node.ID, Hostname: node.Hostname, HostIP: node.HostIP, HypervisorVersion: node.Version}
		}
	}
	return hosts
}

// knownHosts pairs the services with the hypervisors that they had before. A new service has to wait for the cell.
func (r reading) knownHosts() map[string]*Host {
	hosts := make(map[string]*Host, len(r.services))
	for _, service := range r.services {
		if old := r.known.Hosts[service.Host]; old != nil && (service.CellDown || service.ID == old.ID) {
			hosts[service.Host] = &Host{
				Service: old.updatedBy(service), HypervisorID: old.HypervisorID, Hostname: old.Hostname, HostIP: old.HostIP, HypervisorVersion: old.HypervisorVersion,
			}
		}
	}
	return hosts
}

// Project returns the name of a server's project, or its ID if the name is not known.
func (s *Snapshot) Project(server *nova.Server) string {
	return cmp.Or(s.projects[server.ProjectID], server.ProjectID)
}

// Names returns the hosts' names in order.
func (s *Snapshot) Names() []string { return slices.Sorted(maps.Keys(s.Hosts)) }

// WithID finds a host by its hypervisor's UUID, or returns nil.
func (s *Snapshot) WithID(id string) *Host { return s.byID[id] }

// The errors of Resolve.
var (
	ErrNoSuchHost = errors.New("no such compute host")
	ErrAmbiguous  = errors.New("ambiguous name")
)

// Resolve finds a host by its short or fully qualified name, in any letter case. It never matches part of a name.
func (s *Snapshot) Resolve(name string) (*Host, error) {
	if host := s.Hosts[name]; host != nil {
		return host, nil
	}
	key := hostname.Normal(name)
	found := s.exact[key]
	if len(found) == 0 {
		found = s.loose[key]
	}
	if len(found) == 0 {
		// Nova may know no domain for the host at all.
		found = slices.DeleteFunc(slices.Clone(s.exact[hostname.Short(key)]), func(h *Host) bool {
			return strings.Contains(h.Host+h.Hostname, ".")
		})
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%w: %q", ErrNoSuchHost, name)
	case 1:
		return found[0], nil
	}
	var candidates []string
	for _, host := range found {
		candidates = append(candidates, host.Hostname)
	}
	slices.Sort(candidates)
	return nil, fmt.Errorf("%w: %q fits %s", ErrAmbiguous, name, strings.Join(candidates, " and "))
}

func (s *Snapshot) indexNames() {
	s.exact, s.loose, s.byID = map[string][]*Host{}, map[string][]*Host{}, map[string]*Host{}
	add := func(index map[string][]*Host, key string, host *Host) {
		if !slices.Contains(index[key], host) {
			index[key] = append(index[key], host)
		}
	}
	for _, host := range s.Hosts {
		s.byID[host.HypervisorID] = host
		for _, name := range []string{hostname.Normal(host.Host), hostname.Normal(host.Hostname)} {
			add(s.exact, name, host)
			add(s.loose, hostname.Short(name), host)
		}
	}
}

// changedHosts names the hosts that came, went or differ in more than their heartbeat.
func changedHosts(before, after *Snapshot) map[string]bool {
	changed := map[string]bool{}
	for name := range before.Hosts {
		if after.Hosts[name] == nil {
			changed[name] = true
		}
	}
	for name, host := range after.Hosts {
		if old := before.Hosts[name]; old == nil || !sameHost(old, host) {
			changed[name] = true
		}
	}
	return changed
}

func sameHost(a, b *Host) bool {
	service := a.Service
	service.UpdatedAt = b.UpdatedAt
	return service == b.Service && a.HypervisorID == b.HypervisorID && a.Hostname == b.Hostname && a.HypervisorVersion == b.HypervisorVersion &&
		slices.Equal(a.Aggregates, b.Aggregates) && slices.Equal(a.Traits, b.Traits) &&
		a.Free.VCPU == b.Free.VCPU && a.Free.MemoryMiB == b.Free.MemoryMiB && a.Free.DiskGiB == b.Free.DiskGiB &&
		slices.EqualFunc(a.Servers, b.Servers, func(x, y *nova.Server) bool {
			return x.ID == y.ID && x.Status == y.Status && x.TaskState == y.TaskState
		})
}
