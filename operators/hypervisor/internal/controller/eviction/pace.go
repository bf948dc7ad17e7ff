package eviction

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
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
	inFlight := d.entries().InFlight()
	if d.rules.Now.Sub(last) >= surveyTicks*d.tick || len(inFlight) == 0 || driver.RetryRequested(d.eviction) ||
		ready == nil || ready.Reason != hypervisorv1.ReasonDraining || ready.ObservedGeneration != d.eviction.Generation {
		return false, nil
	}
	ended, err := move.AnyEnded(ctx, d.cloud.Nova, d.host, inFlight, last)
	return !ended, err
}
