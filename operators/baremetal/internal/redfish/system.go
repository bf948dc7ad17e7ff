package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

const (
	maxPages    = 64
	maxMembers  = 4096
	maxManagers = 8
)

// Discover implements bmc.Client.
func (c *Client) Discover(ctx context.Context) ([]string, error) {
	root, err := c.serviceRoot(ctx)
	if err != nil {
		return nil, err
	}
	members, err := c.links(ctx, cmp.Or(root.Systems, bmc.ServiceRoot+"/Systems"))
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	var paths []string
	for _, member := range members {
		found := pathOf(string(member))
		if found != "" && !slices.ContainsFunc(paths, func(p string) bool { return bmc.SamePath(p, found) }) {
			paths = append(paths, found)
		}
	}
	switch {
	case len(paths) == 0:
		return nil, bmc.Refused(bmv1.ReasonSystemMissing, "%s lists no systems: check that it is a server's BMC", c.config.Origin)
	case len(paths) > bmc.MaxSystems:
		return nil, bmc.Refused(bmv1.ReasonUnsupported, "%s lists more than %d systems: give each its own endpoint, by its path", c.config.Origin, bmc.MaxSystems)
	}
	slices.Sort(paths)
	return paths, nil
}

func (c *Client) serviceRoot(ctx context.Context) (serviceRoot, error) {
	if err := c.turn.Take(ctx); err != nil {
		return serviceRoot{}, err
	}
	defer c.turn.Release()
	if c.root == nil {
		if err := c.greet(ctx); err != nil {
			return serviceRoot{}, err
		}
	}
	return *c.root, nil
}

// members reads a collection. With an error it returns the pages that it could read.
func (c *Client) members(ctx context.Context, collection link) ([]json.RawMessage, error) {
	var members []json.RawMessage
	var seen []link
	for next := collection; ; {
		p, _, err := get[page](ctx, c, next)
		if err != nil && len(seen) > 0 && isAbsent(err) {
			return members, bmc.Failed(bmv1.ReasonBMCError, "a page of %s is missing", bmc.Clean(string(collection)))
		} else if err != nil {
			return members, err
		}
		members, seen = append(members, p.Members...), append(seen, next)
		// A link back to an earlier page can bring nothing new.
		if next = cmp.Or(p.Next, p.NextOfOldAPI); next == "" || len(p.Members) == 0 || slices.Contains(seen, next) {
			return members, nil
		}
		if len(seen) == maxPages || len(members) > maxMembers {
			return members, bmc.Failed(bmv1.ReasonBMCError, "the pages of %s don't end: update the BMC's firmware", bmc.Clean(string(collection)))
		}
	}
}

func (c *Client) links(ctx context.Context, collection link) ([]link, error) {
	members, err := c.members(ctx, collection)
	var links []link
	for _, member := range members[:min(len(members), maxMembers)] {
		var l link
		if json.Unmarshal(member, &l) == nil && l != "" && !slices.Contains(links, l) {
			links = append(links, l)
		}
	}
	return links, err
}

func (c *Client) system(ctx context.Context, path string) (system, error) {
	s, _, err := get[system](ctx, c, link(path))
	if isAbsent(err) {
		return s, bmc.Refused(bmv1.ReasonSystemMissing, "%s has no system at %s: check the path", c.config.Origin, path)
	}
	return s, err
}

// Read implements bmc.Client.
func (c *Client) Read(ctx context.Context, path string) (bmc.System, error) {
	s, err := c.system(ctx, path)
	if err != nil {
		return bmc.System{}, err
	}
	read := bmc.System{
		Name:        s.Name.clean(),
		UUID:        s.UUID.clean(),
		Type:        s.kind(path),
		Power:       s.power(),
		Health:      s.Status.health(),
		HostName:    s.HostName.clean(),
		Fingerprint: bmc.NewFingerprint(string(s.UUID), string(s.SerialNumber)),
	}
	if read.Fingerprint == (bmc.Fingerprint{}) {
		w := walk{client: c}
		read.Fingerprint.MAC = lowestMAC(w.nics(ctx, s))
		if w.missed != nil {
			return read, fmt.Errorf("reading the NICs, by which alone this system is known: %w", w.missed)
		}
	}
	return read, nil
}

func lowestMAC(nics []bmv1.NIC) string {
	var lowest bmv1.MACAddress
	for _, nic := range nics {
		if !nic.Internal && (lowest == "" || nic.MAC < lowest) {
			lowest = nic.MAC
		}
	}
	return string(lowest)
}

// kind knows a baseboard by its name, or by its having nothing to reset or boot.
func (s system) kind(systemPath string) bmv1.SystemType {
	switch {
	case strings.Contains(strings.ToLower(path.Base(systemPath)), "baseboard"), s.Actions.Reset.Target == "" && s.Boot == nil:
		return bmv1.SystemBaseboard
	case s.SystemType.is("Virtual"):
		return bmv1.SystemVirtual
	default:
		return bmv1.SystemHost
	}
}

func (s system) power() bmv1.PowerState {
	for _, state := range []bmv1.PowerState{bmv1.PowerStateOn, bmv1.PowerStateOff, bmv1.PowerStatePoweringOn, bmv1.PowerStatePoweringOff} {
		if s.PowerState.is(string(state)) {
			return state
		}
	}
	if s.PowerState.is("Paused") {
		return bmv1.PowerStateOn
	}
	return bmv1.PowerStateUnknown
}

// manager reads the system's BMC. Without a link, it must be the only manager that is one.
func (c *Client) manager(ctx context.Context, s system) (manager, error) {
	if len(s.Links.ManagedBy) > 0 {
		m, _, err := get[manager](ctx, c, s.Links.ManagedBy[0])
		return m, err
	}
	root, err := c.serviceRoot(ctx)
	if err != nil {
		return manager{}, err
	}
	links, err := c.links(ctx, root.Managers)
	if err != nil || len(links) > maxManagers {
		return manager{}, cmp.Or(err, errAbsent)
	}
	var bmcs []manager
	for _, l := range links {
		m, _, err := get[manager](ctx, c, l)
		if err != nil && !isAbsent(err) {
			return manager{}, err
		}
		if len(links) == 1 || m.ManagerType.is("BMC") || strings.EqualFold(path.Base(string(l)), "BMC") {
			bmcs = append(bmcs, m)
		}
	}
	if len(bmcs) != 1 {
		return manager{}, errAbsent
	}
	return bmcs[0], nil
}
