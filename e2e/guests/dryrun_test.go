//go:build e2e

package guests_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/demo/guests"
)

// The lab has no such devices and keys, so the test writes them into OpenStack's databases. The operator reads them through the real APIs.
func TestGuestsDryRunNamesWhatCannotMove(t *testing.T) {
	f := start(t, 2)
	host := f.rack.Hosts[0]
	booted, err := f.rack.Boot(t.Context(), guests.OnDisk(host), guests.OnDisk(host), guests.OnDisk(host), guests.OnVolume(host))
	require.NoError(t, err)
	plain, sriov, vtpm, encrypted := booted[0], booted[1], booted[2], booted[3]
	volume := "cinder.volumes SET encryption_key_id = %s WHERE id IN (SELECT volume_id FROM nova.block_device_mapping WHERE instance_uuid = '" + encrypted.ID + "')"
	f.sql("UPDATE neutron.ml2_port_bindings SET vnic_type = 'direct' WHERE port_id IN (SELECT id FROM neutron.ports WHERE device_id = '" + sriov.ID + "')")
	f.sql("INSERT INTO nova.instance_system_metadata (instance_uuid, `key`, value, deleted) VALUES ('" + vtpm.ID + "', 'image_hw_tpm_version', '2.0', 0)")
	f.sql("UPDATE " + fmt.Sprintf(volume, "UUID()"))
	t.Cleanup(func() { f.sql("UPDATE " + fmt.Sprintf(volume, "NULL")) })

	eviction := guests.Eviction(host)
	eviction.Spec.DryRun = true
	f.Create(eviction)
	f.WaitUntil(eviction, func() error {
		if eviction.Status.Phase != hypervisorv1.EvictionPlanned {
			return errors.New("it has no plan")
		}
		return nil
	})
	reasons := map[string]string{}
	for _, move := range eviction.Status.Servers {
		reasons[move.Name] = move.Reason
		t.Log(move.Name, move.Outcome, move.Message)
	}
	assert.Equal(t, map[string]string{
		plain.Name: "", sriov.Name: hypervisorv1.ReasonNeedsDowntime,
		vtpm.Name: hypervisorv1.ReasonNeedsTenantKey, encrypted.Name: hypervisorv1.ReasonNeedsTenantKey,
	}, reasons)
	assert.Empty(t, eviction.Status.Unchecked)
}
