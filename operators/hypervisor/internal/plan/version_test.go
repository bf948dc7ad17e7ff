package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

func TestLiveMovesGoToNoOlderHypervisor(t *testing.T) {
	tooOld := &plan.Blocker{OlderFits: true, Message: "no other host can take it: 2 with an older hypervisor"}
	for name, tc := range map[string]struct {
		mode plan.Mode
		// small is the version of a host that would otherwise be the second choice.
		small int
		want  plan.Move
	}{
		"a cold move goes anywhere":            {plan.Offline, 9, plan.Move{Destination: "large"}},
		"a live one to the same version":       {plan.Live, 9, plan.Move{Destination: "small"}},
		"or to a newer one":                    {plan.Live, 10, plan.Move{Destination: "small"}},
		"or to one that is not known":          {plan.Live, 0, plan.Move{Destination: "small"}},
		"and else nowhere":                     {plan.Live, 8, plan.Move{Blocker: tooOld}},
		"a restart is avoided where it can be": {plan.LiveOrRestart, 9, plan.Move{Destination: "small"}},
		"and planned where it cannot":          {plan.LiveOrRestart, 8, plan.Move{Destination: "large", Restart: true}},
	} {
		t.Run(name, func(t *testing.T) {
			planner := plan.New(plan.Cloud{
				Hosts: []plan.Host{
					{Name: "source", HypervisorVersion: 9},
					{Name: "large", HypervisorVersion: 8, Available: true, Free: plan.Resources{MemoryMiB: 2}},
					{Name: "small", HypervisorVersion: tc.small, Available: true, Free: plan.Resources{MemoryMiB: 1}},
				},
				Servers: []plan.Server{{ID: "s", Host: "source"}},
			})
			tc.want.Server = "s"
			assert.Equal(t, []plan.Move{tc.want}, planner.Drain("source", plan.Options{Modes: map[string]plan.Mode{"s": tc.mode}}))
		})
	}
}
