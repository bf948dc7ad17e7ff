package failover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// portsUpTimeout is ample for Neutron's agent, which looks every two seconds.
const portsUpTimeout = 15 * time.Second

// pluggedOn returns the hosts whose switch may still have a server's ports from a live migration that was cut short.
func (h history) pluggedOn(serverID string) (hosts []string) {
	for _, m := range h.cutShort(serverID) {
		if isLive(m) && touchedDestination(m) {
			hosts = append(hosts, m.Destination)
		}
	}
	return hosts
}

// bringPortsUp binds a server's ports to a host whose switch has them already, just before Nova would.
// Left to Nova, they come up before nova-compute listens for that, and it fails the evacuation five minutes later.
func (p *pass) bringPortsUp(ctx context.Context, serverID, host string) error {
	if err := p.bindPorts(ctx, serverID, host); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, p.tick, portsUpTimeout, true, func(ctx context.Context) (bool, error) {
		ports, err := p.cloud.Nova.Ports(ctx, serverID)
		return !slices.ContainsFunc(ports, func(port nova.Port) bool { return port.Host == host && port.Status == nova.PortDown }), err
	})
}

// bindPorts binds those of a server's ports to a host that are bound to another.
func (p *pass) bindPorts(ctx context.Context, serverID, host string) error {
	ports, err := p.cloud.Nova.Ports(ctx, serverID)
	known := p.cloud.Hosts[host]
	if known == nil {
		return fmt.Errorf("there is no host %s in Nova", host)
	}
	for _, port := range ports {
		switch {
		case port.Host == host:
		case port.VNICType != nova.VNICNormal:
			// Its binding names a device, which only nova-compute can choose.
			err = errors.Join(err, fmt.Errorf("port %s is of type %s", port.ID, port.VNICType))
		default:
			err = errors.Join(err, p.cloud.Nova.BindPort(ctx, port, host, known.Zone))
		}
	}
	return err
}
