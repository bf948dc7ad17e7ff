package nova

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// Aggregate is a host aggregate.
type Aggregate struct {
	ID   int    `json:"id"`
	UUID string `json:"uuid"`
	Name string `json:"name"`
	// Zone is the availability zone that the aggregate defines, if any.
	Zone string `json:"availability_zone"`
	// Hosts are service names.
	Hosts    []string          `json:"hosts"`
	Metadata map[string]string `json:"metadata"`
}

// Aggregates lists every aggregate. Nova does not page them.
func (c *Client) Aggregates(ctx context.Context) ([]Aggregate, error) {
	return get[[]Aggregate](ctx, c.compute, "listing aggregates", "os-aggregates", "aggregates")
}

// EnsureAggregate makes an aggregate, which defines a zone unless that is empty, or returns the one that
// someone else has just made. It is ErrConflict if that one is of another zone.
func (c *Client) EnsureAggregate(ctx context.Context, name, zone string) (Aggregate, error) {
	created, err := c.createAggregate(ctx, name, zone)
	// The loser of a close race fails on the database's unique key, with a 500.
	if !errors.Is(err, ErrConflict) && !OutcomeUnknown(err) {
		return created, err
	}
	all, listErr := c.Aggregates(ctx)
	if i := slices.IndexFunc(all, func(a Aggregate) bool { return a.Name == name && a.Zone == zone }); i >= 0 {
		return all[i], nil
	}
	return Aggregate{}, cmp.Or(listErr, err)
}

func (c *Client) createAggregate(ctx context.Context, name, zone string) (Aggregate, error) {
	type aggregate struct {
		Name string `json:"name"`
		Zone string `json:"availability_zone,omitempty"`
	}
	body := map[string]aggregate{"aggregate": {name, zone}}
	return exchange[Aggregate](ctx, c.compute, "creating aggregate "+name, http.MethodPost, "os-aggregates", body, "aggregate")
}

// DeleteAggregate removes an aggregate that has no hosts. One that is already gone is no error.
func (c *Client) DeleteAggregate(ctx context.Context, id int) error {
	op := fmt.Sprintf("deleting aggregate %d", id)
	return ignore(ErrNotFound, c.compute.call(ctx, op, http.MethodDelete, at("os-aggregates", strconv.Itoa(id)), nil, nil))
}

type aggregateHost struct {
	Host string `json:"host"`
}

// AddAggregateHost adds a host. It is ErrConflict if the host is a member already, or in another zone.
func (c *Client) AddAggregateHost(ctx context.Context, id int, host string) error {
	return c.actOnAggregate(ctx, "adding "+host+" to", id, map[string]aggregateHost{"add_host": {host}})
}

// RemoveAggregateHost removes a host. One that is no member is no error.
func (c *Client) RemoveAggregateHost(ctx context.Context, id int, host string) error {
	return ignore(ErrNotFound, c.actOnAggregate(ctx, "removing "+host+" from", id, map[string]aggregateHost{"remove_host": {host}}))
}

func (c *Client) actOnAggregate(ctx context.Context, verb string, id int, body any) error {
	op := fmt.Sprintf("%s aggregate %d", verb, id)
	return c.compute.call(ctx, op, http.MethodPost, at("os-aggregates", strconv.Itoa(id), "action"), body, nil)
}
