package runner

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
)

const (
	sshDir = "/runner/ssh"

	// ssh adds new keys to the first file, from which the callback reports them.
	knownHostsFiles = "/tmp/rackyard/known_hosts " + sshDir + "/known_hosts"

	// Jump hosts get this file too.
	sshConfig = `UserKnownHostsFile ` + knownHostsFiles + `
StrictHostKeyChecking accept-new
HashKnownHosts no
UpdateHostKeys no
CheckHostIP no
Include /etc/ssh/ssh_config
`

	sshArgsVar       = "ansible_ssh_args"
	sshCommonArgsVar = "ansible_ssh_common_args"
)

// keyCheckingVars would each put an option before ours.
var keyCheckingVars = []string{"ansible_host_key_checking", "ansible_ssh_host_key_checking"}

// sshVars ties the host's key to its name and not its address, so that another machine at
// a changed address is refused. ssh takes the first value of an option, so ours go first.
func (r *Run) sshVars(host Host) vars.Map {
	checking := "accept-new"
	if len(host.Trusted) > 0 {
		checking = "yes"
	}
	ours := "-F " + sshDir + "/config -o HostKeyAlias=" + host.Name + " -o StrictHostKeyChecking=" + checking + " -o 'UserKnownHostsFile=" + knownHostsFiles + "'"

	m := vars.Map{sshCommonArgsVar: vars.Of(ours)}
	// Without the user's own, ansible_ssh_args keeps Ansible's default.
	for _, name := range []string{sshArgsVar, sshCommonArgsVar} {
		if both := r.beforeUserArgs(host, name, ours); both != nil {
			m[name] = both
		}
	}
	for _, name := range keyCheckingVars {
		m[name] = vars.Of(true)
	}
	return m
}

// beforeUserArgs returns ours and then the user's value of a variable, or nil if there is none.
func (r *Run) beforeUserArgs(host Host, name, ours string) json.RawMessage {
	for _, layer := range []vars.Map{r.ExtraVars, host.Vars, r.Groups[host.Group]} {
		if layer.IsUnsafe(name) {
			return vars.Unsafe(ours + " " + layer.Text(name))
		} else if layer[name] != nil {
			return vars.Of(ours + " " + layer.Text(name))
		}
	}
	if slices.ContainsFunc(r.Settings.Env, func(e corev1.EnvVar) bool { return e.Name == strings.ToUpper(name) }) {
		return vars.Of(ours + " {{ lookup('env', '" + strings.ToUpper(name) + "') }}")
	}
	return nil
}

// withoutSSHVars removes the extra variables that would replace those of sshVars.
func withoutSSHVars(extra vars.Map) vars.Map {
	rest := vars.Merge(extra)
	for _, name := range append([]string{sshArgsVar, sshCommonArgsVar}, keyCheckingVars...) {
		delete(rest, name)
	}
	return rest
}
