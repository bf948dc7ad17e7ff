//go:build e2e

package guests_test

import (
	"context"
	"io/fs"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/demo/guests"
)

func TestGuestsAreNotErasedByARecovery(t *testing.T) {
	f := start(t, 2)
	ctx, host := t.Context(), f.rack.Hosts[0]
	guest := f.boot(guests.OnDisk(host))
	require.NoError(t, f.rack.BMCs[host].SetPower(ctx, false))
	failover := &hypervisorv1.Failover{ObjectMeta: metav1.ObjectMeta{Name: host}, Spec: hypervisorv1.FailoverSpec{Hypervisor: host}}
	f.Create(failover)
	f.WaitCondition(failover, meta.StalledCondition, metav1.ConditionTrue, hypervisorv1.ReasonBlocked)
	require.Equal(t, hypervisorv1.ReasonNeedsDataLoss, failover.Status.Servers[0].Reason)

	t.Log("an administrator evacuates the guest by hand, the conductor loses the request, and the administrator resets the guest")
	require.NoError(t, f.Lab.Stop(ctx, "nova-scheduler"))
	t.Cleanup(func() { assert.NoError(t, f.Lab.Start(context.WithoutCancel(ctx), "nova-scheduler")) })
	// Nova erases the disks only if the record names a host, which it can ask whether they are shared.
	f.evacuate(guest, f.rack.Hosts[1])
	require.NoError(t, f.Lab.Kill(ctx, "nova-conductor"))
	require.NoError(t, f.Lab.Start(ctx, "nova-conductor"))
	require.NoError(t, f.Lab.Start(ctx, "nova-scheduler"))
	records, err := f.rack.Cloud.MigrationsFrom(ctx, host)
	require.NoError(t, err)
	require.Equal(t, map[string]int{"accepted": 1}, records)
	require.NoError(t, servers.ResetState(ctx, f.rack.Compute, guest.ID, servers.StateError).Err)

	f.Update(failover, func() { failover.Spec.Recover = true })
	f.WaitCondition(failover, meta.ReadyCondition, metav1.ConditionFalse, hypervisorv1.ReasonUnsafeRecovery)
	assert.Contains(t, failover.Status.Condition(meta.ReadyCondition).Message, guest.Name)
	machine, err := f.rack.BMCs[host].Server(ctx)
	require.NoError(t, err)
	assert.Equal(t, "Off", machine.Power)
	disk := "/var/lib/nova/instances/" + guest.ID + "/disk"
	_, err = f.rack.Machines[host].ReadFile(disk)
	require.NoError(t, err)

	t.Log("the danger is real: with consent the host starts, and erases the only copy")
	f.Kubectl("rackyard", "failover", host, "--recover", "--allow-erase", guest.ID, "--yes")
	_, err = f.rack.Machines[host].ReadFile(disk)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
