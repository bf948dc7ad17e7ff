package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// Monitor is the view of one endpoint's BMC.
type Monitor struct {
	pool   *Pool
	key    Key
	target Target
	link   *link           // Nil if the endpoint is unusable.
	ctx    context.Context // Ends with the Monitor.
	cancel context.CancelFunc

	mu       sync.Mutex
	snapshot Snapshot
	source   Source
	schedule schedule
}

// Source says which versions of the endpoint and its Secrets a Monitor was made from.
type Source struct {
	Endpoint, Credentials, CA string
}

// Snapshot is what a BMC last showed.
type Snapshot struct {
	// Known is false until the first poll has ended.
	Known bool
	// Slow means that the first poll is taking long enough to say so.
	Slow bool
	// Err is why the BMC can't be read. Systems is stale while it is set.
	Err     error
	Systems []Reading
}

// Reading is what a BMC last showed of one system.
type Reading struct {
	bmc.System

	Path string
	Err  error
	// Inventory is nil until it has been read. It must not be modified.
	Inventory *bmc.Inventory

	readAt            time.Time
	inventoryDue      time.Time
	inventoryFailures int
}

func newMonitor(pool *Pool, key Key, target Target, l *link, cause error) *Monitor {
	m := &Monitor{pool: pool, key: key, target: target, link: l, snapshot: Snapshot{Known: cause != nil, Err: cause}}
	m.ctx, m.cancel = context.WithCancel(bmc.InBackground(context.Background()))
	return m
}

// Snapshot returns the latest news without contacting the BMC.
func (m *Monitor) Snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.schedule.heard = m.snapshot.Known
	snapshot := m.snapshot
	snapshot.Systems = slices.Clone(snapshot.Systems)
	return snapshot
}

func (m *Monitor) systems() []Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.snapshot.Systems)
}

// Source returns what SetSource stored.
func (m *Monitor) Source() Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.source
}

// SetSource notes what the Monitor is up to date with, which its readers wait for.
func (m *Monitor) SetSource(source Source) {
	m.update(func(*Snapshot) bool {
		news := m.source != source
		m.source = source
		return news
	})
}

// Login returns the state of the account, if the endpoint is usable.
func (m *Monitor) Login() (Login, bool) {
	if m.link == nil {
		return Login{}, false
	}
	return Login{Spent: m.link.budget.Spent(), Session: m.link.client.Session()}, true
}

// Client returns the client for writes. Call it only after a Snapshot without an error.
func (m *Monitor) Client() bmc.Client { return m.link.client }

// Read reads a system now, and shares what it finds.
func (m *Monitor) Read(ctx context.Context, path string) (bmc.System, error) {
	asked := time.Now()
	system, err := m.link.client.Read(ctx, path)
	if ctx.Err() == nil && !isBusy(err) {
		m.update(func(s *Snapshot) bool { return s.record(path, system, err, asked) })
	}
	return system, err
}

// update applies edit, which reports whether it brought news.
func (m *Monitor) update(edit func(*Snapshot) bool) {
	m.mu.Lock()
	news := edit(&m.snapshot) && (m.snapshot.Known || m.snapshot.Slow)
	m.mu.Unlock()
	if news && m.ctx.Err() == nil {
		m.pool.opts.Changed(m.key)
	}
}

func (s *Snapshot) find(path string) *Reading {
	if i := slices.IndexFunc(s.Systems, func(r Reading) bool { return r.Path == path }); i >= 0 {
		return &s.Systems[i]
	}
	return nil
}

func (s *Snapshot) record(path string, system bmc.System, err error, asked time.Time) bool {
	r := s.find(path)
	if r == nil || asked.Before(r.readAt) {
		return false
	}
	switch unanswered := isUnanswered(err); {
	case unanswered && len(s.Systems) > 1:
		news := !sameError(r.Err, err)
		r.Err, r.readAt = err, asked
		return news
	case unanswered || bmc.AffectsAll(err):
		return s.fail(err)
	}
	news := s.Err != nil || !sameError(r.Err, err)
	s.Err, r.Err, r.readAt = nil, err, asked
	if err != nil || system == r.System {
		return news
	}
	// A fault comes with log entries, and many BMCs list parts only while the server is on.
	if essence(system) != essence(r.System) {
		r.inventoryDue = time.Time{}
	}
	if system.Fingerprint.Pin() != r.Fingerprint.Pin() {
		r.Inventory = nil
	}
	r.System = system
	return true
}

// essence leaves out the MAC addresses that a reading takes from the last inventory.
func essence(system bmc.System) bmc.System {
	system.Fingerprint = system.Fingerprint.Pin()
	return system
}

func (s *Snapshot) fail(err error) bool {
	news := !sameError(s.Err, err)
	s.Err = err
	return news
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
