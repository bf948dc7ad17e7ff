package eviction

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
)

// launch plans the pending servers, and requests every move that the limits allow.
func (d *drain) launch(ctx context.Context, s survey) error {
	if !slices.ContainsFunc(d.status.Servers, func(move hypervisorv1.ServerMove) bool { return move.Outcome == hypervisorv1.ServerPending }) {
		return nil
	}
	v, err := d.look(ctx, s)
	if err != nil {
		return err
	}
	admitted, err := d.admit(ctx, v, s)
	if err != nil {
		return err
	}
	for i, move := range admitted {
		if err := d.submit(ctx, move); err != nil {
			for _, unsent := range admitted[i+1:] {
				withdraw(unsent)
			}
			return err
		}
	}
	return nil
}

// admit picks the moves and records them, in one step with respect to all other Evictions.
func (d *drain) admit(ctx context.Context, v *view, s survey) ([]*hypervisorv1.ServerMove, error) {
	d.launching.Lock()
	defer d.launching.Unlock()
	others, err := d.others(ctx)
	if err != nil {
		return nil, err
	}
	t := v.traffic(append(others, d.status))

	var admitted []*hypervisorv1.ServerMove
	for _, id := range d.route(v, t) {
		move := &d.status.Servers[slices.IndexFunc(d.status.Servers, func(m hypervisorv1.ServerMove) bool { return m.ID == id })]
		if move.Outcome != hypervisorv1.ServerPending {
			continue
		}
		if move.Message = t.admit(id, d.host, move.Destination, d.cloud.Fleet.Spec.Limits); move.Message != "" {
			continue
		}
		move.Outcome, move.Attempt = hypervisorv1.ServerMoving, &hypervisorv1.MoveAttempt{LastProgressTime: metav1.NewTime(time.Now())}
		move.Attempts++
		if previous := s.records[id]; previous != nil {
			move.Attempt.AfterMigration = int64(previous.ID)
		}
		admitted = append(admitted, move)
	}
	if len(admitted) == 0 {
		return nil, nil
	}
	tally(d.status)
	return admitted, driver.Save(ctx)
}

// others returns the status of the Fleet's other running Evictions. A cache could miss a move that was just recorded.
func (d *drain) others(ctx context.Context) ([]*hypervisorv1.EvictionStatus, error) {
	var list hypervisorv1.EvictionList
	if err := d.live.List(ctx, &list, client.InNamespace(d.eviction.Namespace)); err != nil {
		return nil, err
	}
	var others []*hypervisorv1.EvictionStatus
	for i := range list.Items {
		if e := &list.Items[i]; e.Name != d.eviction.Name && e.Status.Fleet == d.status.Fleet && e.Status.Phase != hypervisorv1.EvictionFailed {
			others = append(others, &e.Status)
		}
	}
	return others, nil
}

// submit asks Nova for one move. It returns an error only if the cloud is at fault, rather than the server.
func (d *drain) submit(ctx context.Context, move *hypervisorv1.ServerMove) error {
	migrate := d.cloud.Nova.ColdMigrate // Nova itself stops a running server, and starts it again.
	if move.Method == hypervisorv1.MoveLive {
		migrate = d.cloud.Nova.LiveMigrate
	}
	switch err := migrate(ctx, move.ID, move.Destination); {
	case err == nil:
		return nil
	case nova.OutcomeUnknown(err):
		// The attempt stands until Nova shows whether it arrived.
		move.Reason, move.Message, move.LastError = hypervisorv1.ReasonMigrationFailed, err.Error(), err.Error()
		return nil
	case errors.Is(err, nova.ErrConflict), errors.Is(err, nova.ErrNotFound):
		// The server's state is at fault, not the destination; the next survey tells which.
		move.Attempt, move.Outcome, move.LastError = nil, hypervisorv1.ServerPending, err.Error()
		return nil
	case errors.Is(err, nova.ErrRejected):
		d.fail(move, err.Error())
		return nil
	default:
		withdraw(move)
		return err
	}
}

// withdraw takes back an attempt that Nova certainly did not act on.
func withdraw(move *hypervisorv1.ServerMove) {
	move.Attempt, move.Outcome = nil, hypervisorv1.ServerPending
	move.Attempts--
}
