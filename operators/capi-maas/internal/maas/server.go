package maas

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Limits on what is kept of a server. Those of names are MAAS's own.
const (
	maxNameBytes    = 255
	maxAddressBytes = 45
	maxAddresses    = 256
	maxAnnotations  = 16
	maxParents      = 16
)

// AnnotationPrefix begins the key of each workload annotation that is read.
const AnnotationPrefix = "rackyard-"

var systemID = regexp.MustCompile(`^[A-Za-z0-9-]{1,41}$`)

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
	OS               string            `json:"osystem"`
	Series           string            `json:"distro_series"`
	InMemory         bool              `json:"ephemeral_deploy"`
	Zone             Named             `json:"zone"`
	BootInterface    Named             `json:"boot_interface"`
	Interfaces       []Interface       `json:"interface_set"`
	IPAddresses      []string          `json:"ip_addresses"`
	Annotations      map[string]string `json:"workload_annotations"`
}

// trimmed keeps what the provider uses, in a bounded size.
func (s Server) trimmed() (Server, error) {
	if !systemID.MatchString(s.SystemID) {
		return Server{}, errMalformed
	}
	for _, text := range []*string{&s.Hostname, &s.FQDN, &s.Owner, &s.OS, &s.Series, &s.Zone.Name, &s.BootInterface.Name} {
		*text = clip(*text, maxNameBytes)
	}
	s.StatusName, s.PowerState = clip(s.StatusName, 64), clip(s.PowerState, 16) // As much as the status holds.
	s.StatusMessage, s.ErrorDescription = clip(s.StatusMessage, maxDetail), clip(s.ErrorDescription, maxDetail)
	s.IPAddresses, s.Interfaces = clipAll(s.IPAddresses, maxAddresses, maxAddressBytes), addressed(s.Interfaces)

	annotations := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		if strings.HasPrefix(key, AnnotationPrefix) && len(annotations) < maxAnnotations {
			annotations[clip(key, maxNameBytes)] = clip(s.Annotations[key], maxNameBytes)
		}
	}
	s.Annotations = annotations
	return s, nil
}

// addressed keeps the interfaces and links that have the first maxAddresses addresses.
func addressed(all []Interface) (kept []Interface) {
	const maxLinuxName = 15
	left := maxAddresses
	for _, nic := range all {
		var links []Link
		for _, link := range nic.Links {
			if link.IPAddress != "" && left > 0 {
				links, left = append(links, Link{clip(link.IPAddress, maxAddressBytes)}), left-1
			}
		}
		if links != nil {
			kept = append(kept, Interface{Name: clip(nic.Name, maxNameBytes), Parents: clipAll(nic.Parents, maxParents, maxLinuxName), Links: links})
		}
	}
	return kept
}

func clipAll(texts []string, count, size int) (kept []string) {
	for _, text := range texts[:min(len(texts), count)] {
		kept = append(kept, clip(text, size))
	}
	return kept
}

// Vacancy is a Ready server.
type Vacancy struct {
	SystemID  string `json:"system_id"`
	CPUCount  int    `json:"cpu_count"`
	MemoryMiB int    `json:"memory"`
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
