// Package sandbox puts the full lab into private namespaces and cgroups, so that it can run a
// kubelet without changing the machine's network, mounts or kernel settings.
package sandbox

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// Hostname is the machine's name inside the sandbox.
	Hostname = "rackyard-lab"
	// Network is local to the sandbox: a process there can listen on any address in it.
	Network = "10.200.0.0/16"
)

// Config describes a sandbox.
type Config struct {
	// Name tells this sandbox's cgroups from those of another.
	Name string
	// Dir holds what the sandbox sees as /var/lib, /var/log and /etc/resolv.conf.
	Dir string
	// Nameserver resolves the cluster's names.
	Nameserver string
	// NetworkOf, if set, is a process whose network namespace is shared instead of making one.
	NetworkOf int
}

// Inside reports whether the calling process runs in a sandbox.
func Inside() bool {
	name, err := os.Hostname()
	return err == nil && name == Hostname
}

// Hides reports whether a path of the machine is out of sight in the sandbox.
func Hides(path string) bool {
	return slices.ContainsFunc([]string{"/run/", "/var/lib/", "/var/log/"}, func(private string) bool { return strings.HasPrefix(path, private) })
}

// Command wraps a command so that it runs in dir, in the sandbox whose first process is pid.
func Command(pid int, dir string, command ...string) []string {
	enter := []string{"nsenter", "--target", strconv.Itoa(pid), "--net", "--mount", "--pid", "--uts", "--ipc", "env", "--chdir", dir}
	return append(enter, command...)
}
