//go:build e2e

package guests_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These are the demo's scenarios. Each has the assertions that it narrates.

func TestGuestsPrintTheSmokeTestsText(t *testing.T) {
	require.NoError(t, start(t, 1).rack.Onboard(t.Context()))
}

func TestGuestsOutliveADrain(t *testing.T) {
	require.NoError(t, start(t, 2).rack.Drain(t.Context()))
}

func TestGuestsOutliveARollout(t *testing.T) {
	require.NoError(t, start(t, 3).rack.RollOut(t.Context()))
}

func TestGuestsComeBackAfterAPowerCut(t *testing.T) {
	require.NoError(t, start(t, 2).rack.CutPower(t.Context()))
}

func TestGuestsRunOnceWhenTheSourceDies(t *testing.T) {
	require.NoError(t, start(t, 3).rack.KillSource(t.Context()))
}

func TestGuestsRunOnceWhenTheDestinationDies(t *testing.T) {
	require.NoError(t, start(t, 3).rack.KillDestination(t.Context()))
}
