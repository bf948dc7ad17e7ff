package eviction

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

func TestAssess(t *testing.T) {
	now := time.Now()
	const live, cold = hypervisorv1.MoveLive, hypervisorv1.MoveCold
	active := &nova.Server{Status: nova.StatusActive}
	encrypted := nova.Flavor{ExtraSpecs: map[string]string{"hw:mem_encryption": "True"}}
	exhausted := hypervisorv1.ServerMove{Method: live, Attempts: 2}

	type result struct {
		outcome  hypervisorv1.ServerOutcome
		reason   string
		method   hypervisorv1.MoveMethod
		attempts int32
	}
	for name, tc := range map[string]struct {
		entry   hypervisorv1.ServerMove
		stage   move.Stage
		seen    move.Observation
		consent bool
		want    result
	}{
		"consent is not used while live migration may work": {
			seen: move.Observation{Server: active}, consent: true, want: result{outcome: "Pending", method: live},
		},
		"an encrypted server needs consent": {
			seen: move.Observation{Server: &nova.Server{Status: nova.StatusActive, Flavor: encrypted}}, want: result{outcome: "Blocked", reason: "NeedsDowntime"},
		},
		"and moves with it": {
			seen: move.Observation{Server: &nova.Server{Status: nova.StatusActive, Flavor: encrypted}}, consent: true, want: result{outcome: "Pending", method: "StopAndMove"},
		},
		"a paused server is never stopped": {
			entry: exhausted, seen: move.Observation{Server: &nova.Server{Status: nova.StatusPaused}}, consent: true, want: result{"Failed", "MigrationFailed", live, 2},
		},
		"a server that its owner stopped starts afresh": {
			entry: exhausted, seen: move.Observation{Server: &nova.Server{Status: nova.StatusShutoff}}, want: result{outcome: "Pending", method: cold},
		},
		"a server that stays busy becomes a blocker": {
			seen: move.Observation{Server: &nova.Server{Status: nova.StatusActive, TaskState: "deleting"}}, want: result{outcome: "Blocked", reason: "ServerBusy"},
		},
		"an unknown state is a blocker": {
			seen: move.Observation{Server: &nova.Server{Status: nova.StatusUnknown}}, want: result{outcome: "Blocked", reason: "UnsupportedState"},
		},
		"a server that arrived has moved": {
			stage: move.Arrived, seen: move.Observation{Server: active}, want: result{outcome: "Moved"},
		},
		"unless someone else's resize can bring it back": {
			stage: move.Arrived, seen: move.Observation{Server: active, Record: &nova.Migration{Type: nova.TypeResize, Status: "finished"}},
			want: result{outcome: "Blocked", reason: "UnconfirmedResize"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rules{Rules: move.Rules{Now: now, StallTimeout: time.Hour}, maxAttempts: 2, allowDowntime: tc.consent}
			r.assess(&tc.entry, cmp.Or(tc.stage, move.AtSource), tc.seen)
			assert.Equal(t, tc.want, result{tc.entry.Outcome, tc.entry.Reason, tc.entry.Method, tc.entry.Attempts})
		})
	}
}
