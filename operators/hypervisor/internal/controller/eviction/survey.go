package eviction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// survey is the host as Nova shows it now.
type survey struct {
	servers map[string]*nova.Server
	// records has each server's newest migration from the host.
	records map[string]*nova.Migration
}

func (s survey) of(id string) sighting { return sighting{server: s.servers[id], record: s.records[id]} }

// survey reads the records first, so that the servers are never older than what the records say of them.
func (d *drain) survey(ctx context.Context) (survey, error) {
	migrations, err := d.cloud.Nova.Migrations(ctx, nova.MigrationFilter{Source: d.host})
	if err != nil {
		return survey{}, err
	}
	servers, err := d.cloud.Nova.Servers(ctx, nova.ServerFilter{Host: d.host})
	if err != nil {
		return survey{}, err
	}
	s := survey{servers: map[string]*nova.Server{}, records: newestByServer(migrations)}
	for i := range servers {
		s.servers[servers[i].ID] = &servers[i]
	}
	return s, nil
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

// enroll gives an entry to each server that is on the host, or still tied to it by an unconfirmed move.
func (d *drain) enroll(s survey) {
	known := map[string]bool{}
	for _, move := range d.status.Servers {
		known[move.ID] = true
	}
	add := func(id string) {
		if !known[id] {
			known[id] = true
			d.status.Servers = append(d.status.Servers, hypervisorv1.ServerMove{ID: id, Outcome: hypervisorv1.ServerPending})
		}
	}
	for id := range s.servers {
		add(id)
	}
	for id, record := range s.records {
		if record.Status == nova.MigrationFinished {
			add(id)
		}
	}
	slices.SortFunc(d.status.Servers, func(a, b hypervisorv1.ServerMove) int { return cmp.Compare(a.ID, b.ID) })
}

// update assesses every server, and makes the calls that follow. One server's error does not stop the others.
func (d *drain) update(ctx context.Context, s survey) error {
	d.enroll(s)
	d.advanceQueue(s)
	var errs []error
	for i := range d.status.Servers {
		move := &d.status.Servers[i]
		errs = append(errs, d.followUp(ctx, move, s.of(move.ID)))
	}
	return errors.Join(errs...)
}

// advanceQueue keeps a queued move from stalling while those ahead of it make progress.
func (d *drain) advanceQueue(s survey) {
	ahead := slices.ContainsFunc(d.status.Servers, func(move hypervisorv1.ServerMove) bool {
		if move.Attempt == nil || move.Attempt.Step == nova.MigrationQueued {
			return false
		}
		record := recordOf(&move, s.records[move.ID])
		overdue := d.rules.now.Sub(move.Attempt.LastProgressTime.Time) > d.rules.stallTimeout
		return record != nil && (record.Status != move.Attempt.Step || (overdue && move.Reason == ""))
	})
	for _, move := range d.status.Servers {
		if ahead && move.Attempt != nil && move.Attempt.Step == nova.MigrationQueued {
			move.Attempt.LastProgressTime = metav1.NewTime(d.rules.now)
		}
	}
}

func (d *drain) followUp(ctx context.Context, move *hypervisorv1.ServerMove, seen sighting) error {
	client := d.cloud.Nova
	switch d.rules.assess(move, seen) {
	case confirm:
		return tolerateLate(client.ConfirmResize(ctx, move.ID))
	case abort:
		if err := tolerateLate(client.AbortMigration(ctx, move.ID, seen.record.ID)); err != nil {
			return err
		}
		d.rules.aborted(move)
	case trace:
		server, err := client.Server(ctx, move.ID)
		if errors.Is(err, nova.ErrNotFound) {
			traced(move, nil, d.host)
			return nil
		} else if err != nil {
			return err
		}
		traced(move, &server, d.host)
	case diagnose:
		d.fail(move, d.causeOf(ctx, seen.record))
		d.rules.classify(move, seen)
	}
	return nil
}

// tolerateLate drops the errors of a call that came after its move had gone on by itself.
func tolerateLate(err error) error {
	if errors.Is(err, nova.ErrConflict) || errors.Is(err, nova.ErrRejected) || errors.Is(err, nova.ErrNotFound) {
		return nil
	}
	return err
}

// causeOf reads why a move failed, which only the events of the server's action tell.
func (d *drain) causeOf(ctx context.Context, record *nova.Migration) string {
	ended := fmt.Sprintf("%s %d ended as %s", record.Type, record.ID, record.Status)
	actions, err := d.cloud.Nova.Actions(ctx, record.ServerID, record.Created.Add(-d.rules.stallTimeout))
	i := slices.IndexFunc(actions, func(a nova.Action) bool { return a.Name == nova.ActionLiveMigration || a.Name == nova.ActionMigrate })
	if err != nil || i < 0 {
		return ended
	}
	action, err := d.cloud.Nova.Action(ctx, record.ServerID, actions[i].RequestID)
	if err != nil || action.Failure() == "" {
		return ended
	}
	return ended + ": " + action.Failure()
}

func (d *drain) fail(move *hypervisorv1.ServerMove, cause string) {
	failed(move, cause)
	d.events.Eventf(d.eviction, nil, corev1.EventTypeWarning, move.Reason, "Move", "Server %s, attempt %d: %s", move.ID, move.Attempts, move.Message)
}
