//go:build e2e

package hypervisor_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/placement/v1/resourceproviders"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

// drainSite is a zone of the real Nova, and a Fleet that discovers it.
type drainSite struct {
	*labtest.Env

	t     *testing.T
	cloud *labtest.Cloud
	zone  *openstack.Zone
}

func newDrainSite(t *testing.T, hosts int, spec openstack.HostSpec) *drainSite {
	t.Helper()
	s := &drainSite{t: t, cloud: labtest.OpenStack(t)}
	s.cloud.EndDemo()
	s.zone = s.cloud.NewZone(hosts, spec)
	s.Env = labtest.New(t, hypervisorv1.AddToScheme)
	fleet := discoveringFleet("lab")
	s.Create(s.cloud.Secret("lab"), fleet)
	s.WaitReady(fleet)
	return s
}

func discoveringFleet(name string) *hypervisorv1.Fleet {
	return &hypervisorv1.Fleet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hypervisorv1.FleetSpec{
		CredentialsRef: meta.LocalObjectReference{Name: name}, Cloud: openstack.Operator.Cloud,
		Discover: true, PollInterval: &metav1.Duration{Duration: 15 * time.Second},
	}}
}

func (s *drainSite) boot(host string, count int) []string {
	s.t.Helper()
	return s.cloud.Boot(s.zone, count, openstack.ServerSpec{Host: host})
}

func (s *drainSite) bootGroup(policy string, hosts ...string) (ids []string) {
	s.t.Helper()
	group, err := s.zone.AddServerGroup(s.t.Context(), policy)
	require.NoError(s.t, err)
	for _, host := range hosts {
		ids = append(ids, s.cloud.Boot(s.zone, 1, openstack.ServerSpec{Host: host, Group: group})...)
	}
	return ids
}

// becomes requires that a request succeeded, and waits for the status that it leads to.
func (s *drainSite) becomes(id, status string, requestErr error) *servers.Server {
	s.t.Helper()
	require.NoError(s.t, requestErr)
	server, err := s.cloud.WaitStatus(s.t.Context(), id, status)
	require.NoError(s.t, err)
	return server
}

func (s *drainSite) evict(name string, spec hypervisorv1.EvictionSpec) *hypervisorv1.Eviction {
	s.t.Helper()
	eviction := &hypervisorv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	s.Create(eviction)
	return eviction
}

func (s *drainSite) waitPhase(eviction *hypervisorv1.Eviction, phases ...hypervisorv1.EvictionPhase) {
	s.t.Helper()
	s.WaitUntil(eviction, func() error {
		if !slices.Contains(phases, eviction.Status.Phase) {
			return fmt.Errorf("it is %s, not %s: %+v", eviction.Status.Phase, phases, eviction.Status.Servers)
		}
		return nil
	})
}

// requireDrained asks Nova and Placement, right after the Eviction has reported success.
func (s *drainSite) requireDrained(eviction *hypervisorv1.Eviction, host string) {
	s.t.Helper()
	s.WaitReady(eviction)
	left, err := s.cloud.ServersOn(s.t.Context(), host)
	require.NoError(s.t, err)
	assert.Empty(s.t, left)
	held, err := resourceproviders.GetAllocations(s.t.Context(), s.cloud.Placement, eviction.Status.HypervisorID).Extract()
	require.NoError(s.t, err)
	assert.Empty(s.t, held.Allocations)
	assert.Equal(s.t, "disabled", s.serviceStatus(host))
}

func (s *drainSite) serviceStatus(host string) string {
	s.t.Helper()
	service, err := s.cloud.Service(s.t.Context(), host)
	require.NoError(s.t, err)
	return service.Status
}

// migrationsFrom counts Nova's records by status.
func (s *drainSite) migrationsFrom(host string) map[string]int {
	s.t.Helper()
	counts, err := s.cloud.MigrationsFrom(s.t.Context(), host)
	require.NoError(s.t, err)
	return counts
}

func (s *drainSite) waitMigrations(host, status string, atLeast int) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("%d migrations are %s", atLeast, status), func(context.Context) error {
		if counts := s.migrationsFrom(host); counts[status] < atLeast {
			return fmt.Errorf("the records are %v", counts)
		}
		return nil
	})
}

func serverReasons(eviction *hypervisorv1.Eviction) map[string]string {
	reasons := map[string]string{}
	for _, move := range eviction.Status.Servers {
		reasons[move.ID] = move.Reason
	}
	return reasons
}
