package nova

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The resource classes that every compute node has.
const (
	ClassVCPU   = "VCPU"
	ClassMemory = "MEMORY_MB"
	ClassDisk   = "DISK_GB"
)

// TraitDisabled is the trait of a provider whose service is disabled.
const TraitDisabled = "COMPUTE_STATUS_DISABLED"

// Resources maps resource classes to amounts.
type Resources map[string]int64

// String gives Placement's query syntax, such as "MEMORY_MB:64,VCPU:1".
func (r Resources) String() string {
	var parts []string
	for _, class := range slices.Sorted(maps.Keys(r)) {
		if r[class] > 0 {
			parts = append(parts, fmt.Sprintf("%s:%d", class, r[class]))
		}
	}
	return strings.Join(parts, ",")
}

// Provider is a resource provider. A compute node's is the root of a tree, with devices below it.
type Provider struct {
	UUID       string `json:"uuid"`
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	ParentUUID string `json:"parent_provider_uuid"`
	RootUUID   string `json:"root_provider_uuid"`
}

// ProviderFilter narrows a listing. The zero value selects all providers.
type ProviderFilter struct {
	// Name is exact. A compute node's provider has the hypervisor's host name.
	Name string
	// InTree selects the whole tree that this provider belongs to.
	InTree string
}

// Providers lists resource providers. Placement does not page.
func (c *Client) Providers(ctx context.Context, filter ProviderFilter) ([]Provider, error) {
	path := query{"name": filter.Name, "in_tree": filter.InTree}.on("resource_providers")
	return get[[]Provider](ctx, c.placement, "listing resource providers", path, "resource_providers")
}

// DeleteProvider removes a provider. It is ErrConflict while that has allocations or children.
// One that is already gone is no error.
func (c *Client) DeleteProvider(ctx context.Context, uuid string) error {
	op := "deleting resource provider " + uuid
	return ignore(ErrNotFound, c.placement.call(ctx, op, http.MethodDelete, at("resource_providers", uuid), nil, nil))
}

// Inventory is what a provider has of one resource class.
type Inventory struct {
	Total           int64   `json:"total"`
	Reserved        int64   `json:"reserved"`
	MaxUnit         int64   `json:"max_unit"`
	AllocationRatio float64 `json:"allocation_ratio"`
}

// Capacity is the most that Placement allocates in all.
func (i Inventory) Capacity() int64 { return int64(float64(i.Total-i.Reserved) * i.AllocationRatio) }

// Inventories reads a provider's inventory by resource class.
func (c *Client) Inventories(ctx context.Context, uuid string) (map[string]Inventory, error) {
	return ofProvider[map[string]Inventory](ctx, c, uuid, "inventories")
}

// Usages reads how much of a provider is allocated.
func (c *Client) Usages(ctx context.Context, uuid string) (Resources, error) {
	return ofProvider[Resources](ctx, c, uuid, "usages")
}

// Allocations reads what each consumer holds of a provider. A consumer is a server,
// or, on the source of a move, the Migration.UUID.
func (c *Client) Allocations(ctx context.Context, uuid string) (map[string]Resources, error) {
	wire, err := ofProvider[map[string]wireAllocation](ctx, c, uuid, "allocations")
	if err != nil {
		return nil, err
	}
	return resourcesOf(wire), nil
}

// DeleteAllocations releases all that a consumer holds, on any provider. Holding nothing is no error.
func (c *Client) DeleteAllocations(ctx context.Context, consumer string) error {
	return ignore(ErrNotFound, c.placement.call(ctx, "deleting the allocations of "+consumer, http.MethodDelete, at("allocations", consumer), nil, nil))
}

// Claim is all that one consumer holds.
type Claim struct {
	Consumer          string
	ProjectID, UserID string
	// Generation is nil for a consumer that holds nothing.
	Generation *int
	// Providers are keyed by their UUID.
	Providers map[string]Resources
}

type wireAllocation struct {
	Resources Resources `json:"resources"`
}

type wireClaim struct {
	Allocations map[string]wireAllocation `json:"allocations"`
	ProjectID   string                    `json:"project_id"`
	UserID      string                    `json:"user_id"`
	Generation  *int                      `json:"consumer_generation"`
}

func resourcesOf(allocations map[string]wireAllocation) map[string]Resources {
	resources := make(map[string]Resources, len(allocations))
	for key, held := range allocations {
		resources[key] = held.Resources
	}
	return resources
}

// Claim reads what a consumer holds. One that holds nothing has no project or user either.
func (c *Client) Claim(ctx context.Context, consumer string) (Claim, error) {
	op := "reading the allocations of " + consumer
	var wire wireClaim
	if err := c.placement.call(ctx, op, http.MethodGet, at("allocations", consumer), nil, &wire); err != nil {
		return Claim{}, err
	}
	if wire.Allocations == nil {
		return Claim{}, failure(op, ErrUnavailable, `the answer has no "allocations"`)
	}
	return Claim{Consumer: consumer, ProjectID: wire.ProjectID, UserID: wire.UserID, Generation: wire.Generation, Providers: resourcesOf(wire.Allocations)}, nil
}

