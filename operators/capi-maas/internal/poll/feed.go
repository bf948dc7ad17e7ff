package poll

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

type watchKey struct {
	feed   *Feed
	object client.ObjectKey
}

type watch struct {
	watchKey
	client *maas.Client
	view   View
}

// Feed is one controller's source of wake-ups.
type Feed struct {
	Waker

	poller    *Poller
	cache     client.Reader
	newObject func() client.Object
}

// Feed returns a source for the controller of one kind.
func (p *Poller) Feed(cache client.Reader, newObject func() client.Object) *Feed {
	return &Feed{poller: p, cache: cache, newObject: newObject}
}

// Watch wakes obj, once, when MAAS no longer matches the view or stops answering. It replaces
// obj's earlier view; an empty one ends the watch.
func (f *Feed) Watch(obj client.Object, api *maas.Client, view View) {
	key := watchKey{feed: f, object: client.ObjectKeyFromObject(obj)}
	f.poller.mu.Lock()
	defer f.poller.mu.Unlock()
	if view.empty() {
		delete(f.poller.watches, key)
		return
	}
	f.poller.watches[key] = &watch{watchKey: key, client: api, view: view}
}

func (f *Feed) exists(ctx context.Context, key client.ObjectKey) bool {
	return !apierrors.IsNotFound(f.cache.Get(ctx, key, f.newObject(), client.UnsafeDisableDeepCopy))
}
