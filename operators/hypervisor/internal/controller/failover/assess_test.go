package failover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

func TestAssess(t *testing.T) {
	type entry = hypervisorv1.ServerEvacuation
	r := rules{now: time.Now(), host: "dead", lostAfter: 10 * time.Second}
	on := func(host, status, vmState, task string) *nova.Server {
		return &nova.Server{Host: host, Status: status, VMState: vmState, TaskState: task, VolumeBacked: true}
	}
	asked := func(attempts int32, ago time.Duration, step string) entry {
		return entry{
			Outcome: hypervisorv1.ServerMoving, PowerState: hypervisorv1.ServerPowerRunning, Attempts: attempts,
			Attempt: &hypervisorv1.MoveAttempt{AfterMigration: 4, Step: step, LastProgressTime: metav1.NewTime(r.now.Add(-ago))},
		}
	}
	record := func(id int, status string) *nova.Migration { return &nova.Migration{ID: id, Status: status} }
	active, rebuilding, broken := on("dead", "ACTIVE", "active", ""), on("dead", "REBUILD", "active", "rebuilding"), on("dead", "ERROR", "error", "")

	for name, tc := range map[string]struct {
		entry  entry
		server *nova.Server
		record *nova.Migration
		want   string
		call   followUp
	}{
		"a migration died with the host":       {server: on("dead", "MIGRATING", "active", "migrating"), want: "Pending "},
		"an ephemeral disk is local too":       {server: &nova.Server{Host: "dead", VMState: "active", VolumeBacked: true, Flavor: nova.Flavor{EphemeralGiB: 1}}, want: "Blocked NeedsDataLoss"},
		"a deletion is not undone":             {server: on("dead", "ACTIVE", "active", "deleting"), want: "Blocked ServerBusy"},
		"another's evacuation is adopted":      {server: rebuilding, record: record(9, "accepted"), want: "Moving "},
		"a request may still arrive":           {entry: asked(1, time.Second, ""), server: active, want: "Moving "},
		"a request never arrived":              {entry: asked(1, time.Minute, ""), server: active, record: record(4, "error"), want: "Pending "},
		"Nova still shows the old host":        {entry: asked(1, time.Minute, ""), server: active, record: record(5, "done"), want: "Moving "},
		"a failure is retried":                 {entry: asked(1, 0, ""), server: broken, record: record(5, "error"), want: "Pending EvacuationFailed"},
		"a failure that the record misses":     {entry: asked(1, 0, ""), server: broken, record: record(5, "accepted"), want: "Pending EvacuationFailed"},
		"the last failure":                     {entry: asked(3, 0, ""), server: broken, record: record(5, "error"), want: "Failed EvacuationFailed"},
		"a rebuild that hangs is not repeated": {entry: asked(1, time.Hour, ""), server: rebuilding, record: record(5, "accepted"), want: "Blocked MigrationStalled"},
		"it arrived stopped":                   {entry: asked(1, time.Hour, ""), server: on("new", "SHUTOFF", "stopped", ""), want: "Moving ", call: start},
		"it is starting":                       {entry: asked(1, 0, stepArrived), server: on("new", "SHUTOFF", "stopped", "powering-on"), want: "Moving "},
		"it never starts":                      {entry: asked(1, time.Hour, stepArrived), server: on("new", "SHUTOFF", "stopped", ""), want: "Failed PowerNotRestored"},
		"it broke on its new host":             {entry: asked(1, 0, ""), server: on("new", "ERROR", "error", ""), want: "Failed ServerError"},
		"it runs, but had been stopped":        {entry: entry{PowerState: hypervisorv1.ServerPowerStopped}, server: on("new", "ACTIVE", "active", ""), want: "Moving ", call: stop},
		"it had been in ERROR":                 {server: on("new", "SHUTOFF", "stopped", ""), want: "Moved "},
		"it was deleted":                       {entry: asked(1, 0, ""), want: "Gone "},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tc.call, r.assess(&tc.entry, tc.server, tc.record))
			assert.Equal(t, tc.want, string(tc.entry.Outcome)+" "+tc.entry.Reason)
		})
	}
}
