//go:build e2e

package guests_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/services"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/demo/guests"
)

// The other tests are worth only as much as the witness, so this one harms guests behind its back.
func TestGuestsWitnessCanFail(t *testing.T) {
	f := start(t, 2)
	ctx, host, compute := t.Context(), f.rack.Hosts[0], f.rack.Compute
	booted, err := f.rack.Boot(ctx, guests.OnDisk(host), guests.OnVolume(host))
	require.NoError(t, err)
	require.NoError(t, f.rack.CheckUndisturbed(ctx, booted...))
	rebooted, doubled := booted[0], booted[1]

	t.Log("a hard reboot, after which Nova shows the guest as before")
	require.NoError(t, servers.Reboot(ctx, compute, rebooted.ID, servers.RebootOpts{Type: servers.HardReboot}).Err)
	_, err = f.rack.Cloud.WaitStatus(ctx, rebooted.ID, "ACTIVE")
	require.NoError(t, err)
	require.ErrorContains(t, f.rack.CheckUndisturbed(ctx, rebooted), "it has had 2 boots")
	require.NoError(t, rebooted.Record().Intact())

	t.Log("an evacuation from a host that nobody has fenced")
	service, err := f.rack.Cloud.Service(ctx, host)
	require.NoError(t, err)
	require.NoError(t, services.Update(ctx, compute, service.ID, services.UpdateOpts{ForcedDown: true}).Err)
	f.evacuate(doubled, f.rack.Hosts[1])
	f.Eventually("the witness has heard two copies", func(context.Context) error {
		if doubled.Record().RanTwice == "" {
			return errors.New("it has not")
		}
		return nil
	})
	require.ErrorContains(t, doubled.Record().Intact(), "two copies ran")
}

// evacuate asks Nova directly. gophercloud's call sends a field that these microversions refuse.
func (f *fixture) evacuate(guest guests.Guest, host string) {
	f.t.Helper()
	compute, body := f.rack.Compute, map[string]map[string]string{"evacuate": {"host": host}}
	_, err := compute.Post(f.t.Context(), compute.ServiceURL("servers", guest.ID, "action"), body, nil, //nolint:bodyclose // gophercloud closes it.
		&gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusAccepted}})
	require.NoError(f.t, err)
}
