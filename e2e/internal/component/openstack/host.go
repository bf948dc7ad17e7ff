package openstack

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// computesSocket is that of etc/computes.py. It is abstract, and so private to the lab's network.
const computesSocket = "@rackyard-computes"

// HostSpec describes a compute host. Every field has a default.
type HostSpec struct {
	// Name is the service's short host name. It defaults to ZONE-c1, ZONE-c2 and so on.
	Name string
	// Unzoned leaves the host out of its Zone's aggregate, as a host is that was just installed.
	Unzoned bool
	// ConcurrentLiveMigrations is Nova's max_concurrent_live_migrations, and like it defaults to 1.
	ConcurrentLiveMigrations int
	// MigrationTime is how long the driver holds each live migration. It defaults to a second.
	MigrationTime time.Duration
	// VCPUs, MemoryMiB and DiskGiB are not overcommitted. By default 64 servers of Flavor fit.
	VCPUs, MemoryMiB, DiskGiB int
}

// NodeName is the name of a host's hypervisor and resource provider.
func NodeName(host string) string { return host + ".example.test" }

func (h HostSpec) config() string {
	return fmt.Sprintf(`[DEFAULT]
host = %s
max_concurrent_live_migrations = %d
[lab]
node = %s
migration_seconds = %g
vcpus = %d
memory_mb = %d
local_gb = %d
`, h.Name, cmp.Or(h.ConcurrentLiveMigrations, 1), NodeName(h.Name), cmp.Or(h.MigrationTime, time.Second).Seconds(),
		cmp.Or(h.VCPUs, 64), cmp.Or(h.MemoryMiB, 64*512), cmp.Or(h.DiskGiB, 1000))
}

// PowerOn starts a host's nova-compute unless it runs, and does not wait for it.
func PowerOn(ctx context.Context, host string) error { return tellComputes(ctx, "start", host) }

// PowerOff kills a host's nova-compute. Nova calls it down after ServiceDownTime.
func PowerOff(ctx context.Context, host string) error { return tellComputes(ctx, "stop", host) }

// PowerCommand is a command line that does PowerOn or PowerOff, for the hook of a simulated BMC.
func PowerCommand(l *lab.Lab, host string, on bool) []string {
	verb := "stop"
	if on {
		verb = "start"
	}
	return []string{l.Binary("lab"), "compute", verb, host}
}

// HostRunning reports whether a host's nova-compute has finished starting, and has not been stopped since.
func HostRunning(l *lab.Lab, host string) bool {
	_, err := os.Stat(statePath(l, "hosts", host, "ready"))
	return err == nil
}

// StartHost is PowerOn, and waits until Nova shows the host up, or only forced down.
func (c *Cloud) StartHost(ctx context.Context, host string) error {
	if err := PowerOn(ctx, host); err != nil {
		return err
	}
	err := lab.Poll(ctx, waitTimeout, func(ctx context.Context) error {
		if !HostRunning(c.lab, host) {
			return errors.New("nova-compute has not started")
		}
		service, err := c.Service(ctx, host)
		if err == nil && service.State != "up" && !service.ForcedDown {
			return errors.New("its service is down")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w\n%s", host, err, lab.Tail(c.lab.Log("compute-"+host)))
	}
	return nil
}

func tellComputes(ctx context.Context, verb, host string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", computesSocket)
	if err != nil {
		return fmt.Errorf("reaching the process nova-computes: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintln(conn, verb, host); err != nil {
		return err
	}
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if answer = strings.TrimSpace(answer); err == nil && answer != "ok" {
		return errors.New(answer)
	}
	return err
}
