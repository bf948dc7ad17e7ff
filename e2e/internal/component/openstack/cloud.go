package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/services"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

const waitTimeout = 5 * time.Minute

// ErrNoService means that Nova has no compute service of that name.
var ErrNoService = errors.New("no compute service")

// Cloud holds the administrator's clients, at microversions that every release has.
type Cloud struct {
	Identity, Compute, Placement, Images, Network *gophercloud.ServiceClient
	// TenantCompute is Compute in the project that owns the servers that Boot makes.
	TenantCompute *gophercloud.ServiceClient
	// GuestNetworkID is that of GuestNetwork, if the cloud has it.
	GuestNetworkID string

	lab *lab.Lab
}

// Authenticate logs in, and again whenever the token expires.
func (login Login) Authenticate(ctx context.Context, l *lab.Lab) (*gophercloud.ProviderClient, error) {
	provider, err := openstack.NewClient(AuthURL(l))
	if err != nil {
		return nil, err
	}
	provider.HTTPClient = http.Client{Transport: &http.Transport{}, Timeout: 2 * time.Minute}
	return provider, openstack.Authenticate(ctx, provider, gophercloud.AuthOptions{
		IdentityEndpoint: AuthURL(l), Username: login.User, Password: Password, DomainName: "Default", AllowReauth: true,
		Scope: &gophercloud.AuthScope{ProjectName: login.Project, DomainName: "Default"},
	})
}

// Connect logs in to the lab's cloud.
func Connect(ctx context.Context, l *lab.Lab) (*Cloud, error) {
	admin, adminErr := Admin.Authenticate(ctx, l)
	tenant, tenantErr := Tenant.Authenticate(ctx, l)
	if err := errors.Join(adminErr, tenantErr); err != nil {
		return nil, fmt.Errorf("logging in to the lab's OpenStack: %w", err)
	}
	client := func(provider *gophercloud.ProviderClient, serviceType, url, microversion string) *gophercloud.ServiceClient {
		return &gophercloud.ServiceClient{ProviderClient: provider, Type: serviceType, Endpoint: url + "/", Microversion: microversion}
	}
	c := &Cloud{
		Identity:      client(admin, "identity", AuthURL(l), ""),
		Compute:       client(admin, "compute", endpoint(l, novaPort)+"/v2.1", "2.93"),
		TenantCompute: client(tenant, "compute", endpoint(l, novaPort)+"/v2.1", "2.93"),
		Placement:     client(admin, "placement", endpoint(l, placementPort), "1.39"),
		Images:        client(admin, "image", endpoint(l, glancePort)+"/v2", ""),
		Network:       client(admin, "network", endpoint(l, neutronPort)+"/v2.0", ""),
		lab:           l,
	}
	// Zed's Neutron also needs this: it fails to list ports until it has listed networks once.
	found, err := list(ctx, networks.List(c.Network, networks.ListOpts{Name: GuestNetwork}), networks.ExtractNetworks)
	if len(found) > 0 {
		c.GuestNetworkID = found[0].ID
	}
	return c, err
}

// Service returns a host's compute service.
func (c *Cloud) Service(ctx context.Context, host string) (services.Service, error) {
	found, err := list(ctx, services.List(c.Compute, services.ListOpts{Binary: "nova-compute", Host: host}), services.ExtractServices)
	if err != nil {
		return services.Service{}, err
	}
	if len(found) == 0 {
		return services.Service{}, fmt.Errorf("%w on %s", ErrNoService, host)
	}
	return found[0], nil
}

// StopBroker stops RabbitMQ, which silences every compute host. Hold BrokerLock exclusively meanwhile.
func (c *Cloud) StopBroker(ctx context.Context) error { return c.lab.Stop(ctx, brokerProcess) }

// StartBroker starts RabbitMQ if it is stopped, and then waits until every running host is heard again.
func (c *Cloud) StartBroker(ctx context.Context) error {
	if broker(c.lab).Ready(ctx) == nil {
		return nil
	}
	if err := c.lab.Run(ctx, broker(c.lab)); err != nil {
		return err
	}
	since := time.Now()
	return lab.Poll(ctx, waitTimeout, func(ctx context.Context) error {
		all, err := list(ctx, services.List(c.Compute, services.ListOpts{Binary: "nova-compute"}), services.ExtractServices)
		for _, service := range all {
			if HostRunning(c.lab, service.Host) && service.UpdatedAt.Before(since) {
				return fmt.Errorf("%s has sent no heartbeat since RabbitMQ started", service.Host)
			}
		}
		return err
	})
}

// BrokerLock is held shared by whoever needs RabbitMQ, and exclusively by whoever stops it.
func BrokerLock(l *lab.Lab) string { return statePath(l, "broker.lock") }

func list[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	pages, err := pager.AllPages(ctx)
	if err != nil {
		return nil, err
	}
	return extract(pages)
}

func ignore(status int, err error) error {
	if gophercloud.ResponseCodeIs(err, status) {
		return nil
	}
	return err
}
