package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/aggregates"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/services"
	"github.com/gophercloud/gophercloud/v2/openstack/placement/v1/resourceproviders"
	"golang.org/x/sync/errgroup"

	"github.com/rackyard/rackyard/e2e/internal/component/sshd"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Zone is an availability zone with compute hosts of its own. Nova keeps its servers within it,
// so tests that run side by side leave each other alone.
type Zone struct {
	// Name is also that of its aggregate.
	Name string
	// Hosts are the short names of its hosts.
	Hosts []string
	// Machines are its real hosts.
	Machines *sshd.Group

	cloud     *Cloud
	aggregate int
	booted    atomic.Int64
}

// AddZone starts hosts in a new zone. It first removes any zone of that name.
func (c *Cloud) AddZone(ctx context.Context, name string, hosts ...HostSpec) (*Zone, error) {
	if err := c.RemoveZone(ctx, name); err != nil {
		return nil, err
	}
	aggregate, err := aggregates.Create(ctx, c.Compute, aggregates.CreateOpts{Name: name, AvailabilityZone: name}).Extract()
	if err != nil {
		return nil, fmt.Errorf("creating the zone %s: %w", name, err)
	}
	machines, err := sshd.NewGroup(c.lab)
	if err != nil {
		return nil, err
	}
	zone := &Zone{Name: name, Machines: machines, cloud: c, aggregate: aggregate.ID}
	return zone, zone.AddHosts(ctx, hosts...)
}

// AddHosts starts further hosts, and returns when servers can be booted on them.
func (z *Zone) AddHosts(ctx context.Context, hosts ...HostSpec) error {
	first := len(z.Hosts)
	group, groupCtx := errgroup.WithContext(ctx)
	for _, host := range hosts {
		host.Name = cmp.Or(host.Name, fmt.Sprintf("%s-c%d", z.Name, len(z.Hosts)+1))
		z.Hosts = append(z.Hosts, host.Name)
		if err := z.install(ctx, host); err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error {
			if err := z.cloud.StartHost(groupCtx, host.Name); err != nil {
				return err
			}
			return z.cloud.awaitDiscovery(groupCtx, host.Name)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// One at a time: the scheduler keeps the last membership that it was sent.
	for i, host := range hosts {
		if host.Unzoned {
			continue
		}
		if err := aggregates.AddHost(ctx, z.cloud.Compute, z.aggregate, aggregates.AddHostOpts{Host: z.Hosts[first+i]}).Err; err != nil {
			return err
		}
	}
	return nil
}

func (z *Zone) install(ctx context.Context, host HostSpec) error {
	dir := statePath(z.cloud.lab, "hosts", host.Name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return fmt.Errorf("the host name %s may be taken: %w", host.Name, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "zone"), []byte(z.Name), 0o644); err != nil {
		return err
	}
	if host.Real {
		return z.installMachine(ctx, host)
	}
	return os.WriteFile(filepath.Join(dir, "nova.conf"), []byte(host.fakeConfig()), 0o644)
}

func (c *Cloud) awaitDiscovery(ctx context.Context, host string) error {
	return lab.Poll(ctx, waitTimeout, func(ctx context.Context) error {
		row, err := SQL(ctx, c.lab, "SELECT id FROM nova_api.host_mappings WHERE host = '"+host+"'")
		if err == nil && row == "" {
			return fmt.Errorf("the scheduler has not discovered %s", host)
		}
		return err
	})
}

// RemoveZone removes a zone with its hosts, servers and server groups, in whatever state they are.
func (c *Cloud) RemoveZone(ctx context.Context, name string) error {
	hosts, err := hostsOf(c.lab, name)
	if err != nil {
		return err
	}
	// A migration that was in flight can undo one attempt.
	err = lab.Poll(ctx, waitTimeout, func(ctx context.Context) error {
		for _, host := range hosts {
			if err := c.emptyHost(ctx, host); err != nil {
				return err
			}
		}
		for _, host := range hosts {
			if err := c.removeHost(ctx, host); err != nil {
				return err
			}
		}
		return errors.Join(
			c.deleteServers(ctx, servers.ListOpts{Name: "^" + name + `-s[0-9]+$`}),
			c.deleteServerGroups(ctx, name),
			c.deleteAggregate(ctx, name))
	})
	if err != nil {
		return fmt.Errorf("removing the zone %s: %w", name, err)
	}
	return nil
}

func hostsOf(l *lab.Lab, zone string) ([]string, error) {
	entries, err := os.ReadDir(statePath(l, "hosts"))
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, entry := range entries {
		owner, err := os.ReadFile(statePath(l, "hosts", entry.Name(), "zone"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if string(owner) == zone {
			hosts = append(hosts, entry.Name())
		}
	}
	return hosts, nil
}

// emptyHost forces the host down first, so that Nova deletes its servers without asking it.
func (c *Cloud) emptyHost(ctx context.Context, host string) error {
	service, err := c.Service(ctx, host)
	if errors.Is(err, ErrNoService) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := services.Update(ctx, c.Compute, service.ID, services.UpdateOpts{ForcedDown: true}).Err; err != nil {
		return err
	}
	return c.deleteServers(ctx, servers.ListOpts{Host: host})
}

func (c *Cloud) removeHost(ctx context.Context, host string) error {
	if err := PowerOff(ctx, c.lab, host); err != nil {
		return err
	}
	service, err := c.Service(ctx, host)
	if err == nil {
		err = services.Delete(ctx, c.Compute, service.ID).Err
	}
	if err != nil && !errors.Is(err, ErrNoService) {
		return err
	}
	// A host that ran on after its service was deleted has made its provider anew.
	pager := resourceproviders.List(c.Placement, resourceproviders.ListOpts{Name: NodeName(host)})
	providers, err := list(ctx, pager, resourceproviders.ExtractResourceProviders)
	for _, provider := range providers {
		err = errors.Join(err, ignore(http.StatusConflict, resourceproviders.Delete(ctx, c.Placement, provider.UUID).Err))
	}
	if isReal(c.lab, host) {
		err = errors.Join(err, c.removeMachine(ctx, host))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(statePath(c.lab, "hosts", host))
}

func (c *Cloud) deleteServers(ctx context.Context, filter servers.ListOpts) error {
	filter.AllTenants = true
	found, err := list(ctx, servers.ListSimple(c.Compute, filter), servers.ExtractServers)
	for _, server := range found {
		err = errors.Join(err, ignore(http.StatusNotFound, servers.Delete(ctx, c.Compute, server.ID).Err))
	}
	return err
}

func (c *Cloud) deleteServerGroups(ctx context.Context, zone string) error {
	groups, err := list(ctx, servergroups.List(c.TenantCompute, nil), servergroups.ExtractServerGroups)
	for _, group := range groups {
		if strings.HasPrefix(group.Name, zone+"/") {
			err = errors.Join(err, servergroups.Delete(ctx, c.TenantCompute, group.ID).Err)
		}
	}
	return err
}

func (c *Cloud) deleteAggregate(ctx context.Context, name string) error {
	all, err := list(ctx, aggregates.List(c.Compute), aggregates.ExtractAggregates)
	for _, aggregate := range all {
		if aggregate.Name != name {
			continue
		}
		for _, host := range aggregate.Hosts {
			err = errors.Join(err, aggregates.RemoveHost(ctx, c.Compute, aggregate.ID, aggregates.RemoveHostOpts{Host: host}).Err)
		}
		err = errors.Join(err, aggregates.Delete(ctx, c.Compute, aggregate.ID).Err)
	}
	return err
}
