package cloud

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// Nova lists no hypervisors while any cell is down, and no server groups if one has a member there.
// A reading then takes them from the one before. This file is for an operator that has had none.

// recall returns what a Fleet's Hypervisors last showed of their hosts.
func recall(ctx context.Context, cache client.Reader, fleet client.ObjectKey) (*Snapshot, error) {
	var list hypervisorv1.HypervisorList
	if err := cache.List(ctx, &list, client.InNamespace(fleet.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Hypervisors: %w", err)
	}
	known := &Snapshot{Hosts: map[string]*Host{}, groupsUnknown: true}
	for i := range list.Items {
		if hv := &list.Items[i]; hv.Spec.FleetRef.Name == fleet.Name && hv.Status.State != "" {
			known.Hosts[hv.Status.Host] = recalledHost(&hv.Status)
		}
	}
	return known, nil
}

func recalledHost(status *hypervisorv1.HypervisorStatus) *Host {
	return &Host{
		HypervisorID: status.HypervisorID, Hostname: status.HypervisorHostname,
		Service: nova.Service{
			ID: status.ServiceID, Host: status.Host, Zone: status.Zone,
			Enabled: ptr.Deref(status.Enabled, false), DisabledReason: status.DisabledReason,
			Up: status.State == hypervisorv1.HostUp, ForcedDown: status.State == hypervisorv1.HostForcedDown,
		},
	}
}

// oneGroup stands in for groups that were never seen. Servers then move one at a time, so that
// Nova's scheduler, which knows their real groups, never judges two members at once.
func oneGroup(servers map[string]*nova.Server) []nova.ServerGroup {
	return []nova.ServerGroup{{ID: "unlisted", Name: "unlisted", Members: slices.Sorted(maps.Keys(servers))}}
}
