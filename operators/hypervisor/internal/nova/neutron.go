package nova

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

// The values of Port.VNICType that the operator tells apart.
const (
	VNICNormal                    = "normal"
	VNICDirect                    = "direct"
	VNICDirectPhysical            = "direct-physical"
	VNICMacvtap                   = "macvtap"
	VNICVDPA                      = "vdpa"
	VNICRemoteManaged             = "remote-managed"
	VNICAcceleratorDirect         = "accelerator-direct"
	VNICAcceleratorDirectPhysical = "accelerator-direct-physical"
)

// serversPerQuery keeps a URL below the 8 KiB that web servers accept.
const serversPerQuery = 100

// Port is a server's network interface.
type Port struct {
	ID       string `json:"id"`
	ServerID string `json:"device_id"`
	VNICType string `json:"binding:vnic_type"`
}

// Ports lists the ports of those servers.
func (c *Client) Ports(ctx context.Context, serverIDs ...string) ([]Port, error) {
	const op = "listing ports"
	if slices.Contains(serverIDs, "") {
		return nil, failure(op, ErrRejected, "an ID is empty")
	}
	var all []Port
	for batch := range slices.Chunk(serverIDs, serversPerQuery) {
		filter := url.Values{"device_id": batch, "fields": {"id", "device_id", "binding:vnic_type"}}
		ports, err := list(ctx, c.network, op, "ports?"+filter.Encode(), query{}, "ports", func(p Port) Port { return p })
		if err != nil {
			return nil, err
		}
		all = append(all, ports...)
	}
	return all, nil
}

// PortBinding ties a port to a host. A live migration adds an inactive one on its destination.
type PortBinding struct {
	Host   string
	Active bool
}

// PortBindings lists the bindings of a port.
func (c *Client) PortBindings(ctx context.Context, portID string) ([]PortBinding, error) {
	type wire struct{ Host, Status string }
	op, path := "listing the bindings of port "+portID, at("ports", portID, "bindings")
	return list(ctx, c.network, op, path, query{}, "bindings", func(w wire) PortBinding {
		return PortBinding{Host: w.Host, Active: w.Status != "INACTIVE"}
	})
}

// DeletePortBinding removes a port's binding to a host, even the active one. One that is already gone is no error.
// It is ErrForbidden for a user without RoleService, where Neutron has that policy.
func (c *Client) DeletePortBinding(ctx context.Context, portID, host string) error {
	op := "deleting the binding of port " + portID + " to " + host
	return ignore(ErrNotFound, c.network.call(ctx, op, http.MethodDelete, at("ports", portID, "bindings", host), nil, nil))
}
