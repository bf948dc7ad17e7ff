package maassim

import (
	"net/netip"
	"slices"
	"time"
)

// Defect is a way in which a machine's hardware or configuration is bad.
type Defect string

// The defects.
const (
	FailsToDeploy   Defect = "deploy"
	FailsToErase    Defect = "erase"
	FailsToPowerOff Defect = "power"
	NoNetwork       Defect = "network"
	NoRootDisk      Defect = "storage"
	BadPreseed      Defect = "preseed"
)

// Machine is one server. Add takes the first group of fields, and fills in those left out.
type Machine struct {
	Hostname     string   `json:"hostname"`
	Architecture string   `json:"architecture"`
	CPUs         int      `json:"cpus"`
	MemoryMiB    int      `json:"memoryMiB"`
	DiskGB       int      `json:"diskGB"`
	Zone         string   `json:"zone"`
	Pool         string   `json:"pool"`
	Tags         []string `json:"tags"`
	// NICs starts with the boot interface.
	NICs   []NIC  `json:"-"`
	Defect Defect `json:"defect"`

	SystemID    string            `json:"systemID"`
	Status      Status            `json:"status"`
	Power       string            `json:"power"`
	Locked      bool              `json:"locked"`
	Owner       string            `json:"owner"`
	Agent       string            `json:"agent"`
	Annotations map[string]string `json:"annotations"`
	OS          string            `json:"os"`
	Series      string            `json:"series"`
	Kernel      string            `json:"kernel"`
	InMemory    bool              `json:"inMemory"`
	UserData    string            `json:"userData"`
	// Addresses is filled in by State.
	Addresses []string `json:"addresses"`

	// Deployments counts those ever started.
	Deployments int `json:"deployments"`
	// Erased is how the last release wiped the disks: quick, secure, full or not at all.
	Erased string `json:"erased"`

	due time.Time
}

// NIC is an interface with one automatically assigned address.
type NIC struct {
	Name   string
	Subnet string

	address *address
}

// address is a row of MAAS's address table. DNS records link to the row, not to its value.
type address struct {
	id       int
	ip       string
	reserved bool
}

func (m *Machine) addresses() []string {
	ips := []string{}
	for _, nic := range m.NICs {
		if nic.address.ip != "" {
			ips = append(ips, nic.address.ip)
		}
	}
	return ips
}

// advance finishes the timed steps that are due.
func (s *MAAS) advance(m *Machine, now time.Time) {
	for !now.Before(m.due) {
		switch {
		case m.Status == Deploying && m.Defect == FailsToDeploy:
			s.move(m, FailedDeployment)
		case m.Status == Deploying:
			s.move(m, Deployed)
		case m.Status == DiskErasing && m.Defect == FailsToErase:
			s.move(m, FailedDiskErasing)
		case m.Status == DiskErasing:
			s.startReleasing(m, m.due)
		case m.Status == Releasing && m.Defect == FailsToPowerOff:
			s.move(m, FailedReleasing)
		case m.Status == Releasing:
			s.finishRelease(m)
		default:
			return
		}
	}
}

func (s *MAAS) acquire(m *Machine, owner user, agent string) {
	s.move(m, Allocated)
	m.Owner, m.Agent = owner.name, agent
}

func (s *MAAS) startReleasing(m *Machine, now time.Time) {
	s.move(m, Releasing)
	m.Agent, m.OS, m.Series, m.Kernel, m.InMemory = "", "", "", "", false
	m.due = now.Add(s.opts.ReleaseTime)
	if m.Power == "off" {
		s.finishRelease(m)
	}
}

func (s *MAAS) finishRelease(m *Machine) {
	s.move(m, Ready)
	m.Owner, m.Agent, m.Annotations, m.UserData, m.Power = "", "", nil, "", "off"
	m.OS, m.Series, m.Kernel, m.InMemory = "", "", "", false
	for _, nic := range m.NICs {
		nic.address.ip = ""
	}
}

// claimAddresses gives each interface the lowest free address of its subnet.
func (s *MAAS) claimAddresses(m *Machine) bool {
	used := map[string]bool{}
	for _, row := range s.addressRows() {
		used[row.ip] = true
	}
	for _, nic := range m.NICs {
		if nic.address.ip != "" {
			continue
		}
		subnet := netip.MustParsePrefix(nic.Subnet)
		ip := subnet.Addr().Next()
		for used[ip.String()] {
			ip = ip.Next()
		}
		if !subnet.Contains(ip) {
			return false
		}
		nic.address.ip, used[ip.String()] = ip.String(), true
	}
	return true
}

func (s *MAAS) addressRows() []*address {
	rows := slices.Clone(s.reserved)
	for _, m := range s.machines {
		for _, nic := range m.NICs {
			rows = append(rows, nic.address)
		}
	}
	return rows
}
