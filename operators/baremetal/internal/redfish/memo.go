package redfish

import (
	"maps"
	"slices"
	"sync"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// maxMemos is more than a sound BMC needs. One that keeps inventing paths loses older ones.
const maxMemos = 4 * bmc.MaxSystems

// memo is what a client remembers between calls, by path. Its zero value is empty.
type memo[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

func (m *memo[V]) get(path string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.values[path]
	return value, ok
}

func (m *memo[V]) put(path string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]V{}
	}
	for other := range m.values {
		if len(m.values) < maxMemos {
			break
		}
		delete(m.values, other)
	}
	m.values[path] = value
}

func (m *memo[V]) drop(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, path)
}

func (m *memo[V]) paths() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.values))
}
