package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

// vacancies shares one listing of Ready servers among the machines that ask for the same. An old
// listing does no harm: MAAS checks every constraint again when it allocates.
type vacancies struct {
	lifetime time.Duration

	mu       sync.Mutex
	listings map[string]*listing
}

func (v *vacancies) listing(api *maas.Client, want maas.Constraints) *listing {
	v.mu.Lock()
	defer v.mu.Unlock()
	now, key := time.Now(), fmt.Sprintf("%p %s", api, want)
	maps.DeleteFunc(v.listings, func(_ string, l *listing) bool { return now.After(l.expires) })
	if v.listings[key] == nil {
		v.listings[key] = &listing{api: api, want: want, expires: now.Add(v.lifetime)}
	}
	return v.listings[key]
}

// listing offers each of its servers to one machine.
type listing struct {
	api     *maas.Client
	want    maas.Constraints
	expires time.Time

	mu      sync.Mutex
	begun   time.Time
	servers []maas.Vacancy
	// failure also answers all who asked before failedAt, so that they don't repeat a slow call in turn.
	failure  error
	failedAt time.Time
}

// take returns the server that the claim prefers, or nil if a listing begun after since has none left.
func (l *listing) take(ctx context.Context, c claim.Claim, since time.Time) (*maas.Vacancy, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wanting := len(l.servers) == 0 || c.FailuresOn(c.Prefer(l.servers).SystemID) > 0; wanting && l.begun.Before(since) {
		if since.Before(l.failedAt) {
			return nil, l.failure
		}
		begun := time.Now()
		servers, err := l.api.Vacancies(ctx, l.want)
		if err != nil {
			l.failure, l.failedAt = err, time.Now()
			return nil, err
		}
		l.begun, l.servers = begun, servers
	}
	if len(l.servers) == 0 {
		return nil, nil
	}
	chosen := c.Prefer(l.servers)
	l.servers = slices.DeleteFunc(l.servers, func(s maas.Vacancy) bool { return s == chosen })
	return &chosen, nil
}

func (l *listing) putBack(server maas.Vacancy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.servers = slices.Insert(l.servers, 0, server)
}
