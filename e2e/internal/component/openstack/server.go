package openstack

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"golang.org/x/sync/errgroup"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// ServerSpec describes a server. Every field is optional.
type ServerSpec struct {
	// Host is where it starts. Otherwise the scheduler chooses within the zone.
	Host string
	// Group is the ID of a server group.
	Group string
	// Flavor is the ID of a flavor other than the default.
	Flavor string
	// Guest gives it GuestFlavor and a port on GuestNetwork. It needs real hosts.
	Guest bool
	// Volume boots a guest from a Cinder volume, in place of a local disk.
	Volume bool
}

// Boot boots servers in the zone as the Tenant, and returns their IDs once all are ACTIVE.
func (z *Zone) Boot(ctx context.Context, specs ...ServerSpec) ([]string, error) {
	ids := make([]string, len(specs))
	boot := func(ctx context.Context, i int) (err error) {
		ids[i], err = z.boot(ctx, specs[i])
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(6)
	// Members of a server group go one by one, since Nova's policy checks race.
	group.Go(func() error {
		for i, spec := range specs {
			if spec.Group == "" {
				continue
			}
			if err := boot(groupCtx, i); err != nil {
				return err
			}
		}
		return nil
	})
	for i, spec := range specs {
		if spec.Group == "" {
			group.Go(func() error { return boot(groupCtx, i) })
		}
	}
	return ids, group.Wait()
}

func (z *Zone) boot(ctx context.Context, spec ServerSpec) (string, error) {
	options := servers.CreateOpts{
		Name:     fmt.Sprintf("%s-s%d", z.Name, z.booted.Add(1)),
		ImageRef: imageID, FlavorRef: cmp.Or(spec.Flavor, Flavor), Networks: "none", AvailabilityZone: z.Name,
	}
	if spec.Host != "" {
		options.HypervisorHostname = NodeName(spec.Host)
	}
	if spec.Guest {
		options.FlavorRef, options.Networks = cmp.Or(spec.Flavor, GuestFlavor), []servers.Network{{UUID: z.cloud.GuestNetworkID}}
	}
	if spec.Volume {
		options.ImageRef, options.BlockDevice = "", []servers.BlockDevice{{
			SourceType: servers.SourceImage, UUID: imageID, DestinationType: servers.DestinationVolume, VolumeSize: 1, DeleteOnTermination: true,
		}}
	}
	server, err := servers.Create(ctx, z.cloud.TenantCompute, options, servers.SchedulerHintOpts{Group: spec.Group}).Extract()
	if err != nil {
		return "", fmt.Errorf("booting %s: %w", options.Name, err)
	}
	_, err = z.cloud.WaitStatus(ctx, server.ID, "ACTIVE")
	return server.ID, err
}

// AddServerGroup makes a server group with a policy such as "anti-affinity", and returns its ID.
func (z *Zone) AddServerGroup(ctx context.Context, policy string) (string, error) {
	group, err := servergroups.Create(ctx, z.cloud.TenantCompute, servergroups.CreateOpts{Name: z.Name + "/" + policy, Policy: policy}).Extract()
	if err != nil {
		return "", err
	}
	return group.ID, nil
}

// Servers lists the zone's servers, in any project.
func (z *Zone) Servers(ctx context.Context) ([]servers.Server, error) {
	return list(ctx, servers.List(z.cloud.Compute, servers.ListOpts{AllTenants: true, AvailabilityZone: "^" + z.Name + "$"}), servers.ExtractServers)
}

// ServersOn lists a host's servers, in any project.
func (c *Cloud) ServersOn(ctx context.Context, host string) ([]servers.Server, error) {
	return list(ctx, servers.List(c.Compute, servers.ListOpts{AllTenants: true, Host: host}), servers.ExtractServers)
}

// WaitStatus waits until a server has a status, such as PAUSED, and no task.
func (c *Cloud) WaitStatus(ctx context.Context, id, status string) (server *servers.Server, err error) {
	err = lab.Poll(ctx, waitTimeout, func(ctx context.Context) error {
		switch server, err = servers.Get(ctx, c.Compute, id).Extract(); {
		case err != nil:
			return err
		case server.Status == status && server.TaskState == "":
			return nil
		case server.Status == "ERROR" && server.TaskState == "":
			return lab.Fatal(fmt.Errorf("server %s is in ERROR: %s", server.Name, server.Fault.Message))
		}
		return fmt.Errorf("server %s is %s %s, not %s", server.Name, server.Status, server.TaskState, status)
	})
	return server, err
}
