package move

import (
	"testing"

	"github.com/stretchr/testify/assert"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

func TestAnswered(t *testing.T) {
	for name, tc := range map[string]struct {
		answer       error
		want         string
		cloudAtFault bool
	}{
		"accepted":            {want: "Moving  1"},
		"no answer":           {answer: &nova.Error{Class: nova.ErrUnreachable}, want: "Moving MigrationFailed 1"},
		"refused":             {answer: &nova.Error{Class: nova.ErrRejected}, want: "Pending MigrationFailed 1"},
		"a lasting conflict":  {answer: &nova.Error{Class: nova.ErrConflict, Message: "Operation not supported"}, want: "Pending MigrationFailed 1"},
		"its owner was first": {answer: &nova.Error{Class: nova.ErrConflict, Message: "Cannot 'os-migrateLive' instance a while it is in task_state pausing"}, want: "Pending  0"},
		"throttled":           {answer: &nova.Error{Class: nova.ErrThrottled}, want: "Pending  0", cloudAtFault: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := requested(liveMigration, "", 0)
			_, err := e.answered(tc.answer, now)
			assert.Equal(t, tc.cloudAtFault, err != nil)
			assert.Equal(t, tc.want, summary(e))
		})
	}
}

func viewWithDeadHost(recent map[string]*nova.Migration) *view {
	return &view{
		cloud:  &cloud.Cloud{Snapshot: &cloud.Snapshot{Hosts: map[string]*cloud.Host{"dead": {}}}},
		groups: []nova.ServerGroup{{ID: "g", Members: []string{"a", "b"}}}, recent: recent,
	}
}

func TestAMoveKeepsItsGroupBusyBeforeNovaHasARecord(t *testing.T) {
	// The move that brought the server to its host a moment ago.
	v := viewWithDeadHost(map[string]*nova.Migration{"a": {ID: 1, Type: nova.TypeLive, Status: nova.MigrationCompleted, Source: "c0"}})
	limits := Limits{PerDestination: Limit{1, "movesPerDestination"}}
	for _, owner := range []recorded{
		{"c1", Migrations([]hypervisorv1.ServerMove{{ID: "a", Method: hypervisorv1.MoveLive, Destination: "c3", Attempt: &hypervisorv1.MoveAttempt{}}})},
		{"dead", Evacuations([]hypervisorv1.ServerEvacuation{{ID: "a", Destination: "c3", Attempt: &hypervisorv1.MoveAttempt{}}})},
	} {
		traffic := v.traffic([]recorded{owner})
		assert.Contains(t, traffic.admit("b", "c2", "c4", limits), "server group")
		assert.Contains(t, traffic.admit("x", "c2", "c3", limits), "movesPerDestination")
		assert.Empty(t, traffic.admit("x", "c2", "c4", limits))
	}
}

func TestAMigrationWhoseSourceDiedHoldsNothingUp(t *testing.T) {
	v := viewWithDeadHost(map[string]*nova.Migration{"a": {ID: 1, Type: nova.TypeLive, Status: nova.MigrationRunning, Source: "dead", Destination: "c3"}})
	v.fresh = map[string]*nova.Server{"a": {Host: "dead", Status: nova.StatusMigrating}}
	traffic := v.traffic([]recorded{{"dead", Migrations([]hypervisorv1.ServerMove{{ID: "a", Method: hypervisorv1.MoveLive, Attempt: &hypervisorv1.MoveAttempt{}}})}})
	assert.Empty(t, traffic.admit("b", "c2", "c3", Limits{PerFleet: Limit{Moves: 1}}))
}

func TestTheSchedulerPlacesOneServerAtATimeOnlyUnderALimitPerDestination(t *testing.T) {
	traffic := viewWithDeadHost(nil).traffic(nil)
	assert.Empty(t, traffic.admit("x", "c1", SchedulersChoice, Limits{}))
	assert.Empty(t, traffic.admit("y", "c1", SchedulersChoice, Limits{}))
	assert.Contains(t, traffic.admit("z", "c1", SchedulersChoice, Limits{PerDestination: Limit{Moves: 9}}), "scheduler")
}
