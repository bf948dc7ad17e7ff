//go:build e2e

package lifecycle_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/stretchr/testify/assert"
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
		Admin, Member, Application login
		Zone, Image, Flavor        string
		Hosts, Compute             []string
	}{
		Admin: login{clouds, openstack.Admin.Cloud}, Member: login{clouds, openstack.Member.Cloud},
		Application: login{CloudsYAML: applicationCredential(t, cloud)},
		Zone:        zone.Name, Image: openstack.Image, Flavor: openstack.Flavor,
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

// applicationCredential gives the administrator one for the length of the test, and returns its clouds.yaml.
func applicationCredential(t *testing.T, cloud *labtest.Cloud) []byte {
	user, err := tokens.Get(t.Context(), cloud.Identity, cloud.Identity.Token()).ExtractUser()
	require.NoError(t, err)
	options := applicationcredentials.CreateOpts{Name: labtest.UniqueName(t)}
	credential, err := applicationcredentials.Create(t.Context(), cloud.Identity, user.ID, options).Extract()
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, applicationcredentials.Delete(context.WithoutCancel(t.Context()), cloud.Identity, user.ID, credential.ID).Err)
	})
	return fmt.Appendf(nil, "clouds: {lab: {auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}}}",
		cloud.Identity.Endpoint, credential.ID, credential.Secret)
}
