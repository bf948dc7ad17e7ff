package openstack

import (
	"context"
	"net/url"
)

// MigrationsFrom counts the records of the migrations that left a host, by status.
func (c *Cloud) MigrationsFrom(ctx context.Context, host string) (map[string]int, error) {
	counts := map[string]int{}
	for next := c.Compute.ServiceURL("os-migrations") + "?source_compute=" + url.QueryEscape(host); next != ""; {
		var page struct {
			Migrations []struct{ Status string }
			Links      []struct{ Href string } `json:"migrations_links"`
		}
		if _, err := c.Compute.Get(ctx, next, &page, nil); err != nil { //nolint:bodyclose // gophercloud closes what it decodes.
			return nil, err
		}
		for _, migration := range page.Migrations {
			counts[migration.Status]++
		}
		if next = ""; len(page.Links) > 0 {
			next = page.Links[0].Href
		}
	}
	return counts, nil
}
