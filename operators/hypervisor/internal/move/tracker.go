package move

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// Coordinator is shared by everything in an operator that moves servers, so that each sees the others' moves.
type Coordinator struct {
	live   client.Reader
	events events.EventRecorder
	// admitting makes counting the moves under way and recording new ones one step.
	admitting sync.Mutex
}

// NewCoordinator returns the coordinator of a manager.
func NewCoordinator(mgr manager.Manager) *Coordinator {
	return &Coordinator{live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("rackyard-move")}
}

// Tracker is one pass over the servers of one host.
type Tracker struct {
	// Records are all the migrations from the host.
	Records []nova.Migration

	coordinator *Coordinator
	owner       client.Object
	cloud       *cloud.Cloud
	rules       Rules
	// servers has those on the host, and those that this pass has looked for elsewhere.
	servers map[string]*nova.Server
	newest  map[string]*nova.Migration
	// down has the hosts whose service this pass has read.
	down map[string]bool
}

// Track surveys the host of an owner, such as an Eviction.
func (c *Coordinator) Track(ctx context.Context, owner client.Object, in *cloud.Cloud, rules Rules) (*Tracker, error) {
	// The records come first, so that the servers are never older than what the records say of them.
	records, err := in.Nova.Migrations(ctx, nova.MigrationFilter{Source: rules.Host})
	if err != nil {
		return nil, err
	}
	servers, err := in.Nova.Servers(ctx, nova.ServerFilter{Host: rules.Host})
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		Records: records, coordinator: c, owner: owner, cloud: in, rules: rules,
		servers: map[string]*nova.Server{}, newest: newestByServer(records), down: map[string]bool{},
	}
	for i := range servers {
		if present(&servers[i]) {
			t.servers[servers[i].ID] = &servers[i]
		}
	}
	return t, nil
}

// present is false for a server that is on no host. Nova shows one as DELETED for a moment before it drops it.
func present(server *nova.Server) bool {
	return server.Host != "" && server.Status != nova.StatusDeleted
}

func newestByServer(migrations []nova.Migration) map[string]*nova.Migration {
	newest := map[string]*nova.Migration{}
	for i := range migrations {
		m := &migrations[i]
		// IDs rise within a cell, and a server stays in its cell.
		if known := newest[m.ServerID]; known == nil || m.ID > known.ID {
			newest[m.ServerID] = m
		}
	}
	return newest
}

// Residents returns the servers on the host, in the order of their IDs.
func (t *Tracker) Residents() []*nova.Server {
	var residents []*nova.Server
	for _, id := range slices.Sorted(maps.Keys(t.servers)) {
		if server := t.servers[id]; server.Host == t.rules.Host {
			residents = append(residents, server)
		}
	}
	return residents
}

// Server returns a server that is on the host or was followed off it, and else nil.
func (t *Tracker) Server(id string) *nova.Server { return t.servers[id] }

// Newest returns a server's newest migration from the host, or nil.
func (t *Tracker) Newest(id string) *nova.Migration { return t.newest[id] }

// Follow brings every entry up to date, and calls decide with the index of each that is AtSource or has Arrived.
// One server's error does not stop the others.
func (t *Tracker) Follow(ctx context.Context, entries Entries, decide func(i int, stage Stage, seen Observation) error) error {
	t.rules.advanceQueue(entries, t.newest)
	var errs []error
	for i, e := range entries {
		if t.over(e) {
			continue
		}
		seen, err := t.observe(ctx, e)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if seen.Server != nil {
			*e.project = t.cloud.Project(seen.Server)
		}
		v := t.rules.follow(e, seen)
		if v.failed {
			t.warn(e)
		}
		if errs = append(errs, t.call(ctx, e, v.call, seen)); v.stage != Handled {
			errs = append(errs, decide(i, v.stage, seen))
		}
	}
	return errors.Join(errs...)
}

// over reports whether a server has left, and no unconfirmed resize can bring it back.
func (t *Tracker) over(e Entry) bool {
	record := t.newest[e.ID]
	return e.Outcome().Left() && t.servers[e.ID] == nil && (record == nil || record.Status != nova.MigrationFinished)
}

func (t *Tracker) observe(ctx context.Context, e Entry) (Observation, error) {
	if err := t.find(ctx, e.ID); err != nil {
		return Observation{}, err
	}
	seen := Observation{Server: t.servers[e.ID], Record: t.newest[e.ID]}
	var err error
	switch record := e.Record(seen.Record); {
	case record == nil || seen.Server == nil:
	case attemptFailed(record, seen.Server):
		seen.Action = t.actionOf(ctx, e, record)
	case record.InProgress() && e.kind() != evacuation:
		seen.SourceDown, seen.DestinationDown = t.isDown(ctx, record.Source), t.isDown(ctx, record.Destination)
		if record.Status == nova.MigrationRunning && !seen.SourceDown {
			seen.Counts, err = t.cloud.Nova.Progress(ctx, e.ID, record.ID)
		}
	}
	if errors.Is(err, nova.ErrNotFound) {
		return seen, nil // Its owner has just deleted it.
	}
	return seen, err
}

