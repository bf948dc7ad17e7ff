package controller

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rackyard/rackyard/pkg/driver"
)

// laneCount is how many clusters can keep their lanes full before another has to wait.
const laneCount = 4

// lanes gives each cluster its share of a controller's workers. Without them, the machines of one
// cluster could hold all the workers in calls to dead BMCs or to a slow API server.
type lanes struct {
	width int
	wake  func(client.ObjectKey)

	mu        sync.Mutex
	byCluster map[client.ObjectKey]*lane
}

type lane struct {
	busy    int
	waiting []client.ObjectKey
}

func newLanes(mgr manager.Manager, wake func(client.ObjectKey)) *lanes {
	return &lanes{width: max(mgr.GetControllerOptions().MaxConcurrentReconciles, 1), wake: wake, byCluster: map[client.ObjectKey]*lane{}}
}

func (l *lanes) workers() int { return laneCount * l.width }

// run does the work if the lane of obj's cluster has room. If not, obj is woken when it has.
func (l *lanes) run(obj client.Object, work func() error) error {
	cluster := workloadKey(obj)
	if !l.enter(cluster, client.ObjectKeyFromObject(obj)) {
		return driver.ErrNoNews
	}
	defer l.leave(cluster)
	return work()
}

func (l *lanes) enter(cluster, obj client.ObjectKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byCluster[cluster] == nil {
		l.byCluster[cluster] = &lane{}
	}
	lane := l.byCluster[cluster]
	lane.waiting = slices.DeleteFunc(lane.waiting, func(key client.ObjectKey) bool { return key == obj })
	if lane.busy == l.width {
		lane.waiting = append(lane.waiting, obj)
		return false
	}
	lane.busy++
	return true
}

func (l *lanes) leave(cluster client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := l.byCluster[cluster]
	woken := min(1, len(lane.waiting))
	if lane.busy--; lane.busy == 0 {
		// The last to leave wakes all, since one that is woken may have gone or been paused.
		woken = len(lane.waiting)
		delete(l.byCluster, cluster)
	}
	for _, key := range lane.waiting[:woken] {
		l.wake(key)
	}
	lane.waiting = lane.waiting[woken:]
}
