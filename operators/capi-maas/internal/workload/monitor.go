package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A cluster that has answered counts as connected until so many polls in a row have failed.
	failuresBeforeDisconnect = 3
	// retryPolls is how many intervals pass after a failure.
	retryPolls = 3
)

// ErrUntried means that the cluster has yet to be polled, as after every restart.
var ErrUntried = errors.New("it has not been tried yet")

// Clusters is what a Monitor knows of the management cluster.
type Clusters interface {
	// Kubeconfig returns a cluster's kubeconfig, or why there is none to try.
	Kubeconfig(ctx context.Context, cluster types.NamespacedName) ([]byte, error)
	// Exists reports whether the cluster is still of interest.
	Exists(ctx context.Context, cluster types.NamespacedName) bool
	// AwaitsNode reports whether one of the cluster's Nodes is expected to appear.
	AwaitsNode(ctx context.Context, cluster types.NamespacedName) bool
	// ConnectionChanged is called when Client would give another answer.
	ConnectionChanged(ctx context.Context, cluster types.NamespacedName)
	// NodesChanged is called with the names of the Nodes that came, went or were replaced.
	NodesChanged(ctx context.Context, cluster types.NamespacedName, names map[string]bool)
}

// Monitor polls the Nodes of each cluster that it is asked for, apart from the others. It is a
// manager's Runnable.
type Monitor struct {
	clusters                Clusters
	interval, sweepInterval time.Duration

	mu          sync.Mutex
	connections map[types.NamespacedName]*connection
	asked       chan struct{}
}

// connection is guarded by the Monitor's lock.
type connection struct {
	client   *Client
	err      error
	followed bool
}

// NewMonitor returns a Monitor that polls at each interval while a Node is awaited, and otherwise
// at each sweepInterval.
func NewMonitor(clusters Clusters, interval, sweepInterval time.Duration) *Monitor {
	return &Monitor{
		clusters: clusters, interval: interval, sweepInterval: sweepInterval,
		connections: map[types.NamespacedName]*connection{}, asked: make(chan struct{}, 1),
	}
}

// Client returns the client of a cluster that answers, or why there is none. It never waits.
func (m *Monitor) Client(cluster types.NamespacedName) (*Client, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, known := m.connections[cluster]
	if !known {
		c = &connection{err: ErrUntried}
		m.connections[cluster] = c
		select {
		case m.asked <- struct{}{}:
		default:
		}
	}
	return c.client, c.err
}

// Start polls until ctx ends.
func (m *Monitor) Start(ctx context.Context) error {
	var followers sync.WaitGroup
	defer followers.Wait()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-m.asked:
		}
		m.mu.Lock()
		for cluster, c := range m.connections {
			if !c.followed {
				c.followed = true
				followers.Go(func() { m.follow(ctx, cluster) })
			}
		}
		m.mu.Unlock()
	}
}

// follower is what one cluster's polls remember.
type follower struct {
	kubeconfig []byte
	client     *Client
	nodes      map[string]types.UID
	failures   int
}

func (m *Monitor) follow(ctx context.Context, cluster types.NamespacedName) {
	var f follower
	for {
		nodes, err := m.poll(ctx, cluster, &f)
		if ctx.Err() != nil {
			return
		}
		if f.failures++; err == nil {
			m.clusters.NodesChanged(ctx, cluster, changed(f.nodes, nodes))
			f.nodes, f.failures = nodes, 0
		}
		if m.record(cluster, &f, err) {
			m.clusters.ConnectionChanged(ctx, cluster)
		}
		if !m.rest(ctx, cluster, &f) {
			break
		}
	}
	m.mu.Lock()
	delete(m.connections, cluster)
	m.mu.Unlock()
	if m.clusters.Exists(ctx, cluster) { // A namesake may have come, and been given this connection.
		m.clusters.ConnectionChanged(ctx, cluster)
	}
}

func (m *Monitor) poll(ctx context.Context, cluster types.NamespacedName, f *follower) (map[string]types.UID, error) {
	kubeconfig, err := m.clusters.Kubeconfig(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if f.client == nil || !bytes.Equal(kubeconfig, f.kubeconfig) {
		client, err := NewClient(kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("its kubeconfig is refused: %w", err)
		}
		f.kubeconfig, f.client = kubeconfig, client
	}
	return f.client.list(ctx)
}

// record stores a poll's result, and reports whether that is news.
func (m *Monitor) record(cluster types.NamespacedName, f *follower, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.connections[cluster]
	before := c.err
	switch {
	case err == nil:
		c.client, c.err = f.client, nil
	case before != nil || f.failures >= failuresBeforeDisconnect:
		c.client, c.err = nil, fmt.Errorf("%.300s", err.Error())
	}
	return fmt.Sprint(before) != fmt.Sprint(c.err)
}

// rest waits until the next poll is due, and returns false if there is to be none. A cluster with
// many pages of Nodes rests longer.
func (m *Monitor) rest(ctx context.Context, cluster types.NamespacedName, f *follower) bool {
	ticker := time.NewTicker(m.interval)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		switch {
		case !m.clusters.Exists(ctx, cluster):
			return false
		case time.Duration(ticks)*m.interval >= m.sweepInterval,
			f.failures > 0 && ticks >= retryPolls,
			f.failures == 0 && ticks > len(f.nodes)/nodesPerPage && m.clusters.AwaitsNode(ctx, cluster):
			return true
		}
	}
}

func changed(before, after map[string]types.UID) map[string]bool {
	names := map[string]bool{}
	for _, nodes := range []map[string]types.UID{before, after} {
		for name := range nodes {
			if before[name] != after[name] {
				names[name] = true
			}
		}
	}
	return names
}
