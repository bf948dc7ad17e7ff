// Package controller reconciles Heats and their components.
package controller

import (
	"context"
	"errors"
	"net"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/operators/heat/internal/broker"
	"github.com/rackyard/rackyard/operators/heat/internal/database"
	"github.com/rackyard/rackyard/operators/heat/internal/health"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
	"github.com/rackyard/rackyard/operators/heat/internal/reach"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
)

// +kubebuilder:rbac:groups=heat.rackyard.io,resources=heats,verbs=get;list;watch
// +kubebuilder:rbac:groups=heat.rackyard.io,resources=heatapis;heatcfnapis;heatengines,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=heat.rackyard.io,resources=heats/status;heatapis/status;heatcfnapis/status;heatengines/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets;services,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Options connect the controllers to the outside world, and set their pace.
type Options struct {
	Dial            reach.DialFunc
	PrepareDatabase func(context.Context, reach.Network, database.Settings, database.Ownership) (database.Contents, error)
	CheckBroker     func(context.Context, reach.Network, broker.Settings) error

	// CheckInterval is how often a Heat, its database and its broker are checked.
	CheckInterval time.Duration
	// DriftInterval is how often Keystone is compared with the spec.
	DriftInterval time.Duration
}

// Defaults returns the options for real back ends.
func Defaults() Options {
	return Options{
		Dial:            new(net.Dialer).DialContext,
		PrepareDatabase: database.Prepare,
		CheckBroker:     broker.Check,
		CheckInterval:   30 * time.Second,
		DriftInterval:   5 * time.Minute,
	}
}

// LimitCache keeps other people's workloads out of the cache.
func LimitCache(opts *manager.Options) {
	for _, kind := range []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &policyv1.PodDisruptionBudget{}, &batchv1.Job{}, &batchv1.CronJob{},
	} {
		opts.Cache.ByObject[kind] = cache.ByObject{Label: workload.Managed().AsSelector()}
	}
}

// Setup adds the four controllers.
func (o Options) Setup(_ context.Context, mgr manager.Manager) error {
	return errors.Join(
		o.setupHeat(mgr),
		setupComponent(mgr, o, "heatapi", func(a *heatv1.HeatAPI) component { return apiComponent(profile.API, a.Spec, &a.Status) }),
		setupComponent(mgr, o, "heatcfnapi", func(a *heatv1.HeatCfnAPI) component { return apiComponent(profile.CfnAPI, a.Spec, &a.Status) }),
		setupComponent(mgr, o, "heatengine", engineComponent),
	)
}

func (o Options) setupHeat(mgr manager.Manager) error {
	r := &heatReconciler{Options: o, store: newStore(mgr), cache: mgr.GetClient(), monitor: &health.Monitor{Interval: o.CheckInterval}}
	c := driver.New(mgr, "heat", r)
	c.WatchSecrets(secretNames)
	c.Builder().
		Owns(&heatv1.HeatAPI{}).
		Owns(&heatv1.HeatCfnAPI{}).
		Owns(&heatv1.HeatEngine{}).
		Owns(&corev1.Secret{}, builder.OnlyMetadata).
		WatchesMetadata(&batchv1.Job{}, c.Referrers(func(h *heatv1.Heat) []string { return []string{workload.Name(h.Name, syncSuffix)} })).
		Owns(&batchv1.CronJob{}, builder.OnlyMetadata).
		WatchesRawSource(r.monitor).
		Watches(&heatv1.Heat{}, handler.Funcs{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
				r.forget(client.ObjectKeyFromObject(e.Object))
			},
		})
	return c.Complete()
}

func setupComponent[T driver.Object](mgr manager.Manager, o Options, name string, view func(T) component) error {
	c := driver.New(mgr, name, &componentReconciler[T]{store: newStore(mgr), view: view, interval: o.CheckInterval})
	c.Builder().
		Owns(&appsv1.Deployment{}, builder.OnlyMetadata).
		Owns(&corev1.Service{}, builder.OnlyMetadata).
		Owns(&policyv1.PodDisruptionBudget{}, builder.OnlyMetadata)
	return c.Complete()
}
