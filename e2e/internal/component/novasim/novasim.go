// Package novasim gives the lab simulated clouds. Each demo step or benchmark starts its own.
package novasim

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	corev1 "k8s.io/api/core/v1"

	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Component provides the program.
var Component = lab.Component{
	Name:    "nova-sim",
	Prepare: func(ctx context.Context, l *lab.Lab) error { return l.Build(ctx, "operators/hypervisor/cmd/nova-sim") },
}

// Cloud is a running simulator. Like the real cloud it has the flavor tiny and the image cirros.
type Cloud struct {
	// Compute is the administrator's client of Nova's API.
	Compute *gophercloud.ServiceClient

	lab        *lab.Lab
	process    string
	url        string
	cloudsYAML string
}

// Host is a compute host to add. By default 64 servers fit.
type Host struct {
	Name  string `json:"name"`
	Zone  string `json:"zone,omitempty"`
	VCPUs int    `json:"vcpus,omitempty"`
}

// Server is a server of a tenant.
type Server struct {
	Host string `json:"host"`
	// Status is ACTIVE by default.
	Status string `json:"status,omitempty"`
	// Moves counts the times that it has changed hosts.
	Moves int `json:"moves,omitempty"`
}

// Incident is harm that the simulator saw done to a server, such as a power-off of its host.
type Incident struct{ Kind, Host, Server string }

// Start runs a cloud without hosts, in place of any of that name. flags go to nova-sim.
func Start(ctx context.Context, l *lab.Lab, name string, flags ...string) (*Cloud, error) {
	c := &Cloud{lab: l, process: "nova-sim-" + name}
	address, err := l.Endpoint(c.process)
	if err != nil {
		return nil, err
	}
	c.url = "http://" + address
	file := l.Path(c.process + ".yaml")
	_ = l.Kill(ctx, c.process) // There is usually nothing to kill.
	command := slices.Concat([]string{"nova-sim", "--listen", address, "--clouds-yaml", file}, flags)
	if err := l.Run(ctx, lab.Process{Name: c.process, Command: command, Ready: lab.Answering(c.url + "/compute")}); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	c.cloudsYAML = string(content)
	return c, c.login(ctx, file)
}

func (c *Cloud) login(ctx context.Context, file string) error {
	auth, _, _, err := clouds.Parse(clouds.WithLocations(file), clouds.WithCloudName("openstack"))
	if err != nil {
		return err
	}
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return err
	}
	provider.HTTPClient, auth.AllowReauth = http.Client{Transport: &http.Transport{}}, true
	c.Compute = &gophercloud.ServiceClient{ProviderClient: provider, Type: "compute", Endpoint: c.url + "/compute/v2.1/", Microversion: "2.93"}
	return openstack.Authenticate(ctx, provider, auth)
}

// Stop ends the simulator.
func (c *Cloud) Stop(ctx context.Context) error { return c.lab.Stop(ctx, c.process) }

// Secret returns a Secret, yet to be created, with the administrator's clouds.yaml.
func (c *Cloud) Secret(name string) *corev1.Secret {
	return kube.Secret(name, map[string]string{"clouds.yaml": c.cloudsYAML})
}

// PowerHook is a bmc.Rack's OnPower for BMCs that are named after the hosts.
func (c *Cloud) PowerHook() string {
	return fmt.Sprintf(`%s host %s "$1" "$2"`, lab.Quote(c.lab.Binary("nova-sim")), c.url)
}

// AddHosts adds running hosts.
func (c *Cloud) AddHosts(ctx context.Context, hosts ...Host) error {
	return add(ctx, c, "hosts", hosts)
}

// AddServers puts servers on their hosts at once.
func (c *Cloud) AddServers(ctx context.Context, servers ...Server) error {
	const perRequest = 5000 // Well within the simulator's limit on a body.
	for batch := range slices.Chunk(servers, perRequest) {
		if err := add(ctx, c, "servers", batch); err != nil {
			return err
		}
	}
	return nil
}

// Servers lists all servers.
func (c *Cloud) Servers(ctx context.Context) ([]Server, error) {
	return read[[]Server](ctx, c, "servers")
}

// Incidents lists all harm done so far.
func (c *Cloud) Incidents(ctx context.Context) ([]Incident, error) {
	return read[[]Incident](ctx, c, "incidents")
}

// Requests counts the API's requests by route, such as "GET /compute/v2.1/os-services".
func (c *Cloud) Requests(ctx context.Context) (map[string]int, error) {
	return read[map[string]int](ctx, c, "requests")
}

func add[T any](ctx context.Context, c *Cloud, what string, items []T) error {
	_, err := c.Compute.Post(ctx, c.url+"/control/"+what, items, nil, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusNoContent}}) //nolint:bodyclose // gophercloud closes it.
	return err
}

func read[T any](ctx context.Context, c *Cloud, what string) (result T, err error) {
	_, err = c.Compute.Get(ctx, c.url+"/control/"+what, &result, nil) //nolint:bodyclose // gophercloud closes it.
	return result, err
}
