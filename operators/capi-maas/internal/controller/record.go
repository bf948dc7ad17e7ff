package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/publish"
	"github.com/rackyard/rackyard/pkg/driver"
)

// Both reconcilers write the record, each under its lock and from live reads, so that neither
// can put back an address that the other has just detached.

// keepRecord makes the cluster's record, if it has one, hold the control plane's addresses. It
// returns the servers that have no address to publish.
func (s *session) keepRecord(ctx context.Context, c *maasv1.MaasCluster) (unmatched []string, err error) {
	if holdOf(c) == publish.None {
		c.Status.Network = maasv1.Network{}
		return nil, nil
	}
	name := publish.Name(c)
	defer s.lockRecord(name)()

	record, err := s.readRecord(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.requireRight(ctx, c, record); err != nil {
		if isRecordInUse(err) {
			c.Status.Network = maasv1.Network{}
		}
		return nil, err
	}
	if err := driver.Patch(ctx, func() { claimRecord(c) }); err != nil {
		return nil, err
	}
	kept := cmp.Or(record, &maas.Record{})
	addresses, unmatched, err := s.wantedAddresses(ctx, c, kept.Addresses)
	if err != nil {
		return nil, err
	}
	if record == nil || !slices.Equal(record.Addresses, addresses) {
		if *kept, err = s.writeRecord(ctx, c, record, addresses); err != nil {
			return nil, err
		}
	}
	s.seen.Records = map[string]maas.Record{name: *kept}
	c.Status.Network = maasv1.Network{DNSName: name, Addresses: addresses}
	return unmatched, nil
}

// detach takes out of the record every server that is on its way back to MAAS. A record that
// still linked to one would resolve to its next tenant.
func (s *session) detach(ctx context.Context, c *maasv1.MaasCluster) error {
	if holdOf(c) <= publish.Copied {
		return nil
	}
	defer s.lockRecord(publish.Name(c))()

	record, err := s.ownRecord(ctx, c)
	if err != nil || record == nil {
		return err
	}
	addresses, _, err := s.wantedAddresses(ctx, c, record.Addresses)
	s.seen.Servers = nil // Those are the cluster's to watch.
	if err == nil && !slices.Equal(record.Addresses, addresses) {
		_, err = s.writeRecord(ctx, c, record, addresses)
	}
	return err
}

func (s *session) lockRecord(name string) (unlock func()) {
	s.records.LockKey(name)
	return func() { _ = s.records.UnlockKey(name) } // It never fails.
}

func (s *session) readRecord(ctx context.Context, name string) (*maas.Record, error) {
	record, err := s.api.Record(ctx, name)
	if errors.Is(err, maas.ErrNotFound) {
		_, domain, _ := strings.Cut(name, ".")
		return nil, s.refused(maasv1.ReasonUnknownDomain, "MAAS has no DNS domain %q: create it there, or correct spec.dnsDomain", domain)
	}
	return record, wrap(err, "reading DNS records")
}

func (s *session) writeRecord(ctx context.Context, c *maasv1.MaasCluster, existing *maas.Record, addresses []string) (record maas.Record, err error) {
	name := publish.Name(c)
	if crd, err := s.uninstalled(ctx, c); err != nil {
		return record, err
	} else if crd != "" { // The machines that are going still run.
		return record, s.refused(maasv1.ReasonUninstalling, "The CRD %s is being deleted, so the DNS record %s is left as it is", crd, name)
	}
	if existing == nil {
		record, err = s.api.CreateRecord(ctx, name, addresses)
	} else {
		record, err = s.api.SetAddresses(ctx, existing.ID, addresses)
	}
	if errors.Is(err, maas.ErrForbidden) {
		return record, s.refused(meta.ReasonPermissionDenied, "Only a MAAS administrator may write the DNS record %s: put an administrator's key into Secret %s, "+
			"or make the cluster anew with spec.controlPlaneEndpoint instead of spec.dnsDomain", name, s.secret)
	}
	return record, wrap(err, "writing the DNS record %s", name)
}

func (s *session) wantedAddresses(ctx context.Context, c *maasv1.MaasCluster, current []string) (addresses, unmatched []string, err error) {
	machines, servers, err := s.controlPlane(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if len(machines) == 0 {
		// A restore may not have reached them yet. Machines that are deleted detach themselves.
		return slices.DeleteFunc(slices.Clone(current), func(address string) bool { return address == "" }), nil, nil
	}
	members, err := s.members(ctx, machines, servers)
	if err != nil {
		return nil, nil, err
	}
	subnet, _ := netip.ParsePrefix(c.Spec.APIServerSubnet) // The CRD admits only a CIDR or nothing.
	selector := publish.Selector{Subnet: subnet, Interface: strings.TrimSpace(c.Spec.APIServerInterfaceName)}
	addresses, unmatched = publish.Addresses(members, selector, current)
	return addresses, unmatched, nil
}

func serverID(m *maasv1.MaasMachine) string { return cmp.Or(claim.Of(m).Published, m.Status.SystemID) }

// controlPlane asks MAAS for the machines' servers, since their status may have been lost.
func (s *session) controlPlane(ctx context.Context, c *maasv1.MaasCluster) ([]maasv1.MaasMachine, map[string]maas.Server, error) {
	var machines maasv1.MaasMachineList
	err := s.live.List(ctx, &machines, client.InNamespace(c.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName(c)}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	if err != nil {
		return nil, nil, err
	}
	ids := map[string]bool{}
	for i := range machines.Items {
		ids[serverID(&machines.Items[i])] = true
	}
	delete(ids, "")
	servers, err := s.api.Servers(ctx, slices.Sorted(maps.Keys(ids)))
	if err != nil {
		return nil, nil, fmt.Errorf("listing the control plane's servers: %w", err)
	}
	for id := range ids {
		// Absence from a listing is no proof that a server has gone.
		if _, listed := servers[id]; !listed {
			if servers[id], err = s.api.Server(ctx, id); err != nil && !errors.Is(err, maas.ErrNotFound) {
				return nil, nil, fmt.Errorf("reading server %s: %w", id, err)
			}
		}
		s.sawServer(id, servers[id])
	}
	return machines.Items, servers, nil
}

func (s *session) members(ctx context.Context, machines []maasv1.MaasMachine, servers map[string]maas.Server) ([]publish.Member, error) {
	var members []publish.Member
	for i := range machines {
		m := &machines[i]
		if server := servers[serverID(m)]; m.DeletionTimestamp.IsZero() && claim.Of(m).Keeps(server) {
			owner, err := util.GetOwnerMachine(ctx, s.client, m.ObjectMeta)
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			members = append(members, publish.Member{
				Server: server, Draining: owner != nil && !owner.DeletionTimestamp.IsZero(), Unmarked: server.Annotations[claim.TokenKey] == "",
			})
		}
	}
	return members, nil
}
