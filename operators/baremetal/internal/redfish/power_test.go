package redfish

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	sim "github.com/rackyard/rackyard/operators/baremetal/internal/redfishsim"
)

var waysOfTasks = [][]sim.Quirk{{sim.Tasks}, {sim.Tasks, sim.OnlyTaskMonitor}, {sim.Tasks, sim.NoTaskMonitor}, {sim.Tasks, sim.TerseTaskMonitor}}

func TestAFailedTaskIsARefusalInTheBMCsWords(t *testing.T) {
	for _, quirks := range waysOfTasks {
		t.Run(fmt.Sprint(quirks), func(t *testing.T) {
			_, c := simulate(t, append(quirks, sim.FailedShutdown)...)
			err := c.SetPower(t.Context(), host, bmc.Shutdown)
			require.ErrorContains(t, err, "The host did not take the request.")
			assert.True(t, bmc.WasRefused(err))
			assert.NoError(t, c.SetPower(t.Context(), host, bmc.ForceOff))
		})
	}
}

func TestForceOnIsTriedWhenOnIsRefused(t *testing.T) {
	b, c := simulate(t, sim.OnlyForceOn)
	b.SetPower(false)
	require.NoError(t, c.SetPower(t.Context(), host, bmc.PowerOn))
	assert.Equal(t, []string{"ForceOn"}, b.Host().Resets)
}