// SetClaims replaces what each consumer holds, all at once or not at all. A claim without providers is released.
// It is ErrConflict if a generation has moved on, or a provider has no room.
func (c *Client) SetClaims(ctx context.Context, claims ...Claim) error {
	body := map[string]wireClaim{}
	for _, claim := range claims {
		allocations := map[string]wireAllocation{}
		for provider, resources := range claim.Providers {
			allocations[provider] = wireAllocation{resources}
		}
		body[claim.Consumer] = wireClaim{allocations, claim.ProjectID, claim.UserID, claim.Generation}
	}
	op := "setting the allocations of " + strings.Join(slices.Sorted(maps.Keys(body)), " and ")
	// 1.38 demands a consumer type, and Nova's consumers have none.
	return c.placement.pinned("1.37").call(ctx, op, http.MethodPost, "allocations", body, nil)
}

// RevertAllocations undoes the bookings of a migration that will never end: the server holds again what the
// migration held for it on the source, and nothing else. It does nothing if the migration holds nothing.
func (c *Client) RevertAllocations(ctx context.Context, migrationUUID, serverID string) error {
	migration, err := c.Claim(ctx, migrationUUID)
	if err != nil || len(migration.Providers) == 0 {
		return err
	}
	server, err := c.Claim(ctx, serverID)
	if err != nil {
		return err
	}
	server.ProjectID, server.UserID = cmp.Or(server.ProjectID, migration.ProjectID), cmp.Or(server.UserID, migration.UserID)
	server.Providers, migration.Providers = migration.Providers, nil
	return c.SetClaims(ctx, migration, server)
}

func ofProvider[T any](ctx context.Context, c *Client, uuid, what string) (T, error) {
	return get[T](ctx, c.placement, "reading the "+what+" of provider "+uuid, at("resource_providers", uuid, what), what)
}

// Traits is a provider's whole set of traits at one generation.
type Traits struct {
	Names      []string `json:"traits"`
	Generation int      `json:"resource_provider_generation"`
}

// Traits reads a provider's traits.
func (c *Client) Traits(ctx context.Context, uuid string) (Traits, error) {
	op := "reading the traits of provider " + uuid
	var traits Traits
	if err := c.placement.call(ctx, op, http.MethodGet, at("resource_providers", uuid, "traits"), nil, &traits); err != nil {
		return Traits{}, err
	}
	if traits.Names == nil {
		return Traits{}, failure(op, ErrUnavailable, `the answer has no "traits"`)
	}
	return traits, nil
}

// SetTraits replaces a provider's traits. It is ErrConflict if the generation has moved on,
// which every boot and migration causes.
func (c *Client) SetTraits(ctx context.Context, uuid string, traits Traits) error {
	if traits.Names == nil {
		traits.Names = []string{}
	}
	return c.placement.call(ctx, "setting the traits of provider "+uuid, http.MethodPut, at("resource_providers", uuid, "traits"), traits, nil)
}

// EnsureTrait defines a custom trait unless it exists.
func (c *Client) EnsureTrait(ctx context.Context, name string) error {
	return c.placement.call(ctx, "creating trait "+name, http.MethodPut, at("traits", name), nil, nil)
}

// CandidateQuery asks where something of a given size fits.
type CandidateQuery struct {
	Resources Resources
	// Required lists traits; a leading "!" forbids one.
	Required []string
	// Limit is optional.
	Limit int
}

// ProviderSummary is the capacity, usage and traits of one provider.
type ProviderSummary struct {
	Resources  map[string]Capacity `json:"resources"`
	Traits     []string            `json:"traits"`
	ParentUUID string              `json:"parent_provider_uuid"`
	RootUUID   string              `json:"root_provider_uuid"`
}

// Capacity is the state of one resource class, with reservations and overcommit applied.
type Capacity struct {
	Capacity int64 `json:"capacity"`
	Used     int64 `json:"used"`
}

// AllocationCandidates returns, by UUID, every provider in a tree that satisfies the query.
// Summaries cover all resource classes, so a query for 1 MiB of memory reads the free capacity
// of the whole cloud in one call.
func (c *Client) AllocationCandidates(ctx context.Context, wanted CandidateQuery) (map[string]ProviderSummary, error) {
	q := query{"resources": wanted.Resources.String(), "required": strings.Join(wanted.Required, ",")}
	if wanted.Limit > 0 {
		q["limit"] = strconv.Itoa(wanted.Limit)
	}
	return get[map[string]ProviderSummary](ctx, c.placement, "listing allocation candidates", q.on("allocation_candidates"), "provider_summaries")
}
