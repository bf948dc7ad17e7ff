// Package inputs resolves Nodes, with their Roles, Services, Secrets and
// ConfigMaps, into everything that Ansible needs to configure them.
package inputs

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
)

// Ungrouped is the inventory group of the Nodes without a Role.
const Ungrouped = "all"

// KeyDir is where a Job finds its private keys.
const KeyDir = "/runner/env/ssh_key"

const digestBytes = 8

// Shared holds, once, what hosts have in common.
type Shared struct {
	// Groups holds each group's variables.
	Groups map[string]vars.Map `json:"groups"`
	// Keys holds private keys by their file name in KeyDir.
	Keys     map[string][]byte   `json:"keys"`
	Services map[string]*Service `json:"services"`
	Settings map[string]Settings `json:"settings"`
	// Sensitive holds the values that were read from Secrets.
	Sensitive []string `json:"sensitive"`
}

// Host is a Node after inheritance.
type Host struct {
	Node string `json:"node"`
	// Name is the host's name in the inventory.
	Name         string   `json:"name"`
	Group        string   `json:"group"`
	Vars         vars.Map `json:"vars"`
	KeyFile      string   `json:"keyFile"`
	HostKeys     []string `json:"hostKeys,omitempty"`
	Installation int64    `json:"installation,omitempty"`
	// Route is a digest of all that decides which machine SSH reaches.
	Route string `json:"route,omitempty"`
	// Services names the Node's own services.
	Services []string `json:"services,omitempty"`

	spec   v1.OpenStackDataPlaneNodeSpec
	digest string
}

// Strategy returns the inherited deployStrategy.
func (h *Host) Strategy() v1.DeployStrategy { return h.spec.DeployStrategy }

// Step is one service on one host.
type Step struct {
	Name string `json:"name,omitempty"`
	// Service and Settings are keys of the maps in Shared.
	Service  string `json:"service"`
	Settings string `json:"settings"`
	// Revision changes with any input that the service sees on this host.
	Revision string `json:"revision,omitempty"`
}

// Service is a Service with its data sources read.
type Service struct {
	Type string `json:"type"`
	// Image is empty for the operator's default, so that an upgrade makes no host stale.
	Image string `json:"image,omitempty"`
	// Either Playbook or Play is set.
	Playbook string            `json:"playbook,omitempty"`
	Play     string            `json:"play,omitempty"`
	Files    map[string][]byte `json:"files,omitempty"`
	Label    string            `json:"label,omitempty"`
}

// Settings is what hosts must agree on to share a Job, besides group and service.
type Settings struct {
	Env         []corev1.EnvVar      `json:"env,omitempty"`
	Volumes     []v1.Volume          `json:"volumes,omitempty"`
	Mounts      []corev1.VolumeMount `json:"mounts,omitempty"`
	Attachments []string             `json:"attachments,omitempty"`
	Tags        string               `json:"tags,omitempty"`
	SkipTags    string               `json:"skipTags,omitempty"`
	// Referenced holds a digest of each Secret and ConfigMap in Env and Volumes.
	Referenced []string `json:"referenced,omitempty"`
}

// Digest returns a short hash of a value's JSON. Hosts store digests, so a
// change to what they cover makes every host stale.
func Digest[T any](value T) string {
	encoded, _ := json.Marshal(value) // Only plain data is digested.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:digestBytes])
}

// Inventory renders one group with its hosts' variables, by host name.
func Inventory(group string, groupVars vars.Map, hosts map[string]vars.Map) ([]byte, error) {
	members := make(vars.Map, len(hosts))
	for name, hostVars := range hosts {
		members[name] = vars.Of(hostVars)
	}
	return vars.Map{group: vars.Of(vars.Map{"vars": vars.Of(vars.Merge(groupVars)), "hosts": vars.Of(members)})}.YAML()
}
