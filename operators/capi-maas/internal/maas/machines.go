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

const (
	maxVacancies = 500
	maxPerAgent  = 100
)

// Constraints select a server. Zero values don't constrain.
type Constraints struct {
	CPUs, MemoryMiB, RootDiskGB int
	Architecture, Zone, Pool    string
	Hostname, SystemID          string
	Tags, ExcludedTags          []string
}

// shared holds what allocation and listing spell alike.
func (c Constraints) shared() url.Values {
	values := url.Values{"not_power_state": {"error"}} // MAAS would hand out a server that it cannot switch on.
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

// String lists the constraints as MAAS spells them.
func (c Constraints) String() string {
	text, _ := url.QueryUnescape(strings.ReplaceAll(c.allocation().Encode(), "&", ", ")) // It has just been escaped.
	return text
}

func (c Constraints) allocation() url.Values {
	values := c.shared()
	add(values, "name", c.Hostname)
	add(values, "system_id", c.SystemID)
	return values
}

func add(values url.Values, key string, texts ...string) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			values.Add(key, text)
		}
	}
}

// Allocate takes the Ready server that want.SystemID names under the agent name, if it meets the
// other constraints. After any failure, ask AllocatedTo before calling again.
func (c *Client) Allocate(ctx context.Context, agent string, want Constraints, comment string) (Server, error) {
	if strings.TrimSpace(want.SystemID) == "" {
		return Server{}, errors.New("without a system ID, MAAS may compose a virtual machine")
	}
	form := want.allocation()
	add(form, "agent_name", agent)
	add(form, "comment", comment)
	return c.one(ctx, operation("machines", "allocate", form))
}

// Vacancies lists the first few hundred Ready servers that meet the constraints, SystemID aside.
func (c *Client) Vacancies(ctx context.Context, want Constraints) (found []Vacancy, err error) {
	r := get("machines", want.shared())
	r.slow = true
	r.query.Set("status", "ready")
	hostname, domain, _ := strings.Cut(want.Hostname, ".")
	add(r.query, "hostname", hostname)
	add(r.query, "domain", domain)
	err = list(ctx, c, r, maxVacancies, func(v Vacancy) error {
		if !systemID.MatchString(v.SystemID) {
			return errMalformed
		}
		if found = append(found, v); len(found) == maxVacancies {
			return errEnough
		}
		return nil
	})
	return found, err
}

// AllocatedTo lists the servers that bear the agent name. MAAS clears it when Releasing begins.
func (c *Client) AllocatedTo(ctx context.Context, agent string) ([]Server, error) {
	if agent == "" {
		return nil, errors.New("an empty agent name would match other users' servers")
	}
	return c.servers(ctx, url.Values{"agent_name": {agent}}, maxPerAgent)
}

// Servers returns those of the servers that exist and that the key's user may see, by system ID.
func (c *Client) Servers(ctx context.Context, ids []string) (map[string]Server, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !systemID.MatchString(id) })
	found := make(map[string]Server, len(ids))
	for batch := range slices.Chunk(ids, idsPerListing) {
		servers, err := c.servers(ctx, url.Values{"id": batch}, len(batch))
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			found[server.SystemID] = server
		}
	}
	return found, nil
}

func (c *Client) servers(ctx context.Context, query url.Values, limit int) (servers []Server, err error) {
	err = list(ctx, c, get("machines", query), limit, func(s Server) error {
		s, err := s.trimmed()
		servers = append(servers, s)
		return err
	})
	return servers, err
}

// Server reads one server. Another user's is ErrForbidden, unless the key is an administrator's.
func (c *Client) Server(ctx context.Context, id string) (Server, error) {
	if !systemID.MatchString(id) {
		return Server{}, &Error{Kind: ErrNotFound, Detail: "no server can have that system ID"}
	}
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
	return c.power(ctx, id, "deploy", form)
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
	return c.power(ctx, id, "release", form)
}

func (c *Client) power(ctx context.Context, id, op string, form url.Values) (Server, error) {
	r := operation("machines/"+id, op, form)
	r.powers = true
	return c.one(ctx, r)
}

func (c *Client) one(ctx context.Context, r request) (server Server, err error) {
	err = c.send(ctx, r, func(in *items) error {
		whole, err := next[Server](in)
		if err == nil {
			server, err = whole.trimmed()
		}
		return err
	})
	return server, err
}
