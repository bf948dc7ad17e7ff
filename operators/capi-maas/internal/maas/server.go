package maas

import "slices"

// Status is a step in a server's life.
type Status int

// The statuses that the provider tells apart.
const (
	StatusReady                Status = 4
	StatusDeployed             Status = 6
	StatusBroken               Status = 8
	StatusDeploying            Status = 9
	StatusAllocated            Status = 10
	StatusFailedDeployment     Status = 11
	StatusReleasing            Status = 12
	StatusFailedReleasing      Status = 13
	StatusDiskErasing          Status = 14
	StatusFailedDiskErasing    Status = 15
	StatusRescueMode           Status = 16
	StatusFailedExitRescueMode Status = 20
)

// In reports whether s is one of the statuses.
func (s Status) In(statuses ...Status) bool { return slices.Contains(statuses, s) }

// Rescue reports whether the server is in rescue mode, or on its way in or out.
func (s Status) Rescue() bool { return s >= StatusRescueMode && s <= StatusFailedExitRescueMode }

// Leaving reports whether a release has begun and not finished.
func (s Status) Leaving() bool { return s >= StatusReleasing && s <= StatusFailedDiskErasing }

// Server is what MAAS calls a machine, a word that Cluster API has taken.
type Server struct {
	SystemID         string            `json:"system_id"`
	Hostname         string            `json:"hostname"`
	FQDN             string            `json:"fqdn"`
	Status           Status            `json:"status"`
	StatusName       string            `json:"status_name"`
	StatusMessage    string            `json:"status_message"`
	ErrorDescription string            `json:"error_description"`
	PowerState       string            `json:"power_state"`
	Owner            string            `json:"owner"`
	Locked           bool              `json:"locked"`
	CPUCount         int               `json:"cpu_count"`
	MemoryMiB        int               `json:"memory"`
	OS               string            `json:"osystem"`
	Series           string            `json:"distro_series"`
	Zone             Named             `json:"zone"`
	Pool             Named             `json:"pool"`
	BootInterface    Named             `json:"boot_interface"`
	Interfaces       []Interface       `json:"interface_set"`
	IPAddresses      []string          `json:"ip_addresses"`
	Annotations      map[string]string `json:"workload_annotations"`
}

// Named is an object of which only the name matters.
type Named struct {
	Name string `json:"name"`
}

// Interface is a network interface, bond, bridge or VLAN.
type Interface struct {
	Name    string   `json:"name"`
	Parents []string `json:"parents"`
	Links   []Link   `json:"links"`
}

// Link attaches an interface to a subnet. An automatic link has an address only while deployed.
type Link struct {
	IPAddress string `json:"ip_address"`
}
