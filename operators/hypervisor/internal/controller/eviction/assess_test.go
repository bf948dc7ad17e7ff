package eviction

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

func TestAssess(t *testing.T) {
	now := time.Now()
	const live, cold = hypervisorv1.MoveLive, hypervisorv1.MoveCold
	moving := func(method hypervisorv1.MoveMethod, step string, age time.Duration, reason string) hypervisorv1.ServerMove {
		return hypervisorv1.ServerMove{
			Outcome: hypervisorv1.ServerMoving, Method: method, Attempts: 1, Reason: reason,
			Attempt: &hypervisorv1.MoveAttempt{AfterMigration: 7, Step: step, LastProgressTime: metav1.NewTime(now.Add(-age))},
		}
	}
	record := func(id int, kind, status string) *nova.Migration {
		return &nova.Migration{ID: id, Type: kind, Status: status}
	}
	active := &nova.Server{Status: nova.StatusActive}
	migrating := &nova.Server{Status: nova.StatusMigrating, TaskState: "migrating", Updated: now}
	encrypted := nova.Flavor{ExtraSpecs: map[string]string{"hw:mem_encryption": "True"}}
	exhausted := hypervisorv1.ServerMove{Method: live, Attempts: 2}

	type result struct {
		outcome  hypervisorv1.ServerOutcome
		reason   string
		method   hypervisorv1.MoveMethod
		attempts int32
		next     followUp
	}
	for name, tc := range map[string]struct {
		move    hypervisorv1.ServerMove
		seen    sighting
		consent bool
		want    result
	}{
		"consent is not used while live migration may work": {
			seen: sighting{server: active}, consent: true, want: result{outcome: "Pending", method: live},
		},
		"an encrypted server needs consent": {
			seen: sighting{server: &nova.Server{Status: nova.StatusActive, Flavor: encrypted}}, want: result{outcome: "Blocked", reason: "NeedsDowntime"},
		},
		"and moves with it": {
			seen: sighting{server: &nova.Server{Status: nova.StatusActive, Flavor: encrypted}}, consent: true, want: result{outcome: "Pending", method: "StopAndMove"},
		},
		"a paused server is never stopped": {
			move: exhausted, seen: sighting{server: &nova.Server{Status: nova.StatusPaused}}, consent: true, want: result{"Failed", "MigrationFailed", live, 2, nothing},
		},
		"a server that its owner stopped starts afresh": {
			move: exhausted, seen: sighting{server: &nova.Server{Status: nova.StatusShutoff}}, want: result{outcome: "Pending", method: cold},
		},
		"a server that stays busy becomes a blocker": {
			seen: sighting{server: &nova.Server{Status: nova.StatusActive, TaskState: "deleting"}}, want: result{outcome: "Blocked", reason: "ServerBusy"},
		},
		"an unknown state is a blocker": {
			seen: sighting{server: &nova.Server{Status: nova.StatusUnknown}}, want: result{outcome: "Blocked", reason: "UnsupportedState"},
		},
		"an older record is not this attempt's": {
			move: moving(live, "", 0, ""), seen: sighting{migrating, record(7, nova.TypeLive, "error")}, want: result{"Moving", "", live, 1, nothing},
		},
		"a request that was never sent costs no attempt": {
			move: moving(live, "", time.Minute, ""), seen: sighting{server: active}, want: result{outcome: "Pending", method: live},
		},
		"one that Nova lost does": {
			move: moving(live, "", time.Minute, "MigrationFailed"), seen: sighting{server: active}, want: result{"Pending", "", live, 1, nothing},
		},
		"a server has not moved while its record runs": {
			move: moving(live, "running", 0, ""), seen: sighting{record: record(8, nova.TypeLive, "running")}, want: result{"Moving", "", live, 1, nothing},
		},
		"a server that left though its move failed is traced": {
			move: moving(live, "running", 0, ""), seen: sighting{record: record(8, nova.TypeLive, "error")}, want: result{"Moving", "", live, 1, trace},
		},
		"a stalled move is aborted": {
			move: moving(live, "running", 2*time.Hour, ""), seen: sighting{migrating, record(8, nova.TypeLive, "running")}, want: result{"Moving", "", live, 1, abort},
		},
		"once": {
			move: moving(live, "running", 2*time.Hour, "MigrationStalled"), seen: sighting{migrating, record(8, nova.TypeLive, "running")},
			want: result{"Blocked", "MigrationStalled", live, 1, nothing},
		},
		"our cold move is confirmed": {
			move: moving(cold, "", 0, ""), seen: sighting{record: record(8, nova.TypeCold, "finished")}, want: result{"Moving", "", cold, 1, confirm},
		},
		"a tenant's resize that came between is not": {
			move: moving(cold, "", 0, ""), seen: sighting{record: record(8, nova.TypeResize, "finished")}, want: result{"Blocked", "UnconfirmedResize", cold, 1, nothing},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rules{now: now, maxAttempts: 2, stallTimeout: time.Hour, lostAfter: time.Second, allowDowntime: tc.consent}
			next := r.assess(&tc.move, tc.seen)
			assert.Equal(t, tc.want, result{tc.move.Outcome, tc.move.Reason, tc.move.Method, tc.move.Attempts, next})
		})
	}
}

func TestAMoveKeepsItsGroupBusyBeforeNovaHasARecord(t *testing.T) {
	v := &view{
		groups: []nova.ServerGroup{{ID: "g", Members: []string{"a", "b"}}},
		// The move that brought the server to its host a moment ago.
		recent: map[string]*nova.Migration{"a": {ID: 1, Type: nova.TypeLive, Status: nova.MigrationCompleted, Source: "c0"}},
	}
	traffic := v.traffic([]*hypervisorv1.EvictionStatus{{Host: "c1", Servers: []hypervisorv1.ServerMove{
		{ID: "a", Method: hypervisorv1.MoveLive, Destination: "c3", Attempt: &hypervisorv1.MoveAttempt{}},
	}}})
	limits := hypervisorv1.FleetLimits{MovesPerSource: 9, MovesPerDestination: 1, MovesPerFleet: 9}
	assert.Contains(t, traffic.admit("b", "c2", "c4", limits), "server group")
	assert.Contains(t, traffic.admit("x", "c2", "c3", limits), "movesPerDestination")
	assert.Empty(t, traffic.admit("x", "c2", "c4", limits))
}
