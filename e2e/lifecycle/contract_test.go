//go:build e2e

package lifecycle_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

// TestHypervisorContract points the suite that `make test` runs on the Nova simulator at real Nova.
func TestHypervisorContract(t *testing.T) {
	t.Parallel()
	cloud, l := labtest.OpenStack(t), labtest.Lab(t)
	zone := cloud.NewZone(0, openstack.HostSpec{})
	for _, suffix := range []string{"-c1", "-c10", "-c2"} {
		// Slow enough that the suite can look at a migration, and queue another behind it.
		require.NoError(t, zone.AddHosts(t.Context(), openstack.HostSpec{Name: zone.Name + suffix, MigrationTime: 20 * time.Second}))
	}

	type login struct {
		CloudsYAML []byte
		Cloud      string
	}
	clouds := []byte(openstack.CloudsYAML(l))
	target, err := json.Marshal(struct {
		Admin, Member       login
		Zone, Image, Flavor string
		Hosts, Compute      []string
	}{
		Admin: login{clouds, openstack.Admin.Cloud}, Member: login{clouds, openstack.Member.Cloud},
		Zone: zone.Name, Image: openstack.Image, Flavor: openstack.Flavor,
		Hosts: zone.Hosts, Compute: []string{l.Binary("lab"), "compute"},
	})
	require.NoError(t, err)

	suite := l.Command(t.Context(), "go", "test", "-v", "-count=1", "-timeout=40m", "-run=^TestContract$", "./operators/hypervisor/internal/nova")
	suite.Env = append(suite.Env, "RACKYARD_CONTRACT_TARGET="+string(target))
	suite.Stdout, suite.Stderr = t.Output(), t.Output()
	require.NoError(t, suite.Run())

	_, err = cloud.Service(t.Context(), zone.Hosts[1])
	require.ErrorIs(t, err, openstack.ErrNoService, "the suite's last step deletes this service, so it did not run here")
}
