//go:build e2e

package together

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/bmc"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/component/site"
)

func (f *fixture) bringBack(failover *hypervisorv1.Failover) {
	f.t.Helper()
	f.Update(failover, func() { failover.Spec.Recover = true })
	f.WaitCondition(failover, meta.ReadyCondition, metav1.ConditionTrue, hypervisorv1.ReasonRecovered)
	assert.Equal(f.t, "On", f.machine(failover.Status.Host).Power)
}

func TestFailoverOfAKilledHost(t *testing.T) {
	f := start(t, site.Spec{Servers: []int{4, 0, 0}}, automatic)
	dead := f.site.Hosts[0]
	all, err := f.site.Servers(t.Context())
	require.NoError(t, err)
	want := map[string]string{all[0].ID: "SHUTOFF", all[1].ID: "PAUSED", all[2].ID: "ACTIVE", all[3].ID: "ACTIVE"}
	require.NoError(t, errors.Join(servers.Stop(t.Context(), f.site.Compute, all[0].ID).Err, servers.Pause(t.Context(), f.site.Compute, all[1].ID).Err))
	for id, status := range want {
		_, err := f.cloud.WaitStatus(t.Context(), id, status)
		require.NoError(t, err)
	}

	require.NoError(t, f.site.BMCs[dead].SetPower(t.Context(), false))
	failover := f.awaitFailover()
	f.WaitReady(failover)

	all, err = f.site.Servers(t.Context())
	require.NoError(t, err)
	require.Len(t, all, len(want))
	for _, server := range all {
		assert.NotEqual(t, dead, server.Host)
		assert.Equal(t, want[server.ID], server.Status)
	}
	services, err := f.site.Services(t.Context())
	require.NoError(t, err)
	assert.True(t, services[dead].ForcedDown)
	node := &baremetalv1.BareMetalNode{ObjectMeta: metav1.ObjectMeta{Name: dead}}
	f.Get(node)
	assert.NotNil(t, node.Status.Fence)

	f.bringBack(failover)
	require.NoError(t, f.site.InService(t.Context()))
	f.cloud.Boot(f.site.Zone, 1, openstack.ServerSpec{Host: dead})
}

func TestFailoverOfAHostThatDiesInMidDrain(t *testing.T) {
	const count = 4
	f := start(t, site.Spec{Servers: []int{count, 0, 0}, MigrationTime: 8 * time.Second}, automatic)
	dead := f.site.Hosts[0]
	first, rollout := hypervisor(dead), f.rollout()
	f.Update(first, func() { metav1.SetMetaDataLabel(&first.ObjectMeta, "first", "true") })
	rollout.Spec.Selector.MatchLabels = map[string]string{"first": "true"}
	f.Create(rollout)
	f.Eventually("one server has left, and another is on its way", func(ctx context.Context) error {
		left, err := f.cloud.ServersOn(ctx, dead)
		if len(left) == count || !slices.ContainsFunc(left, func(s servers.Server) bool { return s.Status == "MIGRATING" }) {
			return fmt.Errorf("%d are on the host", len(left))
		}
		return err
	})

	require.NoError(t, f.site.BMCs[dead].SetPower(t.Context(), false))
	failover := f.awaitFailover()
	f.WaitReady(failover)
	require.NoError(t, f.site.Active(count, dead)(t.Context()))
	assert.NotEmpty(t, failover.Status.Servers)
	f.WaitCondition(rollout, meta.StalledCondition, metav1.ConditionTrue, hypervisorv1.ReasonCanaryFailed)
	assert.Equal(t, hypervisorv1.ReasonPreempted, rollout.Status.Hosts[0].Reason)

	t.Log("the migrations that were cut short must not keep any of the hosts from being proven empty later")
	f.bringBack(failover)
	f.Update(rollout, func() {
		rollout.Spec.Selector = metav1.LabelSelector{}
		metav1.SetMetaDataAnnotation(&rollout.ObjectMeta, meta.ReconcileAtAnnotation, "recovered")
	})
	f.awaitRollout(rollout, func() bool { return rollout.Status.Phase == hypervisorv1.RolloutSucceeded })
	assert.NoError(t, f.site.Active(count)(t.Context()))
}

func TestFailoverFencesNothingWhenRabbitMQStops(t *testing.T) {
	f := start(t, site.Spec{Servers: []int{1, 1, 1}}, automatic)
	f.cloud.WithoutBroker(func() {
		f.awaitDown(f.site.Hosts...)
		f.WaitCondition(f.fleet, hypervisorv1.AutomaticFailoverCondition, metav1.ConditionTrue, hypervisorv1.ReasonHostsDown)
		f.Consistently("without a second signal nothing is failed over", 4*grace, func(context.Context) error {
			if failovers := f.failovers(); len(failovers) > 0 {
				return fmt.Errorf("there is Failover %s", failovers[0].Name)
			}
			return nil
		})

		f.Update(f.fleet, func() { f.fleet.Spec.Failover.MaxDownHosts = 2 })
		f.WaitCondition(f.fleet, hypervisorv1.AutomaticFailoverCondition, metav1.ConditionFalse, hypervisorv1.ReasonLatched)

		manual := &hypervisorv1.Failover{ObjectMeta: metav1.ObjectMeta{Name: "hasty"}, Spec: hypervisorv1.FailoverSpec{Hypervisor: f.site.Hosts[0]}}
		f.WaitUntil(f.fleet, func() error {
			if f.fleet.Status.HostsUp > 0 {
				return fmt.Errorf("%d hosts are still up", f.fleet.Status.HostsUp)
			}
			return nil
		})
		f.Create(manual)
		f.WaitCondition(manual, meta.StalledCondition, metav1.ConditionTrue, hypervisorv1.ReasonNoHostUp)
		f.Delete(manual)
	})

	f.Eventually("the hosts are back", f.site.InService)
	f.Get(f.fleet)
	assert.Contains(t, f.fleet.Annotations, hypervisorv1.FailoverLatchAnnotation, "the latch outlasts the outage")
	for _, host := range f.site.Hosts {
		assert.Empty(t, f.machine(host).Resets, host)
	}
	assert.NoError(t, f.site.Active(3)(t.Context()))
}

func TestFailoverEvacuatesNothingWithoutItsBMC(t *testing.T) {
	f := start(t, site.Spec{Servers: []int{2, 0}}, automatic)
	silent := f.site.Hosts[0]
	f.cloud.KillHost(silent)
	f.awaitDown(silent)

	t.Log("the BMC goes away just as a person asks for a failover, so the fence is tried and fails")
	require.NoError(t, f.site.BMCs[silent].SetNetwork(t.Context(), bmc.Down))
	failover := &hypervisorv1.Failover{
		ObjectMeta: metav1.ObjectMeta{Name: "unreachable"},
		Spec:       hypervisorv1.FailoverSpec{Hypervisor: silent, AllowDataLoss: true, StartBefore: new(metav1.NewTime(time.Now().Add(30 * time.Second)))},
	}
	f.Create(failover)
	f.WaitCondition(failover, meta.StalledCondition, metav1.ConditionTrue, "")
	t.Log(failover.Status.Condition(meta.ReadyCondition).Message)

	assert.Equal(t, hypervisorv1.FailoverFailed, failover.Status.Phase)
	assert.Len(t, f.failovers(), 1, "none is created automatically")
	left, err := f.cloud.ServersOn(t.Context(), silent)
	require.NoError(t, err)
	assert.Len(t, left, 2)
	services, err := f.site.Services(t.Context())
	require.NoError(t, err)
	assert.False(t, services[silent].ForcedDown)
	assert.Equal(t, "On", f.machine(silent).Power)
}
