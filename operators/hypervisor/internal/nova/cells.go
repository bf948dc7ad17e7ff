package nova

import (
	"context"
	"net/http"
	"slices"
)

// Nova looks for a service's ID cell by cell, and fails at one that is down. Before 2.53 it took
// the host's name instead, which leads straight to the right cell.
const byNameVersion = "2.52"

// noteCells has services updated by name for as long as a cell is down. One without hosts shows only in the listing of hypervisors.
func (c *Client) noteCells(all []Service) {
	if c.hypervisorsFail.Load() || slices.ContainsFunc(all, func(s Service) bool { return s.CellDown }) {
		c.useNames(all)
	} else {
		c.serviceHosts.Store(nil)
	}
}

func (c *Client) useNames(services []Service) {
	hosts := make(map[string]string, len(services))
	for _, service := range services {
		if !service.CellDown {
			hosts[service.ID] = service.Host
		}
	}
	c.serviceHosts.Store(&hosts)
}

func (c *Client) updateServiceByName(ctx context.Context, op, host string, update serviceUpdate) error {
	action := "enable"
	switch {
	case update.ForcedDown != nil:
		action = "force-down"
	case update.DisabledReason != "":
		action = "disable-log-reason"
	case update.Status == "disabled":
		action = "disable"
	}
	update.Status = ""
	body := struct {
		serviceUpdate

		Host   string `json:"host"`
		Binary string `json:"binary"`
	}{update, host, computeBinary}
	return c.compute.pinned(byNameVersion).call(ctx, op, http.MethodPut, at("os-services", action), body, nil)
}
