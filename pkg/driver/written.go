package driver

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writtenVersions remembers our last write to each object until the cache has
// it, so that no pass acts on a status older than the one before it left.
type writtenVersions struct {
	mu       sync.Mutex
	versions map[client.ObjectKey]string
}

func (w *writtenVersions) record(obj client.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.versions == nil {
		w.versions = map[client.ObjectKey]string{}
	}
	w.versions[client.ObjectKeyFromObject(obj)] = obj.GetResourceVersion()
}

func (w *writtenVersions) newerThan(cached client.Object) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := client.ObjectKeyFromObject(cached)
	written, ok := w.versions[key]
	if !ok {
		return false
	}
	if order, err := resourceversion.CompareResourceVersion(written, cached.GetResourceVersion()); err != nil || order > 0 {
		return true
	}
	delete(w.versions, key)
	return false
}

func (w *writtenVersions) forget(key client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.versions, key)
}
