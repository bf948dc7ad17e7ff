package openstack

import (
	"context"
	"errors"
	"net"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Volumes are on Ceph because QEMU speaks RBD itself, and so needs no kernel module.

const (
	formatMonitor = `mkdir -p /srv/data/ceph/mon /srv/data/ceph/mgr /srv/data/ceph/osd
ceph-mon --id a --mkfs --public-addr "$1"`
	formatOSD = `uuid=$(cat /proc/sys/kernel/random/uuid)
ceph osd new "$uuid"
ceph-osd --id 0 --mkfs --osd-uuid "$uuid" --no-mon-config
ceph osd pool create volumes 8
ceph osd pool application enable volumes rbd`
)

// createCeph formats the cluster and makes Cinder's pool.
func createCeph(ctx context.Context, l *lab.Lab) error {
	if err := l.Logged("ceph-format", Command(ctx, l, "sh", "-ec", formatMonitor, "format", l.Address())); err != nil {
		return err
	}
	monitor := cephMonitor(l)
	if err := l.Run(ctx, monitor); err != nil {
		return err
	}
	return errors.Join(l.Logged("ceph-format", Command(ctx, l, "sh", "-ec", formatOSD)), l.Stop(ctx, monitor.Name))
}

func cephMonitor(l *lab.Lab) lab.Process {
	ready := lab.Listening(net.JoinHostPort(l.Address(), "3300"))
	return process(l, "ceph-mon", ready, []string{"ceph.conf"}, "/usr/bin/ceph-mon", "--id=a", "-d")
}

// cephManager counts the pool's free space, without which Cinder schedules nothing.
func cephManager(l *lab.Lab) lab.Process {
	ready := func(ctx context.Context) error {
		return Command(ctx, l, "sh", "-c", "ceph df | grep --quiet volumes").Run()
	}
	return process(l, "ceph-mgr", ready, []string{"ceph.conf"}, "/usr/bin/ceph-mgr", "--id=a", "-d")
}

// cephOSD runs in a loop, since an OSD may end without a word on its first start.
func cephOSD(l *lab.Lab) lab.Process {
	ready := func(ctx context.Context) error { return Command(ctx, l, "rbd", "list", "volumes").Run() }
	return process(l, "ceph-osd", ready, []string{"ceph.conf"}, "/usr/bin/sh", "-c", "while true; do ceph-osd --id=0 -d; sleep 1; done")
}

func cinder(l *lab.Lab) []lab.Process {
	return []lab.Process{
		daemon(l, "cinder-api", "cinder.cmd.api", lab.Answering(endpoint(l, cinderPort))),
		daemon(l, "cinder-scheduler", "cinder.cmd.scheduler", registered(l, "cinder", "cinder-scheduler")),
		daemon(l, "cinder-volume", "cinder.cmd.volume", registered(l, "cinder", "cinder-volume")),
	}
}
