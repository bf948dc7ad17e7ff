// Package poll shares one client and one batched poll among all the objects that use a MAAS with
// the same key. A poll only wakes the objects whose view is out of date; they read MAAS anew
// before they act.
package poll

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

const (
	// One failure is a blip, and not worth having every object ask for itself.
	failuresBeforeWaking = 2
	// idleLifetime outlasts any Retry-After that a client remembers.
	idleLifetime = 15 * time.Minute
	// Above crowded, unused clients go at once, since each edit of a Secret leaves one behind.
	crowded = 64
)

// Poller is a manager's Runnable.
type Poller struct {
	interval, sweepInterval time.Duration

	mu       sync.Mutex
	backends map[maas.Config]*backend
	watches  map[watchKey]*watch
}

type backend struct {
	client    *maas.Client
	lastUsed  time.Time
	lastSweep time.Time
	polling   bool
	failures  int
}

// New returns a Poller that reads urgent views at each interval, and all at each sweepInterval.
func New(interval, sweepInterval time.Duration) *Poller {
	return &Poller{interval: interval, sweepInterval: sweepInterval, backends: map[maas.Config]*backend{}, watches: map[watchKey]*watch{}}
}

// Client returns the shared client for a configuration.
func (p *Poller) Client(config maas.Config) (*maas.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, ok := p.backends[config]
	if !ok {
		client, err := maas.New(config)
		if err != nil {
			return nil, err
		}
		b = &backend{client: client, lastSweep: time.Now()}
		p.backends[config] = b
	}
	b.lastUsed = time.Now()
	return b.client, nil
}

// Start polls until ctx ends. Each MAAS is polled apart, so that a slow one delays no other.
func (p *Poller) Start(ctx context.Context) error {
	var polls sync.WaitGroup
	defer polls.Wait()
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			for b, watches := range p.due(now) {
				polls.Go(func() { p.poll(ctx, b, watches) })
			}
		}
	}
}

// due picks the watches to poll now. A view stored later may be newer than the poll's reply.
func (p *Poller) due(now time.Time) map[*backend][]*watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	byClient := map[*maas.Client][]*watch{}
	for _, w := range p.watches {
		byClient[w.client] = append(byClient[w.client], w)
	}
	lifetime := idleLifetime
	if len(p.backends) > len(byClient)+crowded {
		lifetime = p.interval
	}
	maps.DeleteFunc(p.backends, func(_ maas.Config, b *backend) bool {
		return len(byClient[b.client]) == 0 && now.Sub(b.lastUsed) > lifetime
	})

	due := map[*backend][]*watch{}
	for _, b := range p.backends {
		if b.polling {
			continue
		}
		sweep := now.Sub(b.lastSweep) >= p.sweepInterval
		if sweep {
			b.lastSweep = now
		}
		for _, w := range byClient[b.client] {
			if sweep || w.view.Urgent {
				due[b], b.polling, b.lastUsed = append(due[b], w), true, now
			}
		}
	}
	return due
}

func (p *Poller) poll(ctx context.Context, b *backend, watches []*watch) {
	current, err := read(ctx, b.client, watches)
	gone := map[*watch]bool{}
	for _, w := range watches {
		gone[w] = !w.feed.exists(ctx, w.object)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	b.polling = false
	if b.failures++; err == nil {
		b.failures = 0
	}
	for _, w := range watches {
		outdated := err == nil && current.contradicts(w.view)
		cutOff := b.failures >= failuresBeforeWaking && !w.view.Blind
		if p.watches[w.watchKey] == w && (outdated || cutOff || gone[w]) {
			delete(p.watches, w.watchKey)
			w.feed.Wake(w.object)
		}
	}
}
