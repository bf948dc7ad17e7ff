package nova

import (
	"context"
	"net/http"
	"strings"
)

// BootRequest describes a server to create in the client's project.
type BootRequest struct {
	Name, FlavorID, ImageID string
	// Host is the service to force. The server skips the scheduler's filters, but not Placement.
	Host string
	// Zone is that of the Host. Without it Nova assumes default_schedule_zone, and refuses a host outside that.
	Zone string
	// NetworkIDs may be empty, for a server without a network.
	NetworkIDs []string
	// VolumeGiB, if set, boots from a new volume that is deleted with the server.
	VolumeGiB  int
	VolumeType string
}

type wireBoot struct {
	Name     string        `json:"name"`
	Flavor   string        `json:"flavorRef"`
	Image    string        `json:"imageRef,omitempty"`
	Zone     string        `json:"availability_zone,omitempty"`
	Networks any           `json:"networks"` // "none", or a list.
	Devices  []blockDevice `json:"block_device_mapping_v2,omitempty"`
}

type blockDevice struct {
	BootIndex           int    `json:"boot_index"`
	Image               string `json:"uuid"`
	Source              string `json:"source_type"`
	Destination         string `json:"destination_type"`
	SizeGiB             int    `json:"volume_size"`
	Type                string `json:"volume_type,omitempty"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

func (r BootRequest) wire() wireBoot {
	boot := wireBoot{Name: r.Name, Flavor: r.FlavorID, Image: r.ImageID, Zone: r.Zone, Networks: "none"}
	if r.Host != "" {
		boot.Zone += ":" + r.Host
	}
	if len(r.NetworkIDs) > 0 {
		var networks []map[string]string
		for _, id := range r.NetworkIDs {
			networks = append(networks, map[string]string{"uuid": id})
		}
		boot.Networks = networks
	}
	if r.VolumeGiB > 0 {
		boot.Image = ""
		boot.Devices = []blockDevice{{
			Image: r.ImageID, Source: "image", Destination: "volume",
			SizeGiB: r.VolumeGiB, Type: r.VolumeType, DeleteOnTermination: true,
		}}
	}
	return boot
}

// BootServer creates a server and returns its ID. It is not idempotent: look for the name first.
func (c *Client) BootServer(ctx context.Context, request BootRequest) (string, error) {
	body := map[string]wireBoot{"server": request.wire()}
	created, err := exchange[struct{ ID string }](ctx, c.compute, "booting server "+request.Name, http.MethodPost, "servers", body, "server")
	return created.ID, err
}

// DeleteServer starts to delete a server. One that is already gone is no error.
func (c *Client) DeleteServer(ctx context.Context, id string) error {
	return ignore(ErrNotFound, c.compute.call(ctx, "deleting server "+id, http.MethodDelete, at("servers", id), nil, nil))
}

// ConsoleOutput returns the last lines of a server's console.
func (c *Client) ConsoleOutput(ctx context.Context, id string, lines int) (string, error) {
	body := map[string]map[string]int{"os-getConsoleOutput": {"length": lines}}
	return exchange[string](ctx, c.compute, "reading the console of server "+id, http.MethodPost, at("servers", id, "action"), body, "output")
}

// FindFlavor returns the flavor with that ID, or else with that name.
func (c *Client) FindFlavor(ctx context.Context, nameOrID string) (Flavor, error) {
	flavors, err := c.Flavors(ctx)
	if err != nil {
		return Flavor{}, err
	}
	nameOrID = strings.TrimSpace(nameOrID)
	var named []Flavor
	for _, flavor := range flavors {
		if flavor.ID == nameOrID {
			return flavor, nil
		}
		if flavor.Name == nameOrID {
			named = append(named, flavor)
		}
	}
	return only("finding flavor "+nameOrID, named)
}

func only[T any](op string, matches []T) (T, error) {
	var none T
	switch len(matches) {
	case 0:
		return none, failure(op, ErrNotFound, "nothing has that name or ID")
	case 1:
		return matches[0], nil
	default:
		return none, failure(op, ErrRejected, "the name is ambiguous; give the ID")
	}
}
