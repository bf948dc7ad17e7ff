package maas

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// idsPerListing keeps the request line well under nginx's limit of 8 KiB, and the reply
// within the deadline.
const idsPerListing = 250

// Constraints select a server. Zero values don't constrain.
type Constraints struct {
	CPUs, MemoryMiB, RootDiskGB int
	Architecture, Zone, Pool    string
	Hostname, SystemID          string
	Tags, ExcludedTags          []string
}

// shared holds what allocation and listing spell alike.
func (c Constraints) shared() url.Values {
	values := url.Values{}
	for key, minimum := range map[string]int{"cpu_count": c.CPUs, "mem": c.MemoryMiB} {
		if minimum > 0 {
			values.Set(key, strconv.Itoa(minimum))
		}
	}
	if c.RootDiskGB > 0 {
		values.Set("storage", "root:"+strconv.Itoa(c.RootDiskGB))
	}
	add(values, "arch", strings.ToLower(c.Architecture))
	add(values, "zone", c.Zone)
	add(values, "pool", c.Pool)
	add(values, "tags", c.Tags...)
	add(values, "not_tags", c.ExcludedTags...)
	return values
}

func add(values url.Values, key string, texts ...string) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			values.Add(key, text)
		}
	}
}

// Allocate takes a Ready server under the agent name. Each call takes another: after any
// failure, ask AllocatedTo before calling again.
func (c *Client) Allocate(ctx context.Context, agent string, want Constraints, comment string) (Server, error) {
	form := want.shared()
	add(form, "name", want.Hostname)
	add(form, "system_id", want.SystemID)
	add(form, "agent_name", agent)
	add(form, "comment", comment)
	return c.one(ctx, operation("machines", "allocate", form))
}

// Available lists the Ready servers that meet the constraints, Hostname and SystemID aside.
func (c *Client) Available(ctx context.Context, want Constraints) ([]Server, error) {
	query := want.shared()
	query.Set("status", "ready")
	return call[[]Server](ctx, c, get("machines", query))
}

// AllocatedTo lists the servers that bear the agent name. MAAS clears it when Releasing begins.
func (c *Client) AllocatedTo(ctx context.Context, agent string) ([]Server, error) {
	if agent == "" {
		return nil, errors.New("an empty agent name would match other users' servers")
	}
	return call[[]Server](ctx, c, get("machines", url.Values{"agent_name": {agent}}))
}

// Servers returns those of the servers that exist and that the key's user may see, by system ID.
func (c *Client) Servers(ctx context.Context, ids []string) (map[string]Server, error) {
	found := make(map[string]Server, len(ids))
	for batch := range slices.Chunk(ids, idsPerListing) {
		servers, err := call[[]Server](ctx, c, get("machines", url.Values{"id": batch}))
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			found[server.SystemID] = server
		}
	}
	return found, nil
}

// Server reads one server. Another user's is ErrForbidden, unless the key is an administrator's.
func (c *Client) Server(ctx context.Context, id string) (Server, error) {
	return c.one(ctx, get("machines/"+id, nil))
}

// Annotate merges workload annotations, which last until the release is complete. MAAS lets only
// the server's owner do so: an administrator gets ErrConflict.
func (c *Client) Annotate(ctx context.Context, id string, annotations map[string]string) (Server, error) {
	form := url.Values{}
	for key, value := range annotations {
		form.Set(key, value)
	}
	return c.one(ctx, operation("machines/"+id, "set_workload_annotations", form))
}

// Deployment is what to install.
type Deployment struct {
	Image, Kernel string
	InMemory      bool
	UserData      []byte
	// Agent matters if the server was released a moment ago: MAAS then allocates it unasked.
	Agent string
}

// Deploy starts installing an Allocated server.
func (c *Client) Deploy(ctx context.Context, id string, d Deployment) (Server, error) {
	form := url.Values{"user_data": {base64.StdEncoding.EncodeToString(d.UserData)}}
	add(form, "distro_series", d.Image)
	add(form, "hwe_kernel", d.Kernel)
	add(form, "agent_name", d.Agent)
	if d.InMemory {
		form.Set("ephemeral_deploy", "true")
	}
	return c.one(ctx, operation("machines/"+id, "deploy", form))
}

// Erasure is how a release wipes the disks.
type Erasure struct {
	Erase, Quick, Secure bool
}

// Release starts giving a server back. An administrator's key releases anyone's server.
func (c *Client) Release(ctx context.Context, id string, erasure Erasure, comment string) (Server, error) {
	form := url.Values{"comment": {comment}}
	if erasure.Erase {
		form.Set("erase", "true")
		form.Set("quick_erase", strconv.FormatBool(erasure.Quick))
		form.Set("secure_erase", strconv.FormatBool(erasure.Secure))
	}
	return c.one(ctx, operation("machines/"+id, "release", form))
}

func (c *Client) one(ctx context.Context, r request) (Server, error) {
	server, err := call[Server](ctx, c, r)
	if err == nil && server.SystemID == "" {
		err = &Error{Kind: ErrNotMAAS, Detail: "the reply describes no machine"}
	}
	return server, err
}

// Username returns the key's user.
func (c *Client) Username(ctx context.Context) (string, error) {
	type user struct {
		Username string `json:"username"`
	}
	me, err := call[user](ctx, c, get("users", url.Values{"op": {"whoami"}}))
	return me.Username, err
}

// Zones returns the names of the availability zones, sorted.
func (c *Client) Zones(ctx context.Context) ([]string, error) {
	zones, err := call[[]Named](ctx, c, get("zones", nil))
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = zone.Name
	}
	slices.Sort(names)
	return names, err
}
