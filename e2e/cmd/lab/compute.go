package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

func computeCommand() *cobra.Command {
	var hosts, servers uint8
	var realHosts bool
	add := computeVerb("add ZONE", "Add an availability zone with hosts and servers, replacing one of that name",
		func(ctx context.Context, l *lab.Lab, zone string) error {
			return addZone(ctx, l, zone, int(hosts), int(servers), realHosts)
		})
	add.Flags().Uint8Var(&hosts, "hosts", 3, "number of hosts")
	add.Flags().Uint8Var(&servers, "servers", 2, "number of servers on each host")
	add.Flags().BoolVar(&realHosts, "real", false, "run guests with libvirt and QEMU, in place of Nova's fake driver")

	cmd := &cobra.Command{Use: "compute", Short: "Manage the compute hosts of the full lab's OpenStack"}
	cmd.AddCommand(add,
		computeVerb("remove ZONE", "Remove a zone with its hosts and servers", removeZone),
		computeVerb("start HOST", "Power a host on", openstack.PowerOn),
		computeVerb("stop HOST", "Cut a host's power", openstack.PowerOff))
	return cmd
}

func computeVerb(use, short string, run func(ctx context.Context, l *lab.Lab, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		RunE: withLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			if l.Profile != lab.Full || !l.Running(ctx) {
				return errors.New("compute hosts need the full lab; start it with `make lab-up LAB=full`")
			}
			if !l.Reachable() {
				return inside(ctx, l, os.Args[1], os.Args[2:])
			}
			return run(ctx, l, args[0])
		}),
	}
}

func addZone(ctx context.Context, l *lab.Lab, name string, hosts, serversPerHost int, realHosts bool) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a zone: %s", name, problems[0])
	}
	cloud, err := openstack.Connect(ctx, l)
	if err != nil {
		return err
	}
	zone, err := cloud.AddZone(ctx, name, slices.Repeat([]openstack.HostSpec{{Real: realHosts}}, hosts)...)
	if err != nil {
		return err
	}
	var servers []openstack.ServerSpec
	for _, host := range zone.Hosts {
		servers = append(servers, slices.Repeat([]openstack.ServerSpec{{Host: host, Guest: realHosts}}, serversPerHost)...)
	}
	if _, err := zone.Boot(ctx, servers...); err != nil {
		return err
	}
	fmt.Printf("Zone %s has %d servers on %s.\n", name, len(servers), strings.Join(zone.Hosts, ", "))
	return nil
}

func removeZone(ctx context.Context, l *lab.Lab, name string) error {
	cloud, err := openstack.Connect(ctx, l)
	if err != nil {
		return err
	}
	return cloud.RemoveZone(ctx, name)
}
