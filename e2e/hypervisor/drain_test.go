//go:build e2e

package hypervisor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

func TestHypervisorDrainsRunningPausedAndStoppedServers(t *testing.T) {
	s, ctx := newDrainSite(t, 2, openstack.HostSpec{}), t.Context()
	source, lookalike := s.zone.Hosts[0], s.zone.Hosts[0]+"0"
	require.NoError(t, s.zone.AddHosts(ctx, openstack.HostSpec{Name: lookalike}))
	ids, bystander := s.boot(source, 6), s.boot(lookalike, 1)[0]
	s.becomes(ids[0], "PAUSED", servers.Pause(ctx, s.cloud.Compute, ids[0]).Err)
	s.becomes(ids[1], "SHUTOFF", servers.Stop(ctx, s.cloud.Compute, ids[1]).Err)
	s.WaitReady(&hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: lookalike}})

	unrelated := s.evict("unrelated", hypervisorv1.EvictionSpec{Hypervisor: source + ".elsewhere.test"})
	s.WaitCondition(unrelated, "Ready", metav1.ConditionFalse, hypervisorv1.ReasonHypervisorNotReady)
	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: openstack.NodeName(source), DryRun: true})
	s.waitPhase(eviction, hypervisorv1.EvictionPlanned)
	assert.Equal(t, "0/6", eviction.Status.Progress)
	assert.Equal(t, "enabled", s.serviceStatus(source))
	assert.Empty(t, s.migrationsFrom(source))

	s.Update(eviction, func() { eviction.Spec.DryRun = false })
	s.requireDrained(eviction, source)
	t.Log("\n" + s.Kubectl("get", "evictions"))

	assert.Equal(t, map[string]int{"completed": 5, "confirmed": 1}, s.migrationsFrom(source))
	destinations := map[string]bool{}
	for i, status := range []string{"PAUSED", "SHUTOFF", "ACTIVE", "ACTIVE", "ACTIVE", "ACTIVE"} {
		destinations[s.becomes(ids[i], status, nil).Host] = true
	}
	assert.Len(t, destinations, 2, "the burst is spread")
	assert.Equal(t, lookalike, s.becomes(bystander, "ACTIVE", nil).Host)
	assert.Equal(t, "enabled", s.serviceStatus(lookalike))

	s.Delete(eviction)
	assert.Equal(t, "enabled", s.serviceStatus(source))
}

func TestHypervisorNamesBlockersAndGoesOnWithoutThem(t *testing.T) {
	s, ctx := newDrainSite(t, 2, openstack.HostSpec{}), t.Context()
	source, compute := s.zone.Hosts[0], s.cloud.Compute
	ids, pair := s.boot(source, 5), s.bootGroup("affinity", source, source)
	suspended, rescued, broken, resized, healthy := ids[0], ids[1], ids[2], ids[3], ids[4]
	s.becomes(suspended, "SUSPENDED", servers.Suspend(ctx, compute, suspended).Err)
	s.becomes(rescued, "RESCUE", servers.Rescue(ctx, compute, rescued, servers.RescueOpts{}).Err)
	s.becomes(broken, "ERROR", servers.ResetState(ctx, compute, broken, servers.StateError).Err)
	s.becomes(resized, "VERIFY_RESIZE", servers.Migrate(ctx, compute, resized).Err)

	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: source})
	s.waitPhase(eviction, hypervisorv1.EvictionBlocked)
	t.Log("\n" + s.Kubectl("get", "evictions"))
	assert.Equal(t, map[string]string{
		suspended: hypervisorv1.ReasonServerSuspended, rescued: hypervisorv1.ReasonServerRescued, broken: hypervisorv1.ReasonServerError,
		resized: hypervisorv1.ReasonUnconfirmedResize, pair[0]: hypervisorv1.ReasonHardAffinity, pair[1]: hypervisorv1.ReasonHardAffinity,
		healthy: "",
	}, serverReasons(eviction))
	assert.Equal(t, map[string]int{"completed": 1, "finished": 1}, s.migrationsFrom(source), "nothing hopeless was tried")

	require.NoError(t, errors.Join(
		servers.Resume(ctx, compute, suspended).Err, servers.Unrescue(ctx, compute, rescued).Err,
		servers.ResetState(ctx, compute, broken, servers.StateActive).Err, servers.ConfirmResize(ctx, compute, resized).Err,
		servers.Delete(ctx, compute, pair[0]).Err, servers.Delete(ctx, compute, pair[1]).Err))
	s.requireDrained(eviction, source)
	assert.Equal(t, "7/7", eviction.Status.Progress)
}

