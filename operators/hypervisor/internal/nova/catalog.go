package nova

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// HasNeutron reports whether the catalog lists Neutron.
func (c *Client) HasNeutron() bool { return c.network.listed() }

// HasCinder reports whether the catalog lists Cinder.
func (c *Client) HasCinder() bool { return c.volume.listed() }

// HasGlance reports whether the catalog lists Glance.
func (c *Client) HasGlance() bool { return c.image.listed() }

func (c *Client) locateServices(provider *gophercloud.ProviderClient, token tokens.CreateResult, where gophercloud.EndpointOpts) error {
	const op = "reading the service catalog"
	catalog, err := token.ExtractServiceCatalog()
	if err != nil {
		return classify(op, err)
	}
	if c.region = where.Region; c.region == "" {
		regions := slices.Sorted(maps.Keys(endpoints(catalog, "compute", where.Availability)))
		if len(regions) > 1 {
			return invalid("the cloud has several regions (%s); set region_name", strings.Join(regions, ", "))
		}
		c.region = strings.Join(regions, "")
	}
	// locate takes the first of a service's types that is listed, and adds the API's version to a URL without it.
	locate := func(version string, kinds ...string) service {
		client := &gophercloud.ServiceClient{ProviderClient: provider, Type: kinds[len(kinds)-1]}
		for _, kind := range kinds {
			if address := endpoints(catalog, kind, where.Availability)[c.region]; address != "" {
				if client.Endpoint = gophercloud.NormalizeURL(address); !strings.Contains(client.Endpoint, "/"+version) {
					client.Endpoint += version
				}
				break
			}
		}
		return service{client}
	}
	c.compute, c.placement = locate("", "compute"), locate("", "placement")
	c.image, c.network = locate("v2/", "image"), locate("v2.0/", "network")
	c.volume = locate("v3/", "block-storage", "volumev3", "volume").pinned(cinderVersion)
	// Only Nova calls Manila, so an entry counts whatever endpoints it has for us.
	c.hasManila = slices.ContainsFunc(catalog.Entries, func(entry tokens.CatalogEntry) bool {
		return slices.Contains([]string{"shared-file-system", "sharev2", "share"}, entry.Type)
	})
	for _, required := range []service{c.compute, c.placement} {
		if !required.listed() {
			return failure(op, ErrNoEndpoint, "it has no %s %s endpoint in region %q", where.Availability, required.Type, c.region)
		}
	}
	return nil
}

// endpoints maps each region to the service's URL there.
func endpoints(catalog *tokens.ServiceCatalog, kind string, availability gophercloud.Availability) map[string]string {
	found := map[string]string{}
	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == kind && endpoint.Interface == string(availability) {
				found[cmp.Or(endpoint.RegionID, endpoint.Region)] = endpoint.URL
			}
		}
	}
	return found
}
