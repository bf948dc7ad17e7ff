package openstack

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// computesSocket is that of etc/computes.py. It is abstract, and so private to the lab's network.
const computesSocket = "@rackyard-computes"

// fakeConfig is what a fake host adds to etc/nova.conf.
func (h HostSpec) fakeConfig() string {
	return fmt.Sprintf(`[DEFAULT]
host = %s
state_path = /srv/hosts/%[1]s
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