func TestHypervisorIsNotEmptyWhileAServerIsArriving(t *testing.T) {
	s := newDrainSite(t, 2, openstack.HostSpec{MigrationTime: 25 * time.Second})
	drained, other := s.zone.Hosts[0], s.zone.Hosts[1]
	id := s.boot(other, 1)[0]
	require.NoError(t, servers.LiveMigrate(t.Context(), s.cloud.Compute, id, servers.LiveMigrateOpts{Host: &drained, BlockMigration: new(true)}).Err)
	s.waitMigrations(other, "running", 1)

	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: drained})
	s.WaitCondition(eviction, "Ready", metav1.ConditionFalse, hypervisorv1.ReasonNotEmpty)
	s.requireDrained(eviction, drained)
	assert.Equal(t, "1/1", eviction.Status.Progress)
	assert.Equal(t, other, s.becomes(id, "ACTIVE", nil).Host)
}

func TestHypervisorDrainsNeverRaceWithinAServerGroup(t *testing.T) {
	s := newDrainSite(t, 3, openstack.HostSpec{MigrationTime: 3 * time.Second})
	sources := s.zone.Hosts[:2]
	members := s.bootGroup("anti-affinity", sources...)
	evictions := []*hypervisorv1.Eviction{
		s.evict("first", hypervisorv1.EvictionSpec{Hypervisor: sources[0]}),
		s.evict("second", hypervisorv1.EvictionSpec{Hypervisor: sources[1]}),
	}
	var phases []hypervisorv1.EvictionPhase
	s.Eventually("one member has taken the only free host", func(context.Context) error {
		phases = nil
		for _, eviction := range evictions {
			s.waitPhase(eviction, hypervisorv1.EvictionSucceeded, hypervisorv1.EvictionBlocked)
			phases = append(phases, eviction.Status.Phase)
		}
		if phases[0] == phases[1] {
			return errors.New("both are " + string(phases[0]))
		}
		return nil
	})

	require.NoError(t, s.zone.AddHosts(t.Context(), openstack.HostSpec{}))
	for i, eviction := range evictions {
		s.requireDrained(eviction, sources[i])
		assert.Zero(t, s.migrationsFrom(sources[i])["failed"], "Nova's late check caught a race")
	}
	assert.NotEqual(t, s.becomes(members[0], "ACTIVE", nil).Host, s.becomes(members[1], "ACTIVE", nil).Host)
}

func TestHypervisorMaintenanceSurvivesAKilledOperator(t *testing.T) {
	s := newDrainSite(t, 2, openstack.HostSpec{MigrationTime: 3 * time.Second})
	source := s.zone.Hosts[0]
	ids := s.boot(source, 6)
	s.becomes(ids[0], "SHUTOFF", servers.Stop(t.Context(), s.cloud.Compute, ids[0]).Err)
	hv := &hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: source}}
	s.WaitReady(hv)

	s.Update(hv, func() { hv.Spec.Maintenance, hv.Spec.MaintenanceReason = hypervisorv1.MaintenanceManual, "new DIMM" })
	s.waitMigrations(source, "queued", 1)
	s.KillOperator("hypervisor")
	s.WaitCondition(hv, "Ready", metav1.ConditionTrue, hypervisorv1.ReasonInMaintenance)
	s.requireDrained(&hypervisorv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "maintenance-" + source}}, source)
	assert.Equal(t, map[string]int{"completed": 5, "confirmed": 1}, s.migrationsFrom(source), "each server moved once")

	s.Update(hv, func() { hv.Spec.Maintenance = "" })
	s.WaitCondition(hv, "Ready", metav1.ConditionTrue, "Succeeded")
	assert.Equal(t, "enabled", s.serviceStatus(source))
}

