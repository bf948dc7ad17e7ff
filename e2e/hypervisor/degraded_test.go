//go:build e2e

package hypervisor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Not parallel, because every client of Nova would meet the dead cell.
func TestHypervisorDrainsWhileAnotherCellIsDown(t *testing.T) {
	s := newDrainSite(t, 2, openstack.HostSpec{})
	host, fleet := s.zone.Hosts[0], discoveringFleet("lab")
	s.boot(host, 2)

	t.Cleanup(func() { assert.NoError(t, s.cloud.RemoveDeadCell(context.WithoutCancel(t.Context()))) })
	require.NoError(t, s.cloud.AddDeadCell(t.Context(), "lost-c1"))
	s.WaitCondition(fleet, hypervisorv1.DegradedCondition, metav1.ConditionTrue, hypervisorv1.ReasonCellDown)
	assert.Contains(t, fleet.Status.Condition(hypervisorv1.DegradedCondition).Message, "lost-c1")

	s.requireDrained(s.evict("drain", hypervisorv1.EvictionSpec{Hypervisor: host, Reason: "test"}), host)
}

func TestHypervisorNamesAMissingRole(t *testing.T) {
	t.Parallel()
	s := newDrainSite(t, 0, openstack.HostSpec{})
	if s.Lab.OpenStack == lab.Zed {
		t.Skip("Zed needs no role but admin")
	}
	fleet := discoveringFleet("lab")
	s.Update(fleet, func() { fleet.Spec.Cloud = openstack.Admin.Cloud })
	s.WaitCondition(fleet, hypervisorv1.DegradedCondition, metav1.ConditionTrue, hypervisorv1.ReasonRoleMissing)
	assert.Contains(t, fleet.Status.Condition(hypervisorv1.DegradedCondition).Message, "service")

	s.Update(fleet, func() { fleet.Spec.Cloud = openstack.Operator.Cloud })
	s.WaitReady(fleet)
	assert.Nil(t, fleet.Status.Condition(hypervisorv1.DegradedCondition))
}
