package eviction

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
)

// surveyTicks is how many cheap looks may pass between two surveys.
const surveyTicks = 5

// pacer remembers when each host was last surveyed. Forgetting costs one survey.
type pacer struct {
	mu   sync.Mutex
	last map[types.UID]time.Time
}

func (p *pacer) surveyed(e *hypervisorv1.Eviction, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil {
		p.last = map[types.UID]time.Time{}
	}
	p.last[e.UID] = at
}

func (p *pacer) lastSurvey(e *hypervisorv1.Eviction) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last[e.UID]
}

func (p *pacer) forget(e *hypervisorv1.Eviction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.last, e.UID)
}

// nothingEnded reports, at the cost of one small listing, that moves are under way and none needs attention.
func (d *drain) nothingEnded(ctx context.Context) (bool, error) {
	last, ready := d.pace.lastSurvey(d.eviction), d.status.Condition(meta.ReadyCondition)
	if d.rules.now.Sub(last) >= surveyTicks*d.tick || inFlight(d.status) == 0 || driver.RetryRequested(d.eviction) ||
		ready == nil || ready.Reason != hypervisorv1.ReasonDraining || ready.ObservedGeneration != d.eviction.Generation {
		return false, nil
	}
	changed, err := d.cloud.Nova.Migrations(ctx, nova.MigrationFilter{Source: d.host, ChangedSince: last.Add(-cloud.ClockSkew)})
	if err != nil {
		return false, err
	}
	records := newestByServer(changed)
	for i := range d.status.Servers {
		move := &d.status.Servers[i]
		if move.Attempt == nil {
			continue
		}
		if record := recordOf(move, records[move.ID]); record != nil && (!record.InProgress() || record.Status == nova.MigrationFinished) {
			return false, nil
		}
	}
	return true, nil
}

func inFlight(status *hypervisorv1.EvictionStatus) int {
	count := 0
	for _, move := range status.Servers {
		if move.Attempt != nil {
			count++
		}
	}
	return count
}
