package maas

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// recordTTL is short, so that clients soon stop dialling a server that has left.
const recordTTL = "10"

// Record is the set of addresses under one DNS name.
type Record struct {
	ID int
	// Addresses is sorted. An empty string is a link to a released server's address, which would
	// resolve to that server's next tenant.
	Addresses []string
}

type dnsResource struct {
	ID          int    `json:"id"`
	FQDN        string `json:"fqdn"`
	IPAddresses []struct {
		IP string `json:"ip"`
	} `json:"ip_addresses"`
}

func (r dnsResource) record() Record {
	record := Record{ID: r.ID}
	for _, address := range r.IPAddresses {
		record.Addresses = append(record.Addresses, address.IP)
	}
	slices.Sort(record.Addresses)
	return record
}

// Records returns a domain's records by lower-case name. An unknown domain is ErrNotFound.
func (c *Client) Records(ctx context.Context, domain string) (map[string]Record, error) {
	return c.records(ctx, url.Values{"domain": {domain}})
}

// Record returns one record, or nil if there is none. An unknown domain is ErrNotFound.
func (c *Client) Record(ctx context.Context, fqdn string) (*Record, error) {
	name, domain, _ := strings.Cut(fqdn, ".")
	records, err := c.records(ctx, url.Values{"name": {name}, "domain": {domain}})
	if record, ok := records[strings.ToLower(fqdn)]; ok {
		return &record, nil
	}
	return nil, err
}

func (c *Client) records(ctx context.Context, query url.Values) (map[string]Record, error) {
	resources, err := call[[]dnsResource](ctx, c, get("dnsresources", query))
	records := make(map[string]Record, len(resources))
	for _, resource := range resources {
		records[strings.ToLower(resource.FQDN)] = resource.record()
	}
	return records, err
}

// CreateRecord adds a record, which may be empty.
func (c *Client) CreateRecord(ctx context.Context, fqdn string, addresses []string) (Record, error) {
	name, domain, _ := strings.Cut(fqdn, ".")
	form := recordForm(addresses)
	form.Set("name", name)
	form.Set("domain", domain)
	resource, err := call[dnsResource](ctx, c, request{method: http.MethodPost, path: "dnsresources", form: form})
	return resource.record(), err
}

// SetAddresses replaces a record's addresses.
func (c *Client) SetAddresses(ctx context.Context, id int, addresses []string) (Record, error) {
	resource, err := call[dnsResource](ctx, c, request{method: http.MethodPut, path: recordPath(id), form: recordForm(addresses)})
	return resource.record(), err
}

// DeleteRecord removes a record, if it exists.
func (c *Client) DeleteRecord(ctx context.Context, id int) error {
	_, err := c.send(ctx, request{method: http.MethodDelete, path: recordPath(id)})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func recordPath(id int) string { return "dnsresources/" + strconv.Itoa(id) }

// recordForm always sends the addresses, and as one field: MAAS keeps a single address if the
// field is left out or repeated.
func recordForm(addresses []string) url.Values {
	return url.Values{"ip_addresses": {strings.Join(addresses, " ")}, "address_ttl": {recordTTL}}
}
