//go:build e2e

package guests_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/demo/guests"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// stallTimeout is well above the five seconds at which Nova counts the bytes.
const stallTimeout = 30 * time.Second

// One guest goes to and fro between two hosts, in another kind of trouble each time.
func TestGuestsInDifficultDrains(t *testing.T) {
	f := start(t, 2)
	first, second := f.rack.Hosts[0], f.rack.Hosts[1]
	guest := f.boot(guests.OnVolume(first))

	t.Log("a copy that makes progress is not aborted, however long it takes")
	eviction := f.drainSlowly(first, guest, func(*hypervisorv1.EvictionSpec) {})
	began, lowest := time.Now(), int64(0)
	f.WaitUntil(eviction, func() error {
		move := eviction.Status.Servers[0]
		if move.Attempts != 1 || move.LastError != "" || move.Attempt == nil {
			return lab.Fatal(fmt.Errorf("its first attempt has ended: %+v", move))
		}
		if progress := move.Attempt.Copy; progress != nil && progress.TimeLeft != nil && time.Since(began) > stallTimeout*3/2 {
			lowest = progress.RemainingBytes
			return nil
		}
		return errors.New("it has not outlasted the stall timeout, with an estimate")
	})
	assert.Positive(t, lowest)
	assert.Less(t, lowest, eviction.Status.Servers[0].Attempt.Copy.StartBytes)
	assert.Contains(t, f.Kubectl("rackyard", "tree", first), "MiB left")
	require.NoError(t, f.rack.SetSpeed(first, guest, guests.Fast))
	f.finish(eviction, guest)
	assert.EqualValues(t, 1, eviction.Status.Servers[0].Attempts)

	t.Log("with forceComplete, a copy that stalls pauses the guest in place of being aborted")
	eviction = f.drainSlowly(second, guest, func(spec *hypervisorv1.EvictionSpec) { spec.ForceComplete, spec.MaxAttempts = true, 1 })
	// Lost packets stall the copy. Those of libvirt's own connection, on another port, still pass.
	blackhole := "to " + f.rack.Machines[first].Address + " ipproto tcp dport 49152-49215 blackhole"
	f.run(second, "ip rule add "+blackhole)
	f.Eventually("Nova has paused the guest", func(context.Context) error {
		if state := strings.TrimSpace(f.run(second, "virsh domstate "+guest.ID)); state != "paused" {
			return errors.New("it is " + state)
		}
		return nil
	})
	f.run(second, "ip rule delete "+blackhole)
	require.NoError(t, f.rack.SetSpeed(second, guest, guests.Fast))
	f.finish(eviction, guest)
	assert.True(t, eviction.Status.Servers[0].Forced)

	t.Log("the tenant deletes the guest in mid-copy")
	eviction = f.drainSlowly(first, guest, func(*hypervisorv1.EvictionSpec) {})
	require.NoError(t, servers.Delete(t.Context(), f.rack.Compute, guest.ID).Err)
	f.WaitUntil(eviction, func() error {
		switch eviction.Status.Phase {
		case hypervisorv1.EvictionSucceeded:
			return nil
		case hypervisorv1.EvictionRunning:
			return errors.New("it runs")
		default:
			return lab.Fatal(errors.New("it has stopped"))
		}
	})
	assert.Equal(t, hypervisorv1.ServerGone, eviction.Status.Servers[0].Outcome)
	assert.Empty(t, strings.TrimSpace(f.run(first, "virsh list --all --uuid")))
}

// drainSlowly returns in the middle of the copy.
func (f *fixture) drainSlowly(host string, guest guests.Guest, adjust func(*hypervisorv1.EvictionSpec)) *hypervisorv1.Eviction {
	f.t.Helper()
	require.NoError(f.t, f.rack.SetSpeed(host, guest, guests.Slow))
	eviction := guests.Eviction(host)
	eviction.Spec.StallTimeout = &metav1.Duration{Duration: stallTimeout}
	adjust(&eviction.Spec)
	f.Create(eviction)
	_, err := f.rack.AwaitCopy(f.t.Context(), host, guest)
	require.NoError(f.t, err)
	return eviction
}

func (f *fixture) finish(eviction *hypervisorv1.Eviction, guest guests.Guest) {
	f.t.Helper()
	f.WaitReady(eviction)
	require.NoError(f.t, f.rack.CheckUndisturbed(f.t.Context(), guest))
	require.NoError(f.t, f.rack.Undrain(f.t.Context(), eviction.Spec.Hypervisor))
}

func TestGuestsHostStaysDrainedWhenLibvirtReturns(t *testing.T) {
	f := start(t, 1)
	host := f.rack.Hosts[0]
	require.NoError(t, f.rack.Adopt(t.Context()))
	disabledBy := func(who string) lab.Probe {
		return func(ctx context.Context) error {
			service, err := f.rack.Cloud.Service(ctx, host)
			if err == nil && (service.Status != "disabled" || !strings.HasPrefix(service.DisabledReason, who)) {
				return fmt.Errorf("it is %s: %q", service.Status, service.DisabledReason)
			}
			return err
		}
	}
	f.run(host, "kill $(cat /run/libvirtd.pid)")
	f.Eventually("Nova has disabled the host by itself", disabledBy("AUTO: "))

	eviction := guests.Eviction(host)
	f.Create(eviction)
	f.Eventually("the drain has put its own mark on the host", disabledBy("rackyard"))
	f.run(host, "libvirtd --listen --daemon")
	f.WaitReady(eviction)
	// Nova connects to libvirt again at its next periodic task, within a minute.
	f.Consistently("the host stays disabled", 70*time.Second, disabledBy("rackyard"))
	require.NoError(t, f.rack.Undrain(t.Context(), host))
}
