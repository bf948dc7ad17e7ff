//go:build e2e

package guests_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
)

func TestGuestsSmokeTestFailsWithoutItsText(t *testing.T) {
	f := start(t, 1)
	host, fleet := f.rack.Hosts[0], f.rack.Fleet()
	fleet.Spec.SmokeTest = &hypervisorv1.SmokeTest{
		Image: openstack.Image, Flavor: openstack.GuestFlavor, ConsoleText: "login:", Timeout: &metav1.Duration{Duration: time.Minute},
	}
	hv := &hypervisorv1.Hypervisor{
		ObjectMeta: metav1.ObjectMeta{Name: host}, Spec: hypervisorv1.HypervisorSpec{FleetRef: meta.LocalObjectReference{Name: fleet.Name}},
	}
	f.Create(f.rack.Secret(), fleet, hv)

	f.WaitCondition(hv, meta.StalledCondition, metav1.ConditionTrue, hypervisorv1.ReasonOnboardingFailed)
	assert.Contains(t, hv.Status.SmokeTest.Message, "login:")
	service, err := f.rack.Cloud.Service(t.Context(), host)
	require.NoError(t, err)
	assert.Equal(t, "disabled", service.Status)
}
