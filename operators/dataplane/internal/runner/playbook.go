package runner

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
)

const (
	inlinePlayFile = "service.yaml"
	revisionVar    = "rackyard_revision"
	markerFound    = "rackyard-marker"
)

// The marker is a file for each service, holding its revision. It lies in the
// SSH user's home and is handled with raw, so it needs neither root nor Python.
const (
	// A run that records no revision still marks the host.
	servicePlaybook = `- import_playbook: %s
- name: Record the deployment
  hosts: all
  gather_facts: false
  tasks:
  - name: Write the marker
    ansible.builtin.raw: mkdir -p ~/.rackyard{%% if rackyard_revision %%} && echo {{ rackyard_revision }} > ~/.rackyard/%s{%% endif %%}
    when: ('/tmp/rackyard/ran/' ~ inventory_hostname) is exists
    changed_when: false
    tags: [always, rackyard_closing]
`
	// /var/lib/edpm-config is what the EDPM playbooks leave, whoever ran them.
	probePlaybook = `- name: Look for an earlier deployment
  hosts: all
  gather_facts: false
  tasks:
  - name: Read the marker
    ansible.builtin.raw: if [ -d ~/.rackyard ] || [ -d /var/lib/edpm-config ]; then echo ` + markerFound + `; find ~/.rackyard -type f -exec grep -H . {} + 2>/dev/null; fi; true
    changed_when: false
    check_mode: false
    tags: [always, rackyard_closing]
`
)

var markerLine = regexp.MustCompile(`(?m)/\.rackyard/([a-z0-9.-]{1,253}):([0-9a-f]{1,64})\r?$`)

// playbook wraps the service in a closing play. Ansible's own summary can't tell
// a host that finished from one that was stopped by another's failure.
func (r *Run) playbook() string {
	switch {
	case r.ServiceName == "":
		return probePlaybook
	case r.Service.Playbook != "":
		return fmt.Sprintf(servicePlaybook, vars.Of(r.Service.Playbook), r.ServiceName)
	default:
		return fmt.Sprintf(servicePlaybook, inlinePlayFile, r.ServiceName)
	}
}

// Marker returns the revisions that a probe found on the host, and whether it bore a marker.
func (h HostReport) Marker() (revisions map[string]string, found bool) {
	const maxServices = 256
	revisions = map[string]string{}
	for _, match := range markerLine.FindAllStringSubmatch(h.Output, maxServices) {
		revisions[match[1]] = match[2]
	}
	return revisions, strings.Contains(h.Output, markerFound)
}