func TestHypervisorAbortsQueuedMovesWhenItsEvictionIsDeleted(t *testing.T) {
	s := newDrainSite(t, 2, openstack.HostSpec{MigrationTime: 30 * time.Second})
	source := s.zone.Hosts[0]
	ids := s.boot(source, 3)
	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: source})
	s.waitMigrations(source, "running", 1)
	s.waitMigrations(source, "queued", 2)

	s.Delete(eviction)
	assert.Equal(t, map[string]int{"completed": 1, "cancelled": 2}, s.migrationsFrom(source))
	assert.Equal(t, "enabled", s.serviceStatus(source))
	for _, id := range ids {
		s.becomes(id, "ACTIVE", nil)
	}
}

func TestHypervisorAbortsAStalledMoveAndNeedsConsentForDowntime(t *testing.T) {
	s := newDrainSite(t, 2, openstack.HostSpec{MigrationTime: time.Hour})
	source := s.zone.Hosts[0]
	id := s.boot(source, 1)[0]
	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: source, MaxAttempts: 1, StallTimeout: &metav1.Duration{Duration: 25 * time.Second}})
	s.waitPhase(eviction, hypervisorv1.EvictionBlocked)
	assert.Equal(t, hypervisorv1.ReasonMigrationStalled, serverReasons(eviction)[id])
	assert.Equal(t, source, s.becomes(id, "ACTIVE", nil).Host)

	s.Update(eviction, func() { eviction.Spec.AllowDowntime = true })
	s.requireDrained(eviction, source)
	assert.Equal(t, hypervisorv1.MoveStopAndMove, eviction.Status.Servers[0].Method)
	s.becomes(id, "ACTIVE", nil)
}

func TestHypervisorReportsWhatNovaSaysWhenNoHostFits(t *testing.T) {
	s := newDrainSite(t, 1, openstack.HostSpec{})
	id := s.boot(s.zone.Hosts[0], 1)[0]
	eviction := s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: s.zone.Hosts[0]})
	s.waitPhase(eviction, hypervisorv1.EvictionBlocked)
	assert.Equal(t, hypervisorv1.ReasonNoDestination, serverReasons(eviction)[id])
	assert.Contains(t, eviction.Status.Servers[0].LastError, "No valid host")
	assert.Equal(t, map[string]int{"error": 1}, s.migrationsFrom(s.zone.Hosts[0]))
}

func TestHypervisorFleetNamesEachFaultOfAccess(t *testing.T) {
	labtest.OpenStack(t)
	e := labtest.New(t, hypervisorv1.AddToScheme)
	good := openstack.CloudsYAML(e.Lab)
	for reason, tc := range map[string]struct{ cloudsYAML, cloud, region string }{
		meta.ReasonCredentialsRejected:       {cloudsYAML: strings.ReplaceAll(good, "password: "+openstack.Password, "password: wrong")},
		meta.ReasonPermissionDenied:          {cloudsYAML: good, cloud: openstack.Member.Cloud},
		hypervisorv1.ReasonCatalogIncomplete: {cloudsYAML: good, region: "Elsewhere"},
		meta.ReasonUnreachable:               {cloudsYAML: strings.ReplaceAll(good, openstack.AuthURL(e.Lab), "http://127.0.0.1:1/v3")},
	} {
		fleet := discoveringFleet(strings.ToLower(reason))
		if fleet.Spec.Region = tc.region; tc.cloud != "" {
			fleet.Spec.Cloud = tc.cloud
		}
		e.Create(kube.Secret(fleet.Name, map[string]string{"clouds.yaml": tc.cloudsYAML}), fleet)
		e.WaitCondition(fleet, "Ready", metav1.ConditionFalse, reason)
	}
	t.Log("\n" + e.Kubectl("get", "fleets"))
	var found hypervisorv1.HypervisorList
	require.NoError(t, e.Client.List(t.Context(), &found))
	assert.Empty(t, found.Items)
}
