package plugin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

func TestFailoverGivesConsentServerByServer(t *testing.T) {
	const first, second = "0b6c2f0e-52a1-4c55-9f0c-7d1f6e3a9b01", "0b6c2f0e-52a1-4c55-9f0c-7d1f6e3a9b02"
	s := newShell(t)
	s.givenHypervisor("c1", "c1.example.test")
	answer(s, func(*hypervisorv1.Failover) error { return nil })
	assert.Contains(t, s.run(2, "failover", "c1", "--cleaned-up", first, "--yes").errOut, "has no Failover")
	s.run(0, "failover", "c1", "--yes")

	assert.Contains(t, s.run(5, "failover", "c1", "--cleaned-up", first).errOut, "A copy of "+first)
	assert.Contains(t, s.run(5, "failover", "c1", "--recover", "--allow-erase", first).errOut, "will erase "+first)
	s.run(2, "failover", "c1", "--allow-erase", "web-1", "--yes")
	s.run(0, "failover", "c1", "--cleaned-up", first, "--yes")
	s.run(0, "failover", "c1", "--cleaned-up", first) // Nothing new is asked for, so nothing needs confirming.
	s.run(0, "failover", "c1", "--cleaned-up", second+","+second, "--allow-erase", second, "--yes")

	var failovers hypervisorv1.FailoverList
	s.items(&failovers)
	require.Len(t, failovers.Items, 1)
	assert.Equal(t, &hypervisorv1.FailoverConsent{CleanedUp: []string{first, second}, Erase: []string{second}}, failovers.Items[0].Spec.Consent)
}