// isDown confirms what the snapshot says, since a host that has just come back is a likely destination.
func (t *Tracker) isDown(ctx context.Context, name string) bool {
	if host := t.cloud.Hosts[name]; host == nil || host.Up {
		return false
	}
	if _, read := t.down[name]; !read {
		service, err := t.cloud.Nova.Service(ctx, name)
		t.down[name] = err == nil && !service.Up
	}
	return t.down[name]
}

// Awaited returns the moves that an owner must see to their end before it goes. A cold migration is among
// them however slow it is, since nobody else would confirm it.
func (t *Tracker) Awaited(ctx context.Context, entries Entries) Entries {
	return entries.InFlight().Where(func(e Entry) bool {
		slowCold := e.kind() == coldMigration && !t.isDown(ctx, e.Destination())
		return (e.Outcome() == hypervisorv1.ServerMoving || slowCold) && !t.isDown(ctx, t.rules.Host)
	})
}

// find reads a server that the host's listing lacks.
func (t *Tracker) find(ctx context.Context, id string) error {
	if t.servers[id] != nil {
		return nil
	}
	switch server, err := t.cloud.Nova.Server(ctx, id); {
	case errors.Is(err, nova.ErrNotFound):
	case err != nil:
		return err
	case present(&server):
		t.servers[id] = &server
	}
	return nil
}

// actionOf reads the action behind a move, whose events alone tell why it failed. It is the zero value if that cannot be read.
func (t *Tracker) actionOf(ctx context.Context, e Entry, record *nova.Migration) nova.Action {
	actions, err := t.cloud.Nova.Actions(ctx, e.ID, record.Created.Add(-t.rules.StallTimeout))
	i := slices.IndexFunc(actions, func(a nova.Action) bool { return a.Name == e.kind().action })
	if err != nil || i < 0 {
		return nova.Action{}
	}
	action, _ := t.cloud.Nova.Action(ctx, e.ID, actions[i].RequestID) // The move has failed, whether or not we learn why.
	return action
}

func (t *Tracker) call(ctx context.Context, e Entry, next call, seen Observation) (err error) {
	switch next {
	case confirm:
		err = t.Confirm(ctx, e.ID)
	case abort:
		err = t.abort(ctx, e)
	case force:
		err = tolerateLate(t.cloud.Nova.ForceComplete(ctx, e.ID, seen.Record.ID))
	}
	if err == nil {
		t.rules.called(e, next, seen)
	}
	return err
}

func (t *Tracker) abort(ctx context.Context, e Entry) error {
	return tolerateLate(t.cloud.Nova.AbortMigration(ctx, e.ID, t.newest[e.ID].ID))
}

// AbortQueued cancels the live migrations that have not begun.
func (t *Tracker) AbortQueued(ctx context.Context, entries Entries) error {
	var errs []error
	for _, e := range entries {
		if record := e.Record(t.newest[e.ID]); record != nil && record.Status == nova.MigrationQueued {
			errs = append(errs, t.abort(ctx, e))
		}
	}
	return errors.Join(errs...)
}

// tolerateLate drops the errors of a call that came after its move had gone on by itself.
func tolerateLate(err error) error {
	if errors.Is(err, nova.ErrConflict) || errors.Is(err, nova.ErrRejected) || errors.Is(err, nova.ErrNotFound) {
		return nil
	}
	return err
}

func (t *Tracker) warn(e Entry) {
	t.coordinator.events.Eventf(t.owner, nil, corev1.EventTypeWarning, *e.reason, "Move", "Server %s, attempt %d: %.600s", e.Label(), *e.attempts, *e.message)
}

// AnyEnded reports, at the cost of one small listing, whether a move from a host has ended or needs confirming since a time.
func AnyEnded(ctx context.Context, client *nova.Client, host string, entries Entries, since time.Time) (bool, error) {
	changed, err := client.Migrations(ctx, nova.MigrationFilter{Source: host, ChangedSince: since.Add(-cloud.ClockSkew)})
	newest := newestByServer(changed)
	return slices.ContainsFunc(entries, func(e Entry) bool {
		record := e.Record(newest[e.ID])
		return record != nil && (!record.InProgress() || record.Status == nova.MigrationFinished)
	}), err
}
