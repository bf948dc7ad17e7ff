//go:build e2e

package lab_test

import (
	"context"
	"errors"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

func TestLabHostsKeepTheirGuestsTruthfully(t *testing.T) {
	ctx := t.Context()
	cloud := labtest.OpenStack(t)
	zone := cloud.NewZone(2, openstack.HostSpec{})
	source, target := zone.Hosts[0], zone.Hosts[1]
	ids := cloud.Boot(zone, 2, openstack.ServerSpec{Host: source})
	paused, stopped := ids[0], ids[1]
	require.NoError(t, servers.Pause(ctx, cloud.Compute, paused).Err)
	require.NoError(t, servers.Stop(ctx, cloud.Compute, stopped).Err)
	expect := func(id, status string, power servers.PowerState, host string) {
		t.Helper()
		server, err := cloud.WaitStatus(ctx, id, status)
		require.NoError(t, err)
		assert.Equal(t, power, server.PowerState)
		assert.Equal(t, host, server.Host)
		assert.Equal(t, openstack.NodeName(host), server.HypervisorHostname)
	}
	expect(paused, "PAUSED", servers.PAUSED, source)
	expect(stopped, "SHUTOFF", servers.SHUTDOWN, source)

	off := openstack.PowerCommand(labtest.Lab(t), source, false)
	_, err := labtest.Lab(t).Exec(ctx, off[0], off[1:]...)
	require.NoError(t, err)
	assert.False(t, openstack.HostRunning(labtest.Lab(t), source))
	require.NoError(t, cloud.StartHost(ctx, source))
	expect(stopped, "SHUTOFF", servers.SHUTDOWN, source)

	migration := map[string]map[string]string{"os-migrateLive": {"host": target, "block_migration": "auto"}}
	_, err = cloud.Compute.Post(ctx, cloud.Compute.ServiceURL("servers", paused, "action"), migration, nil, nil)
	require.NoError(t, err)
	expect(paused, "PAUSED", servers.PAUSED, target)

	inZone, err := zone.Servers(ctx)
	require.NoError(t, err)
	assert.Len(t, inZone, 2)
	require.NoError(t, cloud.RemoveZone(ctx, zone.Name))
	_, err = cloud.Service(ctx, source)
	assert.ErrorIs(t, err, openstack.ErrNoService)
}

func TestLabCloudOutlivesItsBroker(t *testing.T) {
	cloud := labtest.OpenStack(t)
	zone := cloud.NewZone(1, openstack.HostSpec{})

	cloud.WithoutBroker(func() {
		require.NoError(t, lab.Poll(t.Context(), kube.Timeout, func(ctx context.Context) error {
			service, err := cloud.Service(ctx, zone.Hosts[0])
			if err == nil && service.State != "down" {
				return errors.New("the host is still up")
			}
			return err
		}))
	})

	group, err := zone.AddServerGroup(t.Context(), "anti-affinity")
	require.NoError(t, err)
	cloud.Boot(zone, 1, openstack.ServerSpec{Group: group})
}
